package snowplow

import "footfall/ingest/message"

// textNamed says where a parameter's text goes, if anywhere, and whether the
// parameter belongs in props.
func (d *decoder) textNamed(m *message.Message, name string) (text *string, kept bool) {
	switch name {
	case "eid":
		return &m.Fields[message.ID], false
	case "aid":
		return &m.Fields[message.WriteKey], false
	case "duid":
		return &m.Fields[message.VisitorID], false
	case "uid":
		return &m.Fields[message.UserID], false
	case "sid":
		return &m.Fields[message.SessionID], false
	case "dtm":
		return &m.Fields[message.Time], false
	case "stm":
		return &m.Fields[message.SentAt], false
	case "url":
		return &m.Fields[message.URL], false
	case "refr":
		return &m.Fields[message.Referrer], false
	case "page":
		return &m.Fields[message.Title], false
	case "lang":
		return &m.Fields[message.Language], false
	case "res":
		return &m.Fields[message.Screen], false
	case "ua":
		return &m.Fields[message.UserAgent], false
	case "ip":
		return &m.Fields[message.IP], false
	case "e":
		return &d.kind, false
	case "ttm":
		return &d.trueTime, false
	case "ue_pr":
		return &d.unstruct, false
	case "ue_px":
		return &d.unstruct64, false
	case "co":
		return &d.contexts, false
	case "cx":
		return &d.contexts64, false
	case "se_ac":
		return &d.action, true
	case "p":
		return &d.platform, true
	case "tv":
		return &d.version, true
	case "nuid", "tnuid":
		return &d.networkID, true
	}
	return nil, true
}

// dataNamed gives the name in props of a parameter that is an event's own data.
func dataNamed(name string) (long string, numeric bool) {
	switch name {
	case "se_ca", "ti_ca":
		return "category", false
	case "se_ac":
		return "action", false
	case "se_la":
		return "label", false
	case "se_pr":
		return "property", false
	case "se_va":
		return "value", true
	case "tr_id", "ti_id":
		return "order_id", false
	case "tr_cu", "ti_cu":
		return "currency", false
	case "tr_af":
		return "affiliation", false
	case "tr_tt":
		return "total", true
	case "tr_tx":
		return "tax", true
	case "tr_sh":
		return "shipping", true
	case "tr_ci":
		return "city", false
	case "tr_st":
		return "state", false
	case "tr_co":
		return "country", false
	case "ti_sk":
		return "sku", false
	case "ti_nm", "ti_na":
		return "name", false
	case "ti_pr":
		return "price", true
	case "ti_qu":
		return "quantity", true
	}
	return "", false
}
