package ingest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"testing"
	"unicode/utf8"

	"footfall/event/jsonscan"
	"footfall/internal/traffic"
	"footfall/logstore"
)

// sink stands in for the log where millions of records would fill a real one.
type sink struct {
	logstore.Log
	check func(logstore.Record) error
}

func (sink) Topics(context.Context) ([]logstore.Topic, error) { return nil, nil }

func (sink) CreateTopics(context.Context, logstore.TopicConfig, ...string) error { return nil }

func (s sink) Append(_ context.Context, records []logstore.Record) (err error) {
	for i := 0; s.check != nil && err == nil && i < len(records); i++ {
		err = s.check(records[i])
	}
	return err
}

func checkRecord(r logstore.Record) error {
	s := jsonscan.Scanner{Text: string(r.Value)}
	received, _ := logstore.LineReceived(r.Value)
	if !json.Valid(r.Value) || !utf8.Valid(r.Value) || !s.Skip(MaxDepth+1) || s.Spaced || s.BadText ||
		received.UnixMilli() != r.ReceivedMs || holdsToken(s.Text) || holdsToken(r.Key) {
		return fmt.Errorf("unfit to store: key %q, value %q", r.Key, r.Value)
	}
	return logstore.ValidateTopicName(r.Topic)
}

func FuzzNative(f *testing.F) {
	for _, seed := range []string{
		sample, "[" + sample + ",{\n", `{"events":[{"Type":"a","time":"2027-01-01 09:00+01","x": [1, 2]}],"sent_at":1}`,
		`{"type":"ffk_a","visitor_id":"ffk_b","props":{"a":"\u0066fk_c"},"a":"\ud83d\ude00","hints":{"mobile":true}}`,
		string(traffic.New(traffic.Options{}).Lines(2)),
	} {
		f.Add([]byte(seed), true)
	}
	in := newIngester(f, sink{check: checkRecord}, Options{})
	f.Fuzz(func(t *testing.T, body []byte, trusted bool) {
		sent := bytes.Clone(body)
		result, err := in.Native(t.Context(), body, Sender{Backend: trusted})
		if err != nil && !errors.Is(err, ErrEmptyBody) && !errors.Is(err, ErrTooManyEvents) {
			t.Fatal(err)
		}
		if !bytes.Equal(body, sent) || !json.Valid(result.AppendJSON(nil)) {
			t.Fatalf("the body changed, or the reply is no JSON: %+v", result)
		}
	})
}

func FuzzQuery(f *testing.F) {
	f.Add(`type=a&props={"a": 1}&a=1&a=%ff&url=https://a/?utm_term=%25ff&time=1`)
	in := newIngester(f, sink{check: checkRecord}, Options{})
	f.Fuzz(func(t *testing.T, text string) {
		query, _ := url.ParseQuery(text)
		if result, err := in.Query(t.Context(), query, browser); err != nil || result.Accepted+len(result.Rejected) != 1 {
			t.Fatalf("%+v, %v", result, err)
		}
	})
}

func TestRecordsCarryTheTimeAsSent(t *testing.T) {
	var got []logstore.Record
	in := newIngester(t, sink{check: func(r logstore.Record) error { got = append(got, r); return nil }}, Options{})
	if _, err := in.Native(t.Context(), []byte(`{"type":"a","id":"1","time":5,"sent_at":6}{"type":"a"}`), browser); err != nil {
		t.Fatal(err)
	}
	equal(t, "claimed", fmt.Sprint(got[0].ClaimedMs, got[1].ClaimedMs), "5000 0")
	equal(t, "key without an id", got[1].DupKey, logstore.DupKey{})
}

// BenchmarkNative is everything but the log, for each event of a shop's traffic.
func BenchmarkNative(b *testing.B) {
	for _, size := range []int{1, 100} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			in, generator := newIngester(b, sink{}, Options{}), traffic.New(traffic.Options{})
			generator.Lines(50_000) // until visits overlap
			bodies := make([][]byte, 2000/size)
			for i := range bodies {
				bodies[i] = generator.Lines(size)
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if result, err := in.Native(b.Context(), bodies[i%len(bodies)], backend); result.Accepted != size {
					b.Fatal(result, err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*size), "ns/event")
		})
	}
}
