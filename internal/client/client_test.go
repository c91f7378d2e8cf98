package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"footfall/api"
	"footfall/api/tokens"
	"footfall/api/wire"
	"footfall/consumer"
	"footfall/enrich"
	"footfall/ingest"
	"footfall/internal/client"
	"footfall/logstore"
	"footfall/logstore/disk"
	"footfall/logstore/disk/disktest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type server struct {
	*client.Client
	log    *disk.Log
	groups *consumer.Groups
	url    string
}

func start(t *testing.T) server {
	log := disktest.Open(t, disk.Options{})
	groups := must(consumer.OpenGroups(t.Context(), log))
	handlers := must(api.New(t.Context(), api.Options{
		Log: log, Groups: groups, AdminToken: "root",
		Ingest: must(ingest.New(log, must(enrich.New(enrich.Options{})), ingest.Options{})),
	}))
	s := httptest.NewServer(handlers.Admin())
	t.Cleanup(s.Close)
	return server{must(client.New(strings.TrimPrefix(s.URL, "http://")+"/", "root\n")), log, groups, s.URL}
}

func (s server) send(t *testing.T, topic string, n int) {
	t.Helper()
	if result := must(s.Send(t.Context(), []byte(strings.Repeat(fmt.Sprintf("{\"type\":%q}\n", topic), n)), true)); result.Accepted != n {
		t.Fatalf("got %+v", result)
	}
}

func readAll(t *testing.T, reader logstore.Reader, span logstore.Span) (all logstore.Chunk) {
	for {
		chunk := must(reader.Read(t.Context(), span, nil))
		if all.Next = chunk.Next; chunk.Count == 0 {
			return all
		}
		all.Lines, all.Count, span.From = append(all.Lines, chunk.Lines...), all.Count+chunk.Count, chunk.Next
	}
}

func TestReadsMatchTheLogs(t *testing.T) {
	s, ctx := start(t), t.Context()
	must(s.CreateTopic(ctx, "a", wire.TopicConfig{Partitions: 1, Retention: logstore.Forever, SegmentBytes: 12345678}))
	for _, codec := range logstore.Codecs() {
		must(s.ConfigureTopic(ctx, "a", wire.TopicPatch{Compression: &codec}))
		for range 2 {
			s.send(t, "a", 10)
			if err := s.log.Checkpoint(ctx); err != nil {
				t.Fatal(err)
			}
		}
	}
	s.send(t, "a", 10)
	same := func(what string, remote, local any) {
		t.Helper()
		if !reflect.DeepEqual(remote, local) {
			t.Errorf("%s: got %.600v, want %.600v", what, remote, local)
		}
	}
	same("ID", s.ID(), s.log.ID())
	same("Topics", must(s.Topics(ctx)), must(s.log.Topics(ctx)))
	for _, at := range []time.Time{{}, time.Now().Add(-time.Hour), time.Now().Add(time.Hour)} {
		same("Seek", must(s.Seek(ctx, "a", 0, at)), must(s.log.Seek(ctx, "a", 0, at)))
	}
	for _, span := range []logstore.Span{{}, {Limit: 7}, {From: logstore.Position{Offset: 15}, Until: 67}} {
		span.Topic = "a"
		same("Read", readAll(t, s, span), readAll(t, s.log, span))
	}
}

func TestFollowRunsRemotely(t *testing.T) {
	s := start(t)
	s.send(t, "a", 5)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	count, done := 0, errors.New("done")
	err := consumer.Follow(ctx, s, consumer.Options{
		TickEvery: time.Hour,
		OnCaughtUp: func(context.Context, consumer.Progress) error {
			s.send(t, fmt.Sprint("new", count), 5)
			return nil
		},
	}, func(_ context.Context, batch consumer.Batch) error {
		if count += batch.Count; count >= 30 {
			return done
		}
		return nil
	})
	if !errors.Is(err, done) {
		t.Fatalf("after %d events: %v", count, err)
	}
}

func second[T any](_ T, err error) error { return err }

