package ingest

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"footfall/event"
	"footfall/ingest/message"
	"footfall/ingest/segmentio"
	"footfall/ingest/snowplow"
	"footfall/internal/traffic"
	"footfall/internal/traffic/dialect"
)

type decodeFunc = func(*message.Batch) error

func segmentBatch(body string) decodeFunc {
	return func(b *message.Batch) error { return segmentio.Decode(b, segmentio.Request{Body: []byte(body)}) }
}

func snowplowBatch(events string, request snowplow.Request) decodeFunc {
	return func(b *message.Batch) error {
		return snowplow.Decode(b, []byte(`{"schema":"x","data":[`+events+`]}`), request)
	}
}

var errBadToken = errors.New("bad token")

// keyed is a browser's connection, on a server with two tokens.
func keyed() Sender {
	sender := browser
	sender.Secret = "chosen-secret"
	sender.IsToken = func(key string) (bool, error) {
		if key == "ffk_bad" {
			return false, errBadToken
		}
		return key == "ffk_good" || key == sender.Secret, nil
	}
	return sender
}

func (f *fixture) take(decode decodeFunc) Result {
	f.t.Helper()
	result, err := f.Take(f.t.Context(), keyed(), decode)
	if err != nil {
		f.t.Fatal(err)
	}
	return result
}

func (f *fixture) last(topic string, decode decodeFunc) event.Event {
	f.t.Helper()
	if result := f.take(decode); result.Accepted != 1 || len(result.Rejected) > 0 {
		f.t.Fatalf("%+v", result)
	}
	events := read(f, event.Events, topic)
	return events[len(events)-1]
}

func b64(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }

func entity(name, data string) string {
	return `{"schema":"iglu:com.snowplowanalytics.snowplow/` + name + `/jsonschema/1-0-0","data":` + data + `}`
}

func TestAPageViewIsTheSameByEveryProtocol(t *testing.T) {
	f := setUp(t, Options{})
	expand := strings.NewReplacer("URL", `"https://shop.example/a?utm_campaign=x"`, "REF", `"https://www.google.com/"`, "UA", `"`+chrome+`"`,
		"NOW", fmt.Sprint(noon.UnixMilli()-5), "IP", `"8.8.8.8"`).Replace
	f.send(expand(`{"type":"pageview","id":"1","time":NOW,"visitor_id":"v","user_id":7,"session_id":"s","url":URL,"referrer":REF,
		"title":"é","language":"de","screen":"8x6","user_agent":UA,"ip":IP}`), backend)
	want := read(f, event.Events, "pageview")[0]
	for i, decode := range []decodeFunc{
		segmentBatch(expand(`{"batch":[{"type":"page","messageId":"2","timestamp":NOW,"anonymousId":"v","userId":7,"category":null,"integrations":{},
			"properties":{"url":URL,"path":"/a","search":"?utm_campaign=x","title":"\u00e9"},"context":{"sessionId":"s","page":{"referrer":REF},
			"locale":"de","screen":{"width":8,"height":6},"userAgent":UA,"ip":IP}}],"writeKey":"ffk_good"}`)),
		snowplowBatch(expand(`{"e":"pv","eid":"3","dtm":"NOW","duid":"v","uid":"7","sid":"s","url":URL,"refr":REF,"page":"é","lang":"de",
			"res":"8x6","ua":UA,"ip":IP,"aid":"ffk_good"}`), snowplow.Request{}),
	} {
		want.Offset, want.ID = int64(i+1), fmt.Sprint(i+2)
		equal(t, "event", f.last("pageview", decode), want)
		equal(t, "again", f.take(decode).Duplicates, 1)
	}
	equal(t, "country", want.Country, "US")
}

