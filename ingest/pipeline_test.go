package ingest

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"footfall/event"
	"footfall/ingest/message"
	"footfall/internal/traffic"
	"footfall/logstore"
	"footfall/logstore/disk"
	"footfall/logstore/disk/disktest"
)

func TestAnEventIsStoredEnriched(t *testing.T) {
	got := setUp(t, Options{}).store(`{"type":"E!","id":12345678901234567890,"visitor_id":"v","user_id":7,"session_id":"s",
		"pageview_id":"p","url":"https://me:pw@shop.example/a?utm_source=zine","referrer":"https://b.example/","title":"a\n\"b\"",
		"language":"fa","screen":"1x2","engaged_ms":12.6,"device":"tv","os":"Tizen","os_version":8,"hints":{"mobile":true}}`, browser)
	equal(t, "event", got, event.Event{
		Topic: "e", ID: "12345678901234567890", Type: "E!", Site: "shop.example", Time: noon, ReceivedAt: noon,
		VisitorID: "v", UserID: "7", SessionID: "s", PageviewID: "p",
		URL: "https://shop.example/a?utm_source=zine", Host: "shop.example", Path: "/a", Title: "a\n\"b\"",
		Referrer: "https://b.example/", ReferrerHost: "b.example", Source: "zine", Medium: got.Medium, Channel: "referral", Country: "GB",
		Device: "tv", Browser: "Chrome", BrowserVersion: got.BrowserVersion, OS: "Tizen", OSVersion: "8",
		UserAgent: chrome, Language: "fa", Screen: "1x2", EngagedMs: 13,
	})
}

func TestProps(t *testing.T) {
	f := setUp(t, Options{})
	for members, want := range map[string]string{
		"\"props\": {\r\n \"n\": 18446744073709551615,\n \"x\": [1.10, \"a b\\u00e9\"]\n}": `{"n":18446744073709551615,"x":[1.10,"a b\u00e9"]}`,
		`"props":{ }`:                                "",
		`"props":null,"Plan": [1, 2]`:                `{"Plan":[1,2]}`,
		`"a":1,"b\"":2,"PROPS":{"\u0061":0}`:         `{"a":0,"_a":1,"b\"":2}`,
		`"Type":"other"`:                             `{"Type":"other"}`,
		`"ip":"1.2.3.4","IP":"1.2.3.5","Hints":{}`:   "",
		`"props":{"a":"\\u0061"},"events":[{"a":1}]`: `{"a":"\\u0061","events":[{"a":1}]}`,
	} {
		equal(t, members, f.store(`{"type":"e",`+members+"}", browser).Props, want)
	}
}

func TestRejectedEventsAreKeptAndCounted(t *testing.T) {
	metrics := prometheus.NewRegistry()
	f := setUp(t, Options{Metrics: metrics})
	result := f.send(strings.Join([]string{
		`{"type":"e","id":"1"}`, `{"type":"e","id":"1"}`,
		`{"type":" ","ip":"81.2.69.142","url":"https://me:hunter2@a.example/?password=hunter2"}`,
		`{"type":"e","id":"` + strings.Repeat("i", MaxIDBytes+1) + `"}`,
		`{"type":"e","engaged_ms":-1}`, `{"type":"e","engaged_ms":"NaN"}`, `{"type":"e","ip":"nowhere"}`,
		`{"type":"e","time":"01/02/2027"}`, `{"type":"e","sent_at":"soon"}`,
		"{\"type\":\"\xff\x00", `{"title":"` + strings.Repeat("é", MaxEventBytes) + `"}`,
	}, "\n"), backend)

	var reply Result
	if err := json.Unmarshal(result.AppendJSON(nil), &reply); err != nil {
		t.Fatal(err)
	}
	equal(t, "reply", fmt.Sprint(reply), fmt.Sprint(result))
	equal(t, "counts", fmt.Sprint(result.Accepted, result.Duplicates, result.AllRejected()), "1 1 false")
	stored := read(f, event.Rejections, event.RejectedTopic)
	var codes []string
	for i, r := range stored {
		codes = append(codes, r.Code)
		equal(t, "rejection", result.Rejected[i], Rejection{Index: i + 2, Code: r.Code, Message: r.Message})
		if r.ReceivedAt != noon || r.Text == "" || len(r.Text) > MaxEventBytes || strings.Contains(r.Text, "81.2.69") || strings.Contains(r.Text, "hunter2") {
			t.Errorf("stored %.200v", r)
		}
	}
	equal(t, "codes", strings.Join(codes, " "),
		"missing_type invalid_field invalid_field invalid_field invalid_field invalid_time invalid_time invalid_json event_too_large")
	equal(t, "text", stored[2].Text, `{"type":"e","engaged_ms":-1}`)

	topic, _ := f.log.Topic(t.Context(), event.RejectedTopic)
	equal(t, "retention", fmt.Sprint(topic.Config.Retention, topic.Config.RetentionBytes), "168h0m0s 1073741824")
	equal(t, "metrics", fmt.Sprint(testutil.ToFloat64(f.accepted), testutil.ToFloat64(f.duplicates), testutil.ToFloat64(f.rejected)), "1 1 9")
	equal(t, "series", testutil.CollectAndCount(metrics, "footfall_events_total"), 4)
	equal(t, "all rejected", f.send("{}", browser).AllRejected(), true)
	equal(t, "no events", string(f.send("[]", browser).AppendJSON(nil)), `{"accepted":0,"duplicates":0,"rejected":[]}`)
}