func TestErrorsKeepTheirKind(t *testing.T) {
	s, ctx := start(t), t.Context()
	s.send(t, "a", 1)
	closed := httptest.NewServer(nil)
	closed.Close()
	for want, err := range map[error]error{
		logstore.ErrUnknownTopic:     second(s.Read(ctx, logstore.Span{Topic: "b"}, nil)),
		logstore.ErrUnknownPartition: second(s.Read(ctx, logstore.Span{Topic: "a", Partition: 9}, nil)),
		logstore.ErrStalePosition:    second(s.Read(ctx, logstore.Span{Topic: "a", From: logstore.Position{Offset: 9}}, nil)),
		logstore.ErrTopicExists:      second(s.CreateTopic(ctx, "a", wire.TopicConfig{})),
		logstore.ErrInvalid:          s.DeleteTopic(ctx, "b/../a"),
		logstore.ErrUnavailable:      second(must(client.New(closed.URL, "root")).Topics(ctx)),
		consumer.ErrUnknownGroup:     s.DeleteGroup(ctx, "g"),
		tokens.ErrUnknown:            s.RevokeToken(ctx, "t"),
	} {
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	if result := must(s.Send(ctx, []byte("{}"), false)); len(result.Rejected) != 1 {
		t.Errorf("got %+v", result)
	}
}

func TestGapsAndForeignRepliesCrossHTTP(t *testing.T) {
	var reply func(http.ResponseWriter)
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { reply(w) }))
	defer s.Close()
	read := func() error {
		return second(must(client.New(s.URL, "root")).Read(t.Context(), logstore.Span{Topic: "a"}, nil))
	}
	next := logstore.Position{Epoch: 1<<64 - 1, Offset: 9}
	for _, want := range []error{
		&logstore.ExpiredError{Topic: "a", Partition: 1, Offset: 2, Earliest: next},
		&logstore.DamageError{Topic: "a", Partition: 1, First: 2, Next: next, Cause: "a checksum"},
	} {
		reply = func(w http.ResponseWriter) {
			w.WriteHeader(http.StatusGone)
			_ = json.NewEncoder(w).Encode(wire.ProblemFor(want))
		}
		if got := errors.Unwrap(read()); !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v, want %#v", got, want)
		}
	}
	reply = func(w http.ResponseWriter) { http.Error(w, "<html>", http.StatusBadGateway) }
	if err := read(); !errors.Is(err, logstore.ErrUnavailable) {
		t.Errorf("a proxy's 502 is %v", err)
	}
	reply = func(w http.ResponseWriter) {
		maps.Copy(w.Header(), http.Header{wire.HeaderNextOffset: {"2"}, wire.HeaderNextEpoch: {"1"}, wire.HeaderCount: {"2"}})
		fmt.Fprintln(w, "{}")
	}
	if err := read(); err == nil {
		t.Error("a reply with an event too few was taken")
	}
}

func TestGroupsAndTokens(t *testing.T) {
	s, ctx := start(t), t.Context()
	must(s.CreateTopic(ctx, "a", wire.TopicConfig{Partitions: 1}))
	s.send(t, "a", 10)
	must(s.groups.Poll(ctx, consumer.PollRequest{Group: "g"}))
	for want, seek := range map[int64]consumer.SeekRequest{
		0:  {Group: "g", To: consumer.Start{Latest: true}},
		10: {Group: "g", To: consumer.Start{Time: time.Now().Add(-time.Hour)}},
		3:  {Group: "g", Topics: []string{"a"}, Partition: new(0), Offset: new(int64(7))},
	} {
		if err := s.SeekGroup(ctx, seek); err != nil || must(s.Groups(ctx, true))[0].LagEvents != want {
			t.Errorf("after %+v: %v, %+v", seek, err, must(s.Group(ctx, "g")))
		}
	}

	created := must(s.CreateToken(ctx, tokens.Spec{Name: "r", Scopes: []tokens.Scope{tokens.Read}}))
	reader := must(client.New(s.url, created.Secret))
	must(reader.Topics(ctx))
	if err := s.RevokeToken(ctx, must(s.Tokens(ctx))[0].Name); err != nil {
		t.Fatal(err)
	}
	if p, ok := errors.AsType[*client.Problem](second(reader.Topics(ctx))); !ok || p.Code != "invalid_token" {
		t.Errorf("a revoked token gets %v", p)
	}
}