func TestSegmentProps(t *testing.T) {
	f := setUp(t, Options{})
	for _, c := range [][3]string{
		{"a_b", `"type":"track","event":"A B","properties":{"n": 9007199254740993,"url":"u","context":[1, 2]},"context":{"ip":"1.2.3.4","x":1}`,
			`{"n":9007199254740993,"url":"u","context":[1,2],"_context":{"x":1}}`},
		{"identify", `"type":"identify","traits":{"a":1},"context":{"traits":{"a":1,"b":2}},"request_ip":"1.2.3.4"`, `{"a":1,"b":2}`},
		{"group", `"type":"group","groupId":"g","traits":{"a":1},"properties":[]`, `{"a":1,"group_id":"g"}`},
		{"alias", `"type":"alias","previousId":"p"`, `{"previous_id":"p"}`},
		{"screen", `"type":"screen","name":"Home","properties":{"name":"Home"}`, `{"name":"Home"}`},
		{"screen", `"type":"screen","event":"Home"`, `{"name":"Home"}`},
		{"screen", `"type":"screen","event":"Home","properties":{"name":"Home"}`, `{"name":"Home"}`},
		{"pageview", `"type":"page","name":"Home","event":"Opened"`, `{"name":"Home","event":"Opened"}`},
		{"pageview", `"type":"page","properties":{"url":"https://a/?password=x","tab_url":"https://b/?password=x","search":"?password=x"},
			"context":{"page":{"initial_referrer":"https://u:p@c/"}}`, `{"tab_url":"https://b/?password=redacted","context":{"page":{"initial_referrer":"https://c/"}}}`},
	} {
		equal(t, c[1], f.last(c[0], segmentBatch(`{"batch":[{`+c[1]+`}]}`)).Props, c[2])
	}
	e := f.last("e", segmentBatch(`{"batch":[{"type":"e","context":{"b":2,"locale":"de"}}],"context":{"a":1,"b":1,"locale":"fr","userAgent":"x"}}`))
	equal(t, "the batch's context", e.Props+e.Language+e.UserAgent, `{"context":{"a":1,"b":2}}dex`)
}

func TestAppsAndCampaigns(t *testing.T) {
	f := setUp(t, Options{})
	e := f.last("e", segmentBatch(`{"batch":[{"type":"e","anonymousId":"v","context":{"sessionId":1700000000,"userAgent":"app/1","page":{"referrer":"$direct"},
		"os":{"name":"iPadOS","version":"17.1"},"device":{"type":"ios","model":"iPad13,1"},"campaign":{"name":"Sale","source":"google","medium":"cpc"}}}]}`))
	equal(t, "Segment", fmt.Sprintln(e.Device, e.OS, e.OSVersion, e.Campaign, e.Channel, e.SessionID, e.Referrer), "tablet iOS 17.1 sale paid_search 1700000000-v \n")
	contexts := entity("contexts", `[`+entity("mobile_context", `{"osType":"android","osVersion":"14","deviceModel":"SM-X200"}`)+`,`+
		entity("client_session", `{"userId":"v","sessionId":"s"}`)+`,`+entity("web_page", `{"id":"p"}`)+`]`)
	e = f.last("pageview", snowplowBatch(`{"e":"pv","ua":"app/1","cx":"`+b64(contexts)+`"}`, snowplow.Request{}))
	equal(t, "Snowplow", fmt.Sprintln(e.Device, e.OS, e.OSVersion, e.VisitorID, e.SessionID, e.PageviewID), "tablet Android 14 v s p\n")
	equal(t, "entities kept", strings.Count(e.Props, `"schema"`), 2)
}

func TestSnowplowKinds(t *testing.T) {
	f := setUp(t, Options{})
	described := entity("unstruct_event", `{"data": {"a": "??>>"}, "schema": "iglu:x/sale/jsonschema/1-0-0"}`)
	const sale = `{"a":"??>>","schema":"iglu:x/sale/jsonschema/1-0-0"}`
	for _, c := range [][3]string{
		{"play", `"e":"se","se_ac":"Play","se_va":"1.50","se_la":"7","tz":"UTC"`, `{"action":"Play","value":1.50,"label":"7","tracker":{"tz":"UTC"}}`},
		{"transaction", `"e":"tr","tr_id":"1","tr_tt":"1,5"`, `{"order_id":"1","total":"1,5"}`},
		{"transaction_item", `"e":"ti","ti_qu":2`, `{"quantity":2}`},
		{"sale", `"e":"ue","ue_px":"` + b64(described) + `"`, sale},
		{"sale", `"e":"ue","ue_px":"` + base64.StdEncoding.EncodeToString([]byte(described)) + `"`, sale},
		{"sale", fmt.Sprintf(`"e":"ue","ue_pr":%q`, described), sale},
	} {
		equal(t, c[1], f.last(c[0], snowplowBatch(`{`+c[1]+`}`, snowplow.Request{})).Props, c[2])
	}
	equal(t, "a ping", f.last("engagement", snowplowBatch(`{"e":"pp"}`, snowplow.Request{Heartbeat: 5 * time.Second})).EngagedMs, 5000)
}

