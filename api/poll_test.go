package api_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"footfall/api"
	"footfall/api/wire"
	"footfall/internal/e2e/harness"
	"footfall/logstore"
)

// gapLog reads every partition as offsets without events, as after a repair.
type gapLog struct {
	logstore.Log
	read chan struct{}
}

func (l gapLog) Read(ctx context.Context, span logstore.Span, buf []byte) (logstore.Chunk, error) {
	chunk, err := l.Log.Read(ctx, span, buf)
	l.read <- struct{}{}
	return logstore.Chunk{Next: chunk.Next}, err
}

func TestAPollThatReadNothingWaitsWithoutABuffer(t *testing.T) {
	read := make(chan struct{}, 8)
	f := start(t, func(o *api.Options) { o.Log = gapLog{o.Log, read} })
	f.send("a", 0, 1)
	waiting := f.later("POST /v1/groups/g/poll?wait=5m")
	<-read
	harness.Eventually(t, "the buffer is given back", func() bool { return f.api.BorrowedBuffers() == 0 })
	f.api.Drain()
	(<-waiting).is(http.StatusNoContent)
}

func TestAGroupOutOfSightLooksLikeNone(t *testing.T) {
	f := start(t)
	confined := f.token("c", `"scopes":["read"],"topics":["b"]`)
	absent := f.call("GET /v1/groups/g", "", confined).is(http.StatusNotFound)
	f.call("POST /v1/groups/g/poll?topics=a", "").is(http.StatusNoContent)
	hidden := f.call("GET /v1/groups/g", "", confined)
	if string(hidden.body) != string(absent.body) || strings.Count(string(absent.body), "first poll") != 1 {
		t.Errorf("got %s and %s", absent.body, hidden.body)
	}
}

func TestAMistakenParameterNamesItsRemedy(t *testing.T) {
	f := start(t)
	for route, want := range map[string]string{
		"GET /v1/topics/Product%20Viewed/events": "in the topic product_viewed",
		"POST /v1/groups/g/poll?topics=PageView": "in the topic pageview",
		"GET /v1/topics/a/events?limit=0":        "from 1 up",
	} {
		if got := decode[wire.Problem](f.call(route, "").is(http.StatusBadRequest)).Detail; !strings.HasSuffix(got, want) {
			t.Errorf("%s: %s", route, got)
		}
	}
}

func TestParametersInABodyAreRefusedNotIgnored(t *testing.T) {
	f := start(t)
	for _, body := range []string{"topics=a", `{"topics":["a"]}`} {
		f.call("POST /v1/groups/g/poll", body).fails(http.StatusBadRequest, "invalid")
	}
	f.call("GET /v1/groups/g", "").is(http.StatusNotFound)
	f.call("POST /v1/groups/g/poll", "{}\n").is(http.StatusNoContent)
}

func TestABriefListOfGroupsKeepsTheLagAndWhatIsStuck(t *testing.T) {
	f := start(t)
	f.call("POST /v1/topics", `{"name":"a","partitions":1}`).is(http.StatusCreated)
	f.send("a", 0, 2)
	receipt := f.call("POST /v1/groups/g/poll", "").is(http.StatusOK).header.Get(wire.HeaderReceipt)
	f.call("POST /v1/groups/g/ack?receipt="+receipt, "").is(http.StatusNoContent)
	f.call("DELETE /v1/topics/a", "").is(http.StatusNoContent)
	f.call("POST /v1/topics", `{"name":"a","partitions":1}`).is(http.StatusCreated)
	f.send("b", 0, 5)
	group := decode[wire.GroupList](f.call("GET /v1/groups?brief=true", "").is(http.StatusOK)).Groups[0]
	if group.LagEvents != 5 || len(group.Partitions) != 1 || group.Partitions[0].Topic != "a" {
		t.Errorf("got %+v", group)
	}
}
