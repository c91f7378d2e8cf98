package client

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"footfall/api/wire"
	"footfall/logstore"
)

var _ logstore.Reader = (*Client)(nil)

const (
	watchWait  = 30 * time.Second
	watchRetry = time.Second
	// watchPause, for each topic listed, follows a signal. A change costs two whole
	// lists, the watch's and the reader's, and without a pause a trickle of events
	// in hundreds of topics would keep a core busy on either side.
	watchPause = 500 * time.Microsecond
)

// ID implements logstore.Reader. It is the log that Topics last saw. Before any
// such call it asks the server, and is empty if that fails: call Topics first
// to have the error.
func (c *Client) ID() string {
	if c.logID.Load() == nil {
		if _, err := c.Topics(context.Background()); err != nil {
			return ""
		}
	}
	return *c.logID.Load()
}

// Topics implements logstore.Reader.
func (c *Client) Topics(ctx context.Context) ([]logstore.Topic, error) {
	var list wire.TopicList
	if err := c.call(ctx, request{method: http.MethodGet, path: path("topics")}, nil, &list); err != nil {
		return nil, err
	}
	c.logID.Store(&list.Log)
	topics := make([]logstore.Topic, len(list.Topics))
	for i, topic := range list.Topics {
		topics[i] = topic.Topic()
	}
	return topics, nil
}

// Topic implements logstore.Reader.
func (c *Client) Topic(ctx context.Context, name string) (logstore.Topic, error) {
	return c.topicCall(ctx, request{method: http.MethodGet, path: path("topics", name)}, nil)
}

// Seek implements logstore.Reader.
func (c *Client) Seek(ctx context.Context, topic string, partition int, t time.Time) (logstore.Position, error) {
	var at wire.Position
	err := c.call(ctx, request{
		method: http.MethodGet, path: path("topics", topic, "partitions", strconv.Itoa(partition), "position"),
		query: url.Values{"at": {t.UTC().Format(time.RFC3339Nano)}},
	}, nil, &at)
	return logstore.Position(at), err
}

// Read implements logstore.Reader. Stored events travel as they are stored,
// and are decompressed here.
func (c *Client) Read(ctx context.Context, span logstore.Span, buf []byte) (chunk logstore.Chunk, err error) {
	query := url.Values{"offset": {strconv.FormatInt(span.From.Offset, 10)}, "epoch": {strconv.FormatUint(span.From.Epoch, 10)}}
	if span.Until > 0 {
		query.Set("until", strconv.FormatInt(span.Until, 10))
	}
	if span.Limit > 0 {
		query.Set("limit", strconv.Itoa(span.Limit))
	}
	err = c.do(ctx, request{
		method: http.MethodGet, path: path("topics", span.Topic, "partitions", strconv.Itoa(span.Partition), "events"),
		query: query, accept: wire.TypeFrames + ", " + wire.TypeNDJSON,
	}, func(resp *http.Response) error {
		offset, offsetErr := strconv.ParseInt(resp.Header.Get(wire.HeaderNextOffset), 10, 64)
		epoch, epochErr := strconv.ParseUint(resp.Header.Get(wire.HeaderNextEpoch), 10, 64)
		if offsetErr != nil {
			return c.foreign(resp)
		} else if epochErr != nil { // only a topic that does not exist has no epoch
			return fmt.Errorf("%w: %s", logstore.ErrUnknownTopic, span.Topic)
		}
		lines, count, err := c.readLines(ctx, resp, buf)
		if err == nil {
			chunk = logstore.Chunk{Lines: lines, Count: count, Next: logstore.Position{Epoch: epoch, Offset: offset}}
		}
		return err
	})
	return chunk, err
}

// readLines decodes a reply of events over buf, and checks that all have come.
func (c *Client) readLines(ctx context.Context, resp *http.Response, buf []byte) ([]byte, int, error) {
	lines, err := c.coder.ReadAll(cmp.Or(logstore.Codec(resp.Header.Get(wire.HeaderCodec)), logstore.None), buf, resp.Body)
	if err != nil {
		return nil, 0, c.unreachable(ctx, err)
	}
	count := bytes.Count(lines, []byte{'\n'})
	if promised := cmp.Or(resp.Header.Get(wire.HeaderCount), "0"); promised != strconv.Itoa(count) {
		return nil, 0, fmt.Errorf("the reply holds %d events and not the %.20s that it names; check the proxies on the way to the server", count, promised)
	}
	return lines, count, nil
}

// Watch implements logstore.Reader by long-polling the topic list. It also
// signals once it is in place, and after each failure, so that the reader looks
// for itself and meets the error.
func (c *Client) Watch(topics ...string) (<-chan struct{}, func()) {
	ctx, cancel := context.WithCancel(context.Background())
	signal, done := make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(done)
		for version := ""; ctx.Err() == nil; {
			var list struct { // of a wire.TopicList
				Version string
				Topics  []struct{}
			}
			err := c.call(ctx, request{
				method: http.MethodGet, path: path("topics"), wait: watchWait,
				query: url.Values{"topics": {strings.Join(topics, ",")}, "version": {version}},
			}, nil, &list)
			if err == nil && list.Version == "" { // 204: nothing has changed
				continue
			}
			version = list.Version
			// Blocking here holds the polling to the reader's own pace.
			select {
			case signal <- struct{}{}:
			case <-ctx.Done():
			}
			pause := time.Duration(len(list.Topics)) * watchPause
			if err != nil {
				pause = watchRetry
			}
			select {
			case <-time.After(pause):
			case <-ctx.Done():
			}
		}
	}()
	return signal, func() {
		cancel()
		<-done
	}
}