func TestSDKClocks(t *testing.T) {
	f := setUp(t, Options{})
	const early, sent = `"1700000000000"`, `"1700000002000"`
	corrected, exact := noon.Add(-2*time.Second).UnixMilli(), int64(1700000000000)
	for i, c := range []struct {
		decode decodeFunc
		want   int64
	}{
		{segmentBatch(`{"batch":[{"type":"page","timestamp":` + early + `}],"sentAt":` + sent + `}`), corrected},
		{segmentBatch(`{"batch":[{"type":"page","originalTimestamp":` + early + `,"sentAt":` + sent + `}]}`), corrected},
		{segmentBatch(`{"batch":[{"type":"page","timestamp":` + early + `,"originalTimestamp":` + sent + `}],"sentAt":` + sent + `}`), exact},
		{snowplowBatch(`{"e":"pv","dtm":`+early+`,"stm":`+sent+`}`, snowplow.Request{}), corrected},
		{snowplowBatch(`{"e":"pv","ttm":`+early+`,"stm":`+sent+`}`, snowplow.Request{}), exact},
	} {
		equal(t, fmt.Sprint(i), f.last("pageview", c.decode).Time.UnixMilli(), c.want)
	}
}

func TestWhoseAddressCounts(t *testing.T) {
	f := setUp(t, Options{})
	segment := func(key, context string) decodeFunc {
		return segmentBatch(`{"batch":[{"type":"page","context":{` + context + `}}],"writeKey":"` + key + `"}`)
	}
	const ip, app = `"ip":"8.8.8.8"`, `"library":{"name":"analytics-ios"}`
	for i, c := range []struct {
		decode decodeFunc
		want   string // site, country, browser, and whether the visitor is hashed
	}{
		{segment("shop", ip+","+app), "shop GB Chrome true"},
		{segment("shop", `"direct":true`), "shop GB Chrome true"},
		{segment("shop", `"ip":"0.0.0.0",`+app), "shop  Chrome false"},
		{segment("shop", ip), "shop   false"},
		{segment("shop", `"library":{"name":"analytics.js"}`), "shop   false"}, // passed on by a server
		{segment("ffk_good", ip), " US  false"},
		{segment("ffk_good", `"ip":"8.8.8.8, 10.0.0.1"`), " US  false"},
		{segment(" ffk_good\\n", `"ip":"unknown"`), "   false"},
		{segment("chosen-secret", app), "   false"},
		{snowplowBatch(`{"e":"pv","aid":"shop","tv":"andr-6",`+ip+`}`, snowplow.Request{}), "shop GB Chrome true"},
		{snowplowBatch(`{"e":"pv","aid":"shop","tv":"js-4"}`, snowplow.Request{FromBrowser: true}), "shop GB Chrome true"},
		{snowplowBatch(`{"e":"pv","aid":"shop","tv":"js-4"}`, snowplow.Request{}), "shop   false"},
		{snowplowBatch(`{"e":"pv","aid":"ffk_good ","ip":"unknown","tnuid":"00000000-0000-0000-0000-000000000000"}`, snowplow.Request{}), "   false"},
		{snowplowBatch(`{"e":"pv","aid":"shop","tv":"py-1","p":"web",`+ip+`}`, snowplow.Request{}), "shop   false"},
		{snowplowBatch(`{"e":"pv","p":"srv"}`, snowplow.Request{FromBrowser: true}), "   false"},
		{snowplowBatch(`{"e":"pv"}`, snowplow.Request{FromBrowser: true, Anonymous: true}), "  Chrome false"},
		{snowplowBatch(`{"e":"pv","aid":"ffk_good",`+ip+`}`, snowplow.Request{Anonymous: true}), "   false"},
	} {
		e := f.last("pageview", c.decode)
		equal(t, fmt.Sprint(i), fmt.Sprintf("%s %s %s %t", e.Site, e.Country, e.Browser, e.VisitorID != ""), c.want)
	}
	_, err := f.Take(t.Context(), keyed(), segment("ffk_bad", ""))
	equal(t, "a bad token", errors.Is(err, errBadToken), true)
	f.take(segmentBatch(`{"batch":[{"writeKey":"chosen-secret","context":{` + ip + `},x},{"writeKey":"ffk_good"}]}`))
	stored := string(f.lines("pageview")) + string(f.lines(event.RejectedTopic))
	for _, secret := range []string{"8.8.8.8", "ffk_good", "chosen-secret"} {
		equal(t, secret+" stored", strings.Contains(stored, secret), false)
	}
}

