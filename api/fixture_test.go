package api_test

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/go-chi/chi/v5"

	"footfall/api"
	"footfall/api/wire"
	"footfall/consumer"
	"footfall/enrich"
	"footfall/ingest"
	"footfall/internal/e2e/harness"
	"footfall/logstore"
	"footfall/logstore/disk"
	"footfall/logstore/disk/disktest"
)

const adminToken = "ffk_admin"

var loadSpec = sync.OnceValues(func() (*openapi3.T, error) { return openapi3.NewLoader().LoadFromFile("../openapi.yaml") })

// fixture is both listeners over a real log. Every reply that it gets is held to openapi.yaml.
type fixture struct {
	t             testing.TB
	api           *api.API
	log           *disk.Log
	public, admin string
	adminServer   *http.Server
	client        *http.Client
}

func start(t testing.TB, changes ...func(*api.Options)) *fixture {
	t.Helper()
	return startOn(t, disktest.Open(t, disk.Options{}), changes...)
}

func startOn(t testing.TB, log *disk.Log, changes ...func(*api.Options)) *fixture {
	t.Helper()
	f := &fixture{t: t, log: log, client: &http.Client{Transport: &http.Transport{DisableCompression: true}, Timeout: time.Minute}}
	spec, err := os.ReadFile("../openapi.yaml")
	check(t, err)
	options := api.Options{Log: log, AdminToken: adminToken, OpenAPI: spec, Logger: slog.New(slog.DiscardHandler)}
	for _, change := range changes {
		change(&options)
	}
	enricher, err := enrich.New(enrich.Options{})
	check(t, err)
	options.Proxies.Trusted = enrich.DefaultTrustedProxies()
	options.Ingest, err = ingest.New(options.Log, enricher, ingest.Options{})
	check(t, err)
	options.Groups, err = consumer.OpenGroups(t.Context(), options.Log)
	check(t, err)
	f.api, err = api.New(t.Context(), options)
	check(t, err)
	f.adminServer = f.api.AdminServer()
	f.public, f.admin = serve(t, f.api.PublicServer(), 1000, api.BeaconListener), serve(t, f.adminServer, 1000)
	t.Cleanup(f.client.CloseIdleConnections)
	return f
}

func serve(t testing.TB, server *http.Server, maxConnections int, wrappers ...func(net.Listener) net.Listener) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	listener = api.LimitListener(server, listener, maxConnections)
	for _, wrap := range wrappers {
		listener = wrap(listener)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return "http://" + listener.Addr().String()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type reply struct {
	t      testing.TB
	status int
	header http.Header
	body   []byte
}

// call makes a request such as "GET /v1/topics" to the admin listener with the
// admin token. Headers are written "Name: value".
func (f *fixture) call(route, body string, headers ...string) reply {
	f.t.Helper()
	return f.request(f.admin, route, body, append([]string{bearer(adminToken)}, headers...)...)
}

func (f *fixture) beacon(body string, headers ...string) reply {
	f.t.Helper()
	return f.request(f.public, "POST /v1/events", body, headers...)
}

func bearer(token string) string { return "Authorization: Bearer " + token }

func (f *fixture) open(base, route, body string, headers ...string) (*http.Response, error) {
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequestWithContext(f.t.Context(), method, base+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	return f.client.Do(req)
}

// request may be called from any goroutine.
func (f *fixture) request(base, route, body string, headers ...string) reply {
	f.t.Helper()
	resp, err := f.open(base, route, body, headers...)
	if err != nil {
		f.t.Errorf("%s: %v", route, err)
		return reply{t: f.t}
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	r := reply{f.t, resp.StatusCode, resp.Header, data}
	if err = cmp.Or(err, f.conforms(base, resp.Request, r)); err != nil {
		f.t.Errorf("%s: %d %.300q: %v", route, r.status, data, err)
	}
	return r
}

func (f *fixture) conforms(base string, req *http.Request, r reply) error {
	handler := f.api.Admin()
	if base == f.public {
		handler = f.api.Public()
	}
	pattern := handler.(*chi.Mux).Find(chi.NewRouteContext(), req.Method, req.URL.EscapedPath())
	if pattern == "" {
		return nil
	}
	spec, err := loadSpec()
	if err != nil {
		return err
	}
	item := spec.Paths.Value(pattern)
	return openapi3filter.ValidateResponse(req.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{
			Request: req,
			Route:   &routers.Route{Spec: spec, Path: pattern, PathItem: item, Method: req.Method, Operation: item.GetOperation(req.Method)},
		},
		Status: r.status, Header: r.header, Body: io.NopCloser(bytes.NewReader(r.body)),
		Options: &openapi3filter.Options{IncludeResponseStatus: true},
	})
}

// later makes a call in the background and returns once it waits on the server.
func (f *fixture) later(route string, headers ...string) <-chan reply {
	f.t.Helper()
	want := f.metric("footfall_http_waiting_readers") + 1
	replies := make(chan reply, 1)
	go func() { replies <- f.call(route, "", headers...) }()
	f.awaitMetric("footfall_http_waiting_readers", want)
	return replies
}

func (f *fixture) metric(name string) (sum float64) {
	families, err := f.api.Metrics.Gather()
	check(f.t, err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if family.GetName() == name {
				sum += m.GetGauge().GetValue() + m.GetCounter().GetValue()
			}
		}
	}
	return sum
}

func (f *fixture) awaitMetric(name string, want float64) {
	f.t.Helper()
	harness.Eventually(f.t, fmt.Sprint(name, " is ", want), func() bool { return f.metric(name) == want })
}

func (r reply) is(status int) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("got %d %.400s, want %d", r.status, r.body, status)
	}
	return r
}