func TestARefusedRequestStoresNothing(t *testing.T) {
	f := setUp(t, Options{})
	for want, body := range map[error]string{
		ErrEmptyBody:     "",
		ErrTooManyEvents: strings.Repeat(`{"type":"e"}`, MaxEvents+1),
		ErrBodyTooLarge:  `{"type":"e"}` + strings.Repeat(" ", MaxBodyBytes),
	} {
		if _, err := f.Native(t.Context(), []byte(body), browser); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	equal(t, "topics", len(f.topicNames()), 0)

	_ = f.log.Close()
	if _, err := f.Native(t.Context(), []byte(`{"type":"e"}`), browser); !errors.Is(err, logstore.ErrUnavailable) {
		t.Errorf("on a closed log: %v", err)
	}
	equal(t, "failed", testutil.ToFloat64(f.failed), 1)
}

func TestDuplicates(t *testing.T) {
	f := setUp(t, Options{})
	const original = `{"id":"1","type":"e","site":"s","url":"u","visitor_id":"v","user_id":"w"`
	f.send(original+"}", browser)
	equal(t, "a retry", f.send(original+`,"title":"new"}`, backend).Duplicates, 1)
	for _, name := range []string{"id", "type", "site", "url", "visitor_id", "user_id"} {
		equal(t, "another "+name, f.send(original+`,"`+name+`":"other"}`, browser).Accepted, 1)
	}
	equal(t, "a moved boundary", f.send(original+`,"url":"uv","visitor_id":""}`, browser).Accepted, 1)
	equal(t, "no id", f.send(`{"type":"e"}{"type":"e"}`, browser).Accepted, 2)

	// The visitor hash and the default site are no part of the key.
	f.send(`{"type":"e","id":"2"}`, browser)
	f.clock = noon.Add(oneDay)
	equal(t, "from elsewhere", f.send(`{"type":"e","id":2}`, Sender{Origin: "https://a.example"}).Duplicates, 1)
}

func TestDupKeyIsAStoredFormat(t *testing.T) {
	var b batch
	if err := decodeNative(&b.Batch, []byte(`{"id":"1","site":"s","type":"Page","url":"https://a/é","visitor_id":"v","user_id":42}`)); err != nil {
		t.Fatal(err)
	}
	key := b.dupKey(&b.Messages[0])
	equal(t, "key", hex.EncodeToString(key[:]), "ffc43f4948d86b2489a1d9ab")
}

func TestPartitionKey(t *testing.T) {
	const partitions = 16
	f := setUpOn(t, disktest.Open(t, disk.Options{Defaults: logstore.TopicConfig{Partitions: partitions}}), Options{})
	for i := range 8 {
		f.send(fmt.Sprintf(`{"type":"e","title":"v%[1]d","visitor_id":"v%[1]d","user_id":"u","id":"i"}
			{"type":"e","title":"u%[1]d","user_id":"u%[1]d","id":"i"}{"type":"e","title":"i%[1]d","id":"i%[1]d"}`, i), browser)
	}
	events := read(f, event.Events, "e")
	equal(t, "events", len(events), 24)
	for _, e := range events {
		equal(t, e.Title, int(e.Partition), logstore.PartitionFor(e.Title, partitions))
	}
}

func TestAMissingIDIsAUUIDv7(t *testing.T) {
	f := setUp(t, Options{})
	text := f.store(`{"type":"e"}`, browser).ID
	id := uuid.MustParse(text)
	seconds, _ := id.Time().UnixTime()
	equal(t, "id", fmt.Sprint(id, id.Version(), id.Variant(), seconds), fmt.Sprint(text, " VERSION_7 RFC4122 ", noon.Unix()))
	equal(t, "repeats", f.store(`{"type":"e"}`, browser).ID == text, false)
}

func TestWhoseAddressAndAgentCount(t *testing.T) {
	f := setUp(t, Options{})
	for _, c := range []struct {
		members string
		sender  Sender
		want    string
	}{
		{`"ip":"8.8.8.8"`, browser, "GB " + chrome},
		{`"ip":[1],"user_agent":"App/1"`, browser, "GB App/1"},
		{`"ip":null`, backend, " "},
		{`"ip":"8.8.8.8:443","user_agent":"App/1"`, backend, "US App/1"},
		{`"ip":""`, Sender{UserAgent: "x" + strings.Repeat("é", 9000)}, " x" + strings.Repeat("é", 255)},
		{`"ip":""`, Sender{UserAgent: "caf\xe9"}, " caf\uFFFD"},
	} {
		e := f.store(`{"type":"e",`+c.members+"}", c.sender)
		equal(t, c.members, e.Country+" "+e.UserAgent, c.want)
	}
	if lines := string(f.lines("e")); strings.Contains(lines, "8.8.8.8") || strings.Contains(lines, "81.2.69") {
		t.Errorf("an address is stored: %s", lines)
	}
}

func TestHints(t *testing.T) {
	f := setUp(t, Options{})
	const mac = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.0 Safari/605.1.15"
	f.send(`{"type":"e","hints":{"touch_points":5}}{"type":"e"}{"type":"e","hints":{"touch_points":0}}`, Sender{UserAgent: mac})
	events := read(f, event.Events, "e")
	equal(t, "devices", events[0].Device+" "+events[1].Device+" "+events[2].Device, "tablet desktop desktop")
}

func TestVisitorHash(t *testing.T) {
	f := setUp(t, Options{})
	visitor := func(members string, sender Sender) string {
		return f.store(`{"type":"e","site":"s"`+members+"}", sender).VisitorID
	}
	first := visitor("", browser)
	mapped, elsewhere := browser, browser
	mapped.Client.Addr, elsewhere.Client.Addr = netip.MustParseAddr("::ffff:81.2.69.142"), netip.MustParseAddr("81.2.69.143")
	equal(t, "a mapped address", visitor("", mapped), first)
	equal(t, "passed on", visitor(`,"ip":"81.2.69.142","user_agent":"`+chrome+`"`, backend), first)
	equal(t, "a user", visitor(`,"user_id":"u"`, browser), "")
	equal(t, "a user of the cookieless tracker", visitor(`,"user_id":"u","hints":{"touch_points":0}`, browser), first)
	equal(t, "a back end's own", visitor("", backend), "")

	distinct := map[string]bool{"": true, first: true}
	distinct[visitor("", elsewhere)] = true
	distinct[visitor(`,"site":"t"`, browser)] = true
	distinct[visitor(`,"user_agent":"x"`, browser)] = true
	f.clock = noon.Add(12 * time.Hour)
	distinct[visitor("", browser)] = true
	equal(t, "distinct visitors", len(distinct), 6)
}

func TestSites(t *testing.T) {
	f := setUp(t, Options{AllowedSites: []string{"Shop.example", "https://blog.example/", "app"}})
	page := Sender{Origin: "https://blog.example:8443"}
	equal(t, "given", f.store(`{"type":"e","site":"APP","url":"https://x.example/"}`, page).Site, "APP")
	equal(t, "from the URL", f.store(`{"type":"e","url":"https://www.shop.example/"}`, page).Site, "www.shop.example")
	equal(t, "from the origin", f.store(`{"type":"e"}`, page).Site, "blog.example")
	equal(t, "with a token", f.store(`{"type":"e","site":"x"}`, backend).Site, "x")
	result := f.send(`{"type":"e"}{"type":"e","site":"myshop.example"}{"type":"e","url":"https://shop.example.org/"}`, browser)
	equal(t, "rejected", strings.Count(string(result.AppendJSON(nil)), message.CodeSiteNotAllowed), 3)
	if _, err := New(f.log, nil, Options{AllowedSites: []string{"*"}}); err == nil {
		t.Error("took * for a site")
	}
}

func TestNoTokenIsStored(t *testing.T) {
	f := setUp(t, Options{})
	secret := strings.Repeat("s3cr3t", 7)
	token := TokenPrefix + secret
	body := `{"type":"e","title":"\` + token + `"}` // The mask must not break the escape \f.
	for _, spelling := range []string{token, "x" + token, `\u0066f\u006b\u005f` + secret, "ffk%5F" + secret} {
		for _, members := range []string{
			`"type":"@"`, `"id":"@"`, `"visitor_id":"@"`, `"url":"https://a.example/@?utm_campaign=@"`, `"@":["@"]`,
			`"props":{"@":"Bearer @"}`, `"time":"@"`, `"broken":@`,
		} {
			body += `{"type":"e",` + strings.ReplaceAll(members, "@", spelling) + "}\n"
		}
	}
	f.send(body, Sender{UserAgent: token})
	for _, topic := range f.topicNames() {
		read(f, event.Events, topic)
		if stored := topic + string(f.lines(topic)); strings.Contains(stored, "s3cr3t") || strings.Contains(stored, TokenPrefix) {
			t.Errorf("a token is stored in %s", stored)
		}
	}
	equal(t, "text", f.store(`{"type":"e","title":"offk_1 ffk_ ffk_abc."}`, browser).Title, "offk_1 ffk_ ffkREDACTED.")
}

func TestQuery(t *testing.T) {
	f := setUp(t, Options{})
	send := func(text string) Result {
		query, _ := url.ParseQuery(text)
		result, err := f.Query(t.Context(), query, browser)
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
	send(`Type=e&id=1&id=2&engaged_ms=5&title="a"&time=2020-01-01T10:00:00+01:00&props={"n": 1}&tag=a&tag=b&list=x&hints=&ip=8.8.8.8`)
	e := read(f, event.Events, "e")[0]
	equal(t, "event", fmt.Sprintln(e.ID, e.EngagedMs, e.Title, e.Time.Hour(), e.Country, e.Props),
		`1 5 "a" 9 GB {"n":1,"list":"x","tag":["a","b"]}`+"\n")
	for query, want := range map[string]string{
		"":                                 message.CodeMissingType,
		"type=%ff":                         message.CodeInvalidUTF8,
		`type=e&props={},"site":"x"`:       message.CodeInvalidField,
		"type=e&props=" + nested(MaxDepth): message.CodeTooDeep,
		"type=e&x=" + sized(MaxEventBytes): message.CodeEventTooLarge,
	} {
		equal(t, cut(query, 50), send(query).Rejected[0].Code, want)
	}
}

func TestTrafficIsStoredOnce(t *testing.T) {
	f := setUp(t, Options{})
	const count = 5000
	body := string(traffic.New(traffic.Options{Start: noon.Add(-time.Hour)}).Lines(count))
	equal(t, "accepted", f.send(body, backend).Accepted, count)
	equal(t, "duplicates", f.send(body, backend).Duplicates, count)
	stored := map[string]event.Event{}
	for _, topic := range f.topicNames() {
		for _, e := range read(f, event.Events, topic) {
			stored[e.ID] = e
		}
	}
	for line := range strings.Lines(body) {
		var sent struct {
			ID, Type, Title string
			Time            time.Time
			Props           json.RawMessage
		}
		_ = json.Unmarshal([]byte(line), &sent)
		if e := stored[sent.ID]; e.Topic != sent.Type || e.Title != sent.Title || !e.Time.Equal(sent.Time) || e.Props != string(sent.Props) {
			t.Fatalf("sent %sstored %+v", line, e)
		}
	}
}

// Control characters take six bytes each when stored: the most that a body can grow.
func TestTheLogTakesTheLargestRequest(t *testing.T) {
	const lines = MaxBodyBytes / MaxEventBytes
	f := setUp(t, Options{})
	result := f.send(strings.Repeat(strings.Repeat("\x01", MaxEventBytes-1)+"\n", lines-1)+`{"type":"e"}`, browser)
	equal(t, "counts", fmt.Sprint(result.Accepted, len(result.Rejected)), fmt.Sprint(1, lines-1))
}