func TestRejectedBase64HidesNoSecret(t *testing.T) {
	f := setUp(t, Options{})
	contexts := entity("contexts", `[{"schema":"iglu:x/y","data":{"ip":"8.8.8.8","key":"ffk_good","plan":"pro"}}]`)
	encoded := b64(contexts)
	for _, decode := range []decodeFunc{
		snowplowBatch(`{"e":"zz","cx":"`+encoded+`"}`, snowplow.Request{}),
		snowplowBatch(`{"e":"pv","dtm":"x","ue_px":"`+encoded+`"}`, snowplow.Request{}),
		snowplowBatch(`{"cx":"`+strings.ReplaceAll(b64(`{"??????":`+contexts), "_", `\/`)+`!",}`, snowplow.Request{}),
	} {
		f.take(decode)
	}
	records := read(f, event.Rejections, event.RejectedTopic)
	equal(t, "records", len(records), 3)
	for _, r := range records {
		if !strings.Contains(r.Text, `\"ip\":\"[ip]\",\"key\":\"ffkREDACTED\",\"plan\":\"pro\"`) {
			t.Errorf("stored %s", r.Text)
		}
	}
}

func TestABadMessageCostsNoOther(t *testing.T) {
	f := setUp(t, Options{})
	deep := strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth)
	check := func(bad, code string, decode decodeFunc) {
		if r := f.take(decode); r.Accepted != 2 || len(r.Rejected) != 1 || r.Rejected[0].Code != code || r.Rejected[0].Index != 1 {
			t.Errorf("%.80s: %+v", bad, r)
		}
	}
	for bad, code := range map[string]string{
		`7`: "not_an_object", `{}`: "missing_type", `{"type":"track"}`: "missing_type", `{"type":"page","userId":{}}`: "invalid_field",
		`{"type":"page",x}`: "invalid_json", `{"type":"page","name":"\ud83d"}`: "invalid_utf8", `{"properties":{"a":` + deep + `}}`: "too_deep",
		`{"type":"page","timestamp":"x"}`: "invalid_time", `{"type":"page","writeKey":"` + strings.Repeat("k", 300) + `"}`: "invalid_field",
		`{"type":"page","a":"` + strings.Repeat("x", MaxEventBytes) + `"}`: "event_too_large",
	} {
		check(bad, code, segmentBatch(`{"batch":[{"type":"page"},`+bad+`,{"type":"page"}]}`))
	}
	for bad, code := range map[string]string{
		`{"e":"zz"}`: "missing_type", `{"e":"ue"}`: "missing_type", `{"e":"pv","cx":"!"}`: "invalid_base64", `{"e":"pv","co":"{}"}`: "invalid_json",
		`{"e":"pv","cx":"` + b64(entity("contexts", deep)) + `"}`: "too_deep", `{"e":"pv","cx":"` + b64(entity("contexts", "[\"\xff\"]")) + `"}`: "invalid_utf8",
		`{"e":"pv","url":[]}`: "invalid_field",
	} {
		check(bad, code, snowplowBatch(`{"e":"pv"},`+bad+`,{"e":"pv"}`, snowplow.Request{}))
	}
	for body, want := range map[string]string{
		`{"batch":[]}`: "0 0", `x`: "0 1", `{"type":"page"}`: "0 1", `{"batch":[{"type":"page"}`: "1 1", `{"batch":[{"type":"page"},{"ty`: "1 1",
		"\uFEFF{\r\n\"batch\": [{\"type\":\"page\"}]\r\n}\r\n": "1 0", `{"batch":[{"type":"page"}]}{"batch":[]}`: "1 1",
	} {
		r := f.take(segmentBatch(body))
		equal(t, body, fmt.Sprint(r.Accepted, len(r.Rejected)), want)
	}
	_, err := f.Take(t.Context(), browser, segmentBatch(`{"context":{"a":"`+strings.Repeat("x", 60_000)+`"},"batch":[`+strings.Repeat(`{"type":"a"},`, 200)+`]}`))
	equal(t, "a context that multiplies the body", errors.Is(err, ErrBodyTooLarge), true)
}

