package ingest

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"footfall/event"
	"footfall/logstore"
)

func TestTypesPastTheLimitGoToOther(t *testing.T) {
	f := setUp(t, Options{})
	var body strings.Builder
	for i := range event.MaxTopics + 2 {
		fmt.Fprintf(&body, `{"type":"t%d"}`, i)
	}
	f.send(body.String(), browser)
	f.send(`{"type":"late"}{"type":"t0"}`, browser)
	f.send(`{}`, browser)
	equal(t, "topics", len(f.topicNames()), event.MaxTopics+2)
	equal(t, "t0", len(read(f, event.Events, "t0")), 2)
	other := read(f, event.Events, event.OtherTopic)
	equal(t, "_other", fmt.Sprintf("%d %s %s", len(other), other[0].Type, other[2].Type), "3 t500 late")

	if err := f.log.DeleteTopic(t.Context(), "t1"); err != nil {
		t.Fatal(err)
	}
	f.clock = noon.Add(fullFor)
	f.send(`{"type":"late"}`, browser)
	equal(t, "with room again", len(read(f, event.Events, "late")), 1)
}

func TestADeletedTopicIsCreatedAgain(t *testing.T) {
	f := setUp(t, Options{})
	f.send(`{"type":"a"}{"type":"b"}`, browser)
	if err := f.log.DeleteTopic(t.Context(), "b"); err != nil {
		t.Fatal(err)
	}
	f.send(`{"type":"a"}{"type":"b"}`, browser)
	equal(t, "events", fmt.Sprint(len(read(f, event.Events, "a")), len(read(f, event.Events, "b"))), "2 1")
}

// outrun is a log on which someone else creates the first of several topics first.
type outrun struct{ logstore.Log }

func (l outrun) CreateTopics(ctx context.Context, config logstore.TopicConfig, names ...string) error {
	_ = l.Log.CreateTopics(ctx, config, names[0])
	return l.Log.CreateTopics(ctx, config, names...)
}

func TestAnotherCreatorDoesNoHarm(t *testing.T) {
	f := setUpOn(t, outrun{setUp(t, Options{}).log}, Options{})
	equal(t, "accepted", f.send(`{"type":"a"}{"type":"b"}{}`, browser).Accepted, 2)
	equal(t, "topics", fmt.Sprint(f.topicNames()), "[_rejected a b]")
}

func TestConcurrentRequestsKeepTheirOwnEvents(t *testing.T) {
	f := setUp(t, Options{})
	const senders, types = 8, 10
	var group sync.WaitGroup
	for sender := range senders {
		group.Go(func() {
			for i := range types {
				body := fmt.Appendf(nil, `{"type":"T %d","id":"%d","title":"\t%[1]d-%[2]d"}`, i, sender)
				if _, err := f.Native(t.Context(), body, browser); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	for i := range types {
		events := read(f, event.Events, fmt.Sprint("t_", i))
		equal(t, "events", len(events), senders)
		for _, e := range events {
			equal(t, "title", e.Title, fmt.Sprintf("\t%d-%s", i, e.ID))
		}
	}
}
