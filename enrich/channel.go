package enrich

import (
	"cmp"
	"strings"

	"footfall/event"
)

const (
	internal      = "internal"
	direct        = "direct"
	referral      = "referral"
	display       = "display"
	email         = "email"
	paidSearch    = "paid_search"
	paidSocial    = "paid_social"
	paidVideo     = "paid_video"
	organicSearch = "organic_search"
	organicSocial = "organic_social"
	organicVideo  = "organic_video"
)

// clickIDs records which ad networks' click ids a URL carries.
type clickIDs struct {
	display, social, search bool
	// facebook marks every link that leaves Facebook, paid or not.
	facebook bool
}

func (c clickIDs) paid() bool { return c.display || c.social || c.search }

// attribute fills source, medium, the other tags and channel.
func (t *sourceTable) attribute(e *event.Event, query string) {
	clicks := readTags(e, query)
	var from source
	if e.Source != "" {
		from = t.byTag(e.Source)
	} else if e.ReferrerHost != "" {
		within := t.sameSite(e.ReferrerHost, e.Host)
		if !within {
			from = t.byHost(e.ReferrerHost)
		}
		if (within || from.kind == kindInternal) && e.Medium == "" && !clicks.paid() {
			e.Channel = internal
			return
		}
		e.Source = cmp.Or(from.name, e.ReferrerHost)
	}

	e.Channel = cmp.Or(paidChannel(e.Medium, from.kind), clicks.channel(from.kind), mediumChannel(e.Medium), from.kind.channel())
	switch {
	case e.Channel != "":
	case e.Source != "" || e.Medium != "" || e.Campaign != "" || e.Term != "" || e.Content != "":
		e.Channel = referral
	case clicks.facebook:
		e.Channel, from.kind = organicSocial, kindSocial
	default:
		e.Channel = direct
		return
	}
	if e.Medium == "" && clicks.paid() {
		e.Medium = "cpc"
	}
	e.Medium = cmp.Or(e.Medium, from.kind.medium())
}

// readTags fills the tags that e lacks from the query, where the first
// non-empty value of each counts.
func readTags(e *event.Event, query string) (clicks clickIDs) {
	for _, tag := range [...]*string{&e.Source, &e.Medium, &e.Campaign, &e.Term, &e.Content} {
		if *tag != "" {
			*tag = cleanTag(ScrubURL(validUTF8(*tag)))
		}
	}
	for query != "" {
		var pair string
		pair, query, _ = strings.Cut(query, "&")
		name, value, _ := strings.Cut(pair, "=")
		var tag *string
		// Links in e-mails often reach us with their HTML escapes intact.
		switch strings.TrimPrefix(strings.ToLower(percentDecode(name)), "amp;") {
		case "utm_source":
			tag = &e.Source
		case "utm_medium":
			tag = &e.Medium
		case "utm_campaign":
			tag = &e.Campaign
		case "utm_term":
			tag = &e.Term
		case "utm_content":
			tag = &e.Content
		case "dclid":
			clicks.display = clicks.display || value != ""
		case "ttclid", "twclid":
			clicks.social = clicks.social || value != ""
		case "gclid", "gbraid", "wbraid", "msclkid":
			clicks.search = clicks.search || value != ""
		case "fbclid":
			clicks.facebook = clicks.facebook || value != ""
		}
		if tag != nil && *tag == "" {
			*tag = cleanTag(percentDecode(strings.ReplaceAll(value, "+", " ")))
		}
	}
	return clicks
}

func cleanTag(s string) string { return strings.ToLower(strings.TrimSpace(s)) }

// paidChannel applies the rules for paid and display media.
func paidChannel(medium string, from kind) string {
	paid := strings.HasPrefix(medium, "paid")
	switch medium {
	case "display", "banner", "expandable", "interstitial":
		return display
	case "cpc", "cpm", "cpv", "cpa", "cpp", "ppc", "retargeting":
		paid = true
	}
	switch {
	case !paid:
		return ""
	case from == kindSearch:
		return paidSearch
	case from == kindSocial:
		return paidSocial
	case from == kindVideo:
		return paidVideo
	case strings.Contains(medium, "social"):
		return paidSocial
	case containsAny(medium, "video", "cpv"):
		return paidVideo
	case containsAny(medium, "cpc", "ppc", "search"):
		return paidSearch
	}
	return display
}

func (c clickIDs) channel(from kind) string {
	switch {
	case c.display:
		return display
	case c.social:
		return paidSocial
	case c.search && from == kindVideo:
		return paidVideo
	case c.search:
		return paidSearch
	}
	return ""
}

func mediumChannel(medium string) string {
	switch medium {
	case email, "e-mail", "e_mail", "e mail", "emails":
		return email
	case "affiliate", "affiliates":
		return "affiliate"
	case "social", "social-media", "social_media", "social media", "social-network", "social_network", "social network",
		organicSocial, "organic-social", "organic social":
		return organicSocial
	case "video", organicVideo:
		return organicVideo
	case "organic", organicSearch:
		return organicSearch
	}
	return ""
}

func containsAny(s string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(s, part) {
			return true
		}
	}
	return false
}
