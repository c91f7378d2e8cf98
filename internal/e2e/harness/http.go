package harness

import (
	"bytes"
	"encoding/json"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strings"

	"footfall/event"
)

// Reply is a whole HTTP response.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Do makes a request to the admin listener with the admin token. Any goroutine
// may call it, also while the server is down.
func (s *Server) Do(method, path, body string) (Reply, error) {
	return Request(method, s.AdminURL+path, s.Token, body)
}

// Request makes one request. The token may be empty.
func Request(method, url, token, body string) (Reply, error) {
	req, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := (&http.Client{Timeout: Patience}).Do(req)
	if err != nil {
		return Reply{}, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return Reply{resp.StatusCode, resp.Header, data}, err
}

// Must is Do for a request that has to succeed.
func (s *Server) Must(method, path, body string) Reply {
	s.t.Helper()
	reply, err := s.Do(method, path, body)
	if err != nil || reply.Status >= http.StatusMultipleChoices {
		s.t.Fatalf("%s %s: %v %d %s", method, path, err, reply.Status, reply.Body)
	}
	return reply
}

// Send posts events as a back end would, and requires a 200.
func (s *Server) Send(events ...string) {
	s.t.Helper()
	s.Must(http.MethodPost, "/v1/events", strings.Join(events, "\n"))
}

// Topics lists the activity topics.
func (s *Server) Topics() []string {
	s.t.Helper()
	var list struct{ Topics []struct{ Name string } }
	if err := json.Unmarshal(s.Must(http.MethodGet, "/v1/topics", "").Body, &list); err != nil {
		s.t.Fatal(err)
	}
	var names []string
	for _, topic := range list.Topics {
		if event.IsActivity(topic.Name) {
			names = append(names, topic.Name)
		}
	}
	return names
}

// Lines yields every stored line of the topics, or of every activity topic if
// none is named, in offset order within each partition.
func (s *Server) Lines(topics ...string) iter.Seq[[]byte] {
	s.t.Helper()
	if len(topics) == 0 {
		topics = s.Topics()
	}
	return func(yield func([]byte) bool) {
		for _, topic := range topics {
			for from := "earliest"; ; {
				reply := s.Must(http.MethodGet, "/v1/topics/"+topic+"/events?limit=10000&from="+url.QueryEscape(from), "")
				if reply.Status == http.StatusNoContent {
					break
				}
				for line := range bytes.Lines(reply.Body) {
					if !yield(line) {
						return
					}
				}
				from = reply.Header.Get("Footfall-Cursor")
			}
		}
	}
}

// ReadAll decodes what Lines yields. Numbers are json.Number.
func (s *Server) ReadAll(topics ...string) []map[string]any {
	s.t.Helper()
	var events []map[string]any
	for line := range s.Lines(topics...) {
		var e map[string]any
		decoder := json.NewDecoder(bytes.NewReader(line))
		decoder.UseNumber()
		if err := decoder.Decode(&e); err != nil {
			s.t.Fatalf("%v in %s", err, line)
		}
		events = append(events, e)
	}
	return events
}
