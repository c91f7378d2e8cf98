// Package client calls the admin API of a Footfall server.
package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"footfall/api/wire"
	"footfall/ingest"
	"footfall/logstore"
	"footfall/logstore/codec"
)

// Problem is an error reply. It unwraps to the error that caused it on the
// server, such as logstore.ErrUnknownTopic or a *logstore.ExpiredError. Every
// failure that is worth a retry, a lost connection included, is a
// logstore.ErrUnavailable.
type Problem = wire.Problem //nolint:errname // RFC 9457's word

const (
	// callTimeout bounds one call beyond its wait, so that a server that has
	// vanished becomes an error.
	callTimeout  = 2 * time.Minute
	maxJSONBytes = 64 << 20
)

// Client is safe for concurrent use.
type Client struct {
	coder  codec.Coder
	server *url.URL
	token  string
	http   *http.Client
	logID  atomic.Pointer[string]
}

// New checks its arguments and makes no request. A server without a scheme is http.
func New(serverURL, token string) (*Client, error) {
	if serverURL = strings.TrimSpace(serverURL); !strings.Contains(serverURL, "://") {
		serverURL = "http://" + serverURL
	}
	server, err := url.Parse(serverURL)
	if err != nil || server.Host == "" || server.Scheme != "http" && server.Scheme != "https" {
		return nil, errors.New("the server is not an http or https URL: give --server the admin listener, such as http://127.0.0.1:8081")
	}
	if token = strings.TrimSpace(token); strings.ContainsFunc(token, unicode.IsControl) {
		return nil, errors.New("the token has a line break or another control character: give --token the token alone")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DisableCompression = true
	transport.MaxIdleConnsPerHost = 16
	return &Client{server: server, token: token, http: &http.Client{
		Transport: transport,
		// The API never redirects, and following one would turn a POST into a GET.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Trust makes the certificates of a PEM file the only ones that may vouch for
// the server. Call it before any request.
func (c *Client) Trust(file string) error {
	pem, err := os.ReadFile(file)
	if err != nil {
		return fmt.Errorf("--ca-file: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return fmt.Errorf("--ca-file: %s holds no PEM certificate: give that of the server, or of the CA that signed it", file)
	}
	c.http.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
	return nil
}

// Close drops idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// request is one call.
type request struct {
	method string
	path   []string // below /v1, unescaped
	query  url.Values
	body   []byte
	accept string
	wait   time.Duration
	// atRoot puts the path beside /v1, and unbounded lifts the timeout.
	atRoot, unbounded bool
}

// do passes a reply that is no error to handle.
func (c *Client) do(ctx context.Context, r request, handle func(*http.Response) error) error {
	target := c.server.JoinPath("v1")
	if r.atRoot {
		target = c.server
	}
	for _, part := range r.path {
		if strings.Trim(part, ".") == "" { // these would lead to another route
			return fmt.Errorf("%w name %q", logstore.ErrInvalid, part)
		}
		target = target.JoinPath(url.PathEscape(part))
	}
	if r.wait > 0 {
		r.query.Set("wait", r.wait.String())
	}
	target.RawQuery = r.query.Encode()
	call, cancel := context.WithTimeout(ctx, r.wait+callTimeout)
	defer cancel()
	if r.unbounded {
		call = ctx
	}
	req, err := http.NewRequestWithContext(call, r.method, target.String(), bytes.NewReader(r.body))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	req.Header.Set("Accept", cmp.Or(r.accept, "*/*"))
	resp, err := c.http.Do(req)
	if err != nil {
		return c.unreachable(ctx, err)
	}
	defer resp.Body.Close()
	// 422 is an ingest.Result in which every event was rejected.
	if resp.StatusCode >= http.StatusMultipleChoices && resp.StatusCode != http.StatusUnprocessableEntity {
		return c.problem(resp)
	}
	return handle(resp)
}

func (c *Client) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	if errors.As(err, new(x509.UnknownAuthorityError)) {
		err = fmt.Errorf("%w; if its CA is your own, name that with --ca-file", err)
	}
	if errors.As(err, new(*tls.CertificateVerificationError)) || errors.Is(err, http.ErrSchemeMismatch) {
		return fmt.Errorf("%s: %w", c.server.Redacted(), err) // no retry will help
	}
	return fmt.Errorf("%w: no reply from %s (%s); check that footfall serve runs and that --server is its admin listener",
		logstore.ErrUnavailable, c.server.Redacted(), err.Error())
}

func (c *Client) problem(resp *http.Response) error {
	p := new(Problem)
	if json.NewDecoder(io.LimitReader(resp.Body, maxJSONBytes)).Decode(p) == nil && p.Code != "" {
		return p
	}
	return c.foreign(resp)
}

// foreign is the error for a reply from something else, such as a proxy.
func (c *Client) foreign(resp *http.Response) error {
	return wire.NewProblem(resp.StatusCode, "not_footfall", fmt.Sprintf(
		"%s answered %s, not in Footfall's words; check that --server is the admin listener, with the right scheme", c.server.Redacted(), resp.Status))
}

// call sends in, unless it is nil, as JSON, and decodes the reply into out. A
// 204 leaves out as it is.
func (c *Client) call(ctx context.Context, r request, in, out any) (err error) {
	if in != nil {
		if r.body, err = json.Marshal(in); err != nil {
			return err
		}
	}
	return c.do(ctx, r, func(resp *http.Response) error {
		data, err := io.ReadAll(io.LimitReader(resp.Body, maxJSONBytes))
		if err != nil {
			return c.unreachable(ctx, err)
		}
		if resp.StatusCode != http.StatusNoContent && json.Unmarshal(data, out) != nil {
			return c.foreign(resp)
		}
		return nil
	})
}

func path(parts ...string) []string { return parts }

// Send posts events, one a line, and returns once they are durable. With
// backfill the server ignores sent_at. Rejected events are no error.
func (c *Client) Send(ctx context.Context, ndjson []byte, backfill bool) (result ingest.Result, err error) {
	r := request{method: http.MethodPost, path: path("events"), body: ndjson}
	if backfill {
		r.query = url.Values{"backfill": {"true"}}
	}
	err = c.call(ctx, r, nil, &result)
	return result, err
}

// Exports decodes the status of the server's exports into a pointer to a slice.
func (c *Client) Exports(ctx context.Context, statuses any) error {
	return c.call(ctx, request{method: http.MethodGet, path: path("exports")}, nil, &struct{ Exports any }{statuses})
}
