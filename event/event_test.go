package event

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const storedLine = `{"topic":"pageview","partition":2,"offset":1234567,"id":"96c8da19-64b2-42bc-815a-47c5f0dfb4a5",` +
	`"type":"pageview","site":"shop.example","time":"2027-01-01T09:00:00.006Z","received_at":"2027-01-01T09:00:01.000Z",` +
	`"visitor_id":"35bf992d-c9e9-4616-a12e-7696a6cecc1b","session_id":"e4b06ce6-0741-47a8-bce4-2c8218072e8c",` +
	`"url":"https://shop.example/product/P3880825/gita-classic-serum?utm_source=instagram","host":"shop.example",` +
	`"path":"/product/P3880825/gita-classic-serum","title":"Gita کفش | Shop","referrer":"https://l.instagram.com/",` +
	`"referrer_host":"l.instagram.com","source":"instagram","channel":"organic_social","country":"GB","device":"desktop",` +
	`"browser":"Chrome","browser_version":"152","os":"macOS","user_agent":"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) ` +
	`AppleWebKit/537.36 (KHTML, like Gecko) Chrome/152.0.0.0 Safari/537.36","language":"en-GB","screen":"2560x1440",` +
	`"engaged_ms":1500,"props":{"order":9223372036854775807}}`

func TestStoredFormIsStable(t *testing.T) {
	e := Event{City: "left over"}
	line := []byte(storedLine)
	if err := Events.Decode(line, &e); err != nil {
		t.Fatal(err)
	}
	clear(line)
	if e.Offset != 1234567 || e.OS != "macOS" || e.Time.UnixMilli() != 1798794000006 {
		t.Errorf("decoded %+v", e)
	}
	if got := string(Events.Append([]byte("x"), &e)); got != "x"+storedLine {
		t.Errorf("encoded %s", got)
	}
	if got := string(Events.Append(nil, &Event{})); got != "{}" {
		t.Errorf("an empty event is %s", got)
	}
}

func TestRecordsSurviveARoundTrip(t *testing.T) {
	t.Run("event", rapid.MakeCheck(roundTrip(Events)))
	t.Run("visit", rapid.MakeCheck(roundTrip(Visits)))
	t.Run("rejected", rapid.MakeCheck(roundTrip(Rejections)))
}

// roundTrip fills the struct by reflection, so a field that its schema lacks fails.
func roundTrip[T any](schema *Schema[T]) func(*rapid.T) {
	return func(t *rapid.T) {
		var want, got T
		for field, value := range reflect.ValueOf(&want).Elem().Fields() {
			switch {
			case field.Name == "Props":
				value.SetString(`{"a":[1,"}"]}`)
			case value.Kind() == reflect.String:
				value.SetString(rapid.String().Draw(t, field.Name))
			case value.Kind() == reflect.Int64:
				value.SetInt(rapid.Int64().Draw(t, field.Name))
			default:
				value.Set(reflect.ValueOf(time.UnixMilli(rapid.Int64Range(-6e13, 2.5e14).Draw(t, field.Name)).UTC()))
			}
		}
		line := schema.Append(nil, &want)
		if err := schema.Decode(line, &got); err != nil || !json.Valid(line) || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s: %v\n got %+v\nwant %+v", line, err, got, want)
		}
	}
}

func TestDecodeTakesAnyOrderAndSkipsUnknownFields(t *testing.T) {
	var e Event
	err := Events.Decode([]byte(` { "os": "iOS", "later": {"id": ["x"]}, "": 1, "\u0069d": "7" }`+"\n"), &e)
	if err != nil || e != (Event{OS: "iOS", ID: "7"}) {
		t.Errorf("%+v, %v", e, err)
	}
}

func TestDecodeRefusesMalformedLines(t *testing.T) {
	lines := []string{`[]`, `{"id":1}`, `{"offset":"1"}`, `{"offset":1.5}`, `{"time":"noon"}`, `{}{}`, `{"id":"a",}`}
	for size := range len(storedLine) {
		lines = append(lines, storedLine[:size])
	}
	for _, line := range lines {
		if Events.Decode([]byte(line), new(Event)) == nil {
			t.Errorf("took %s", line)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(storedLine))
	f.Fuzz(func(t *testing.T, line []byte) {
		var e Event
		if Events.Decode(line, &e) == nil && (!json.Valid(line) || !json.Valid(Events.Append(nil, &e))) {
			t.Errorf("took %q", line)
		}
	})
}

func TestTopicNames(t *testing.T) {
	for eventType, want := range map[string]string{
		"pageview":              "pageview",
		"Product Viewed":        "product_viewed",
		"../../x":               "x",
		"_rejected":             "rejected",
		"add--to__cart 🛒":       "add_to_cart",
		strings.Repeat("a", 60): strings.Repeat("a", 60),
		strings.Repeat("A", 61): strings.Repeat("a", 50) + "_35d5fc17",
		"CAFÉ":                  "caf_850f7dc4",
		"خرید":                  "t_06e54bf7",
		"!!!":                   "t_e84c538e",
	} {
		if got := string(AppendTopic([]byte("x"), eventType)); got != "x"+want {
			t.Errorf("%q goes to %q, want %q", eventType, got[1:], want)
		}
	}
	safe := regexp.MustCompile(`^[a-z0-9][a-z0-9_]{0,59}$`)
	rapid.Check(t, func(t *rapid.T) {
		if name := AppendTopic(nil, rapid.String().Draw(t, "type")); !safe.Match(name) {
			t.Fatalf("unsafe name %q", name)
		}
	})
}

func BenchmarkAppend(b *testing.B) {
	var e Event
	line := []byte(storedLine)
	if err := Events.Decode(line, &e); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		line = Events.Append(line[:0], &e)
	}
}

func BenchmarkDecode(b *testing.B) {
	var e Event
	line := []byte(storedLine)
	for b.Loop() {
		if err := Events.Decode(line, &e); err != nil {
			b.Fatal(err)
		}
	}
}