// fuzzDecoder requires that whatever is stored is fit to be.
func fuzzDecoder(f *testing.F, decode func(b *message.Batch, body []byte, other bool) error, seeds ...string) {
	for _, seed := range seeds {
		f.Add([]byte(seed), false)
		f.Add([]byte(seed), true)
	}
	for _, d := range dialect.All() {
		f.Add(respell(d, traffic.New(traffic.Options{}).Lines(2)), false)
	}
	in := newIngester(f, sink{check: checkRecord}, Options{})
	f.Fuzz(func(t *testing.T, body []byte, other bool) {
		sent := bytes.Clone(body)
		_, err := in.Take(t.Context(), keyed(), func(b *message.Batch) error { return decode(b, body, other) })
		for _, expected := range []error{ErrEmptyBody, ErrTooManyEvents, ErrBodyTooLarge, errBadToken} {
			if errors.Is(err, expected) {
				err = nil
			}
		}
		if err != nil || !bytes.Equal(body, sent) {
			t.Fatalf("the body changed, or: %v", err)
		}
	})
}

func FuzzSegment(f *testing.F) {
	const one = `{"type":"identify","traits":{"a": [1]},"channel":"x","context":{"traits":{"a":2},"ua-ch":{"platformVersion":"1"},"os":{"name":1},` +
		`"page":{"search":"?token=\u0066fk_a"},"device":{"type":"tv"},"campaign":{"name":"a","b":1}},"writeKey":"ffk_good"}`
	fuzzDecoder(f, func(b *message.Batch, body []byte, single bool) error {
		return segmentio.Decode(b, segmentio.Request{Body: body, Call: map[bool]string{true: "page"}[single]})
	}, one, `{"batch":[`+one+`,1],"context":{"a":1,"page":{"url":"u"}},"sentAt":1}`)
}

func FuzzSnowplow(f *testing.F) {
	contexts := entity("contexts", `[`+entity("client_session", `{"userId": "a"}`)+`,1]`)
	fuzzDecoder(f, func(b *message.Batch, body []byte, query bool) error {
		if query {
			return snowplow.DecodeQuery(b, string(body), snowplow.Request{})
		}
		return snowplow.Decode(b, body, snowplow.Request{})
	}, fmt.Sprintf(`{"data":[{"e":"se","se_ac":"a","se_va":"1","co":%q}]}`, contexts), `e=ue&ue_pr=`+entity("unstruct_event", entity("a", `{"b":1}`))+`&co=`+contexts)
}

func respell(d *dialect.Dialect, lines []byte) (body []byte) {
	i, n := 0, bytes.Count(lines, []byte("\n"))
	for line := range bytes.Lines(lines) {
		body = d.Append(body, line, time.Now(), i, n)
		i++
	}
	return body
}

// BenchmarkProtocols is BenchmarkNative/100 with the same events in each protocol.
func BenchmarkProtocols(b *testing.B) {
	const size = 100
	for _, d := range dialect.All() {
		b.Run(d.Name, func(b *testing.B) {
			in, generator := newIngester(b, sink{}, Options{}), traffic.New(traffic.Options{})
			generator.Lines(50_000)
			bodies := make([][]byte, 2000/size)
			for i := range bodies {
				bodies[i] = respell(d, generator.Lines(size))
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				result, err := in.Take(b.Context(), backend, func(batch *message.Batch) error {
					if d.Name == "Snowplow" {
						return snowplow.Decode(batch, bodies[i%len(bodies)], snowplow.Request{})
					}
					return segmentio.Decode(batch, segmentio.Request{Body: bodies[i%len(bodies)]})
				})
				if result.Accepted != size {
					b.Fatal(result, err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*size), "ns/event")
		})
	}
}