func (r reply) fails(status int, code string) *wire.Gap {
	r.t.Helper()
	p := decode[wire.Problem](r.is(status))
	if p.Code != code || p.Status != status || p.Detail == "" || r.header.Get("Content-Type") != wire.TypeProblem {
		r.t.Fatalf("got %s as %s, want the problem %s", r.body, r.header.Get("Content-Type"), code)
	}
	return p.Gap
}

func decode[T any](r reply) (value T) {
	r.t.Helper()
	check(r.t, json.Unmarshal(r.body, &value))
	return value
}

// stored is what tests look at in an event.
type stored struct {
	Topic, ID, Site, Time string
	Partition             int
	Offset                int64
	UserAgent             string `json:"user_agent"`
}

func parse(t testing.TB, lines []byte) (events []stored) {
	t.Helper()
	for line := range bytes.Lines(lines) {
		var e stored
		check(t, json.Unmarshal(line, &e))
		events = append(events, e)
	}
	return events
}

func (r reply) events() []stored {
	r.t.Helper()
	return parse(r.t, r.is(http.StatusOK).body)
}

// send stores the events with ids from first up to end. Each has a title that does not compress.
func (f *fixture) send(topic string, first, end int) {
	f.t.Helper()
	var body strings.Builder
	for i := first; i < end; i++ {
		fmt.Fprintf(&body, `{"type":%q,"id":"%d","title":%q}`+"\n", topic, i, rand.Text()+rand.Text())
	}
	f.call("POST /v1/events", body.String()).is(http.StatusOK)
}

// fill creates a topic with three sealed batches of n events, and one more in the open batch.
func (f *fixture) fill(topic string, codec logstore.Codec, partitions, n int) (total int) {
	f.t.Helper()
	f.call("POST /v1/topics", fmt.Sprintf(`{"name":%q,"compression":%q,"partitions":%d}`, topic, codec, partitions)).is(http.StatusCreated)
	for batch := range 3 {
		f.send(topic, batch*n, (batch+1)*n)
		check(f.t, f.log.Checkpoint(f.t.Context()))
	}
	f.send(topic, 3*n, 3*n+1)
	return 3*n + 1
}

// wantIDs requires each id from first up to end once, in offset order within a partition.
func wantIDs(t testing.TB, events []stored, first, end int) {
	t.Helper()
	missing, last := map[string]bool{}, map[int]int64{}
	for i := first; i < end; i++ {
		missing[fmt.Sprint(i)] = true
	}
	for _, e := range events {
		if before, ok := last[e.Partition]; !missing[e.ID] || ok && e.Offset <= before {
			t.Fatalf("%+v is doubled, unwanted or out of order", e)
		}
		delete(missing, e.ID)
		last[e.Partition] = e.Offset
	}
	if len(missing) > 0 {
		t.Fatalf("%d events are missing, such as %s", len(missing), slices.Sorted(maps.Keys(missing))[0])
	}
}

func (f *fixture) token(name, spec string) string {
	f.t.Helper()
	return bearer(decode[struct{ Token string }](f.call("POST /v1/tokens", fmt.Sprintf(`{"name":%q,%s}`, name, spec)).is(http.StatusCreated)).Token)
}
