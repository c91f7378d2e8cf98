package api

import (
	"context"
	"errors"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"footfall/api/tokens"
	"footfall/ingest"
)

// HeaderForwarded marks a call that another gateway has passed on. Such a call
// is answered or refused, and never passed on again.
const HeaderForwarded = "Footfall-Forwarded"

// Fleet is the gateways that share a log. One of them leads: it alone serves
// groups and runs exports.
type Fleet interface {
	// Leader finds the leader. Its error is a logstore.ErrUnavailable.
	Leader(ctx context.Context) (Leader, error)
	// Reachable returns nil while the shared log answers, else the reason.
	Reachable(ctx context.Context) error
	// RoundTripper reaches the admin listeners of other gateways.
	http.RoundTripper
}

// Leader is a fleet's leader, as one gateway knows it.
type Leader struct {
	Self bool
	URL  *url.URL // of its admin listener
	// Term ends once another gateway is known to lead, or none.
	Term context.Context
}

// Tokens is the store that requests are checked against.
func (a *API) Tokens() *tokens.Store { return a.tokens }

// Join makes both listeners answer as those of every other gateway in the
// fleet do. Call it before Public, Admin or their servers.
func (a *API) Join(fleet Fleet) {
	public, admin := a.public, a.admin
	m := member{a, fleet, admin}
	toLeader := a.need(tokens.Read, m.toLeader) // the least that any of these calls needs
	a.public = m.withCurrentTokens(true, func(w http.ResponseWriter, r *http.Request) error {
		public.ServeHTTP(w, r)
		return nil
	})
	a.admin = m.withCurrentTokens(false, func(w http.ResponseWriter, r *http.Request) error {
		if path := r.URL.Path; path == "/v1/groups" || strings.HasPrefix(path, "/v1/groups/") || path == "/v1/exports" ||
			first(r.Header, HeaderForwarded) != "" {
			return toLeader(w, r)
		}
		admin.ServeHTTP(w, r)
		return nil
	})
}

type member struct {
	*API
	fleet Fleet
	local http.Handler // the admin routes
}

func (m member) withCurrentTokens(public bool, next handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := m.refreshTokens(r, public || r.URL.Path == "/v1/events" || r.URL.Path == "/v1/pixel.gif")
		if err == nil {
			err = next(w, r)
		}
		if err != nil {
			m.writeProblem(w, r, err)
		}
	})
}

// refreshTokens lets a request see every creation and revocation that returned
// before it. A beacon with a known token is the exception, since it must not
// wait for the shared log: a revocation reaches it by notice, moments later.
func (m member) refreshTokens(r *http.Request, beacon bool) error {
	_, secret, _ := strings.Cut(first(r.Header, "Authorization"), " ")
	if secret == "" {
		return nil
	}
	secret = strings.TrimSpace(secret)
	token := m.tokens.Lookup(secret)
	switch {
	case token == nil && !strings.HasPrefix(secret, ingest.TokenPrefix):
		return nil // no gateway makes such a token
	case token == nil:
	case beacon, token.Name == "" && !strings.HasPrefix(r.URL.Path, "/v1/tokens"):
		return nil
	}
	unreachable := m.fleet.Reachable(r.Context())
	if unreachable == nil {
		return m.tokens.Refresh(r.Context())
	} else if token == nil { // a 401 would have the sender drop its events
		return refuse(http.StatusServiceUnavailable, "unavailable",
			"this gateway does not know the token, and cannot ask Kafka now; try again after Retry-After")
	}
	return nil
}

// toLeader passes a call on with its own token, which the leader checks again.
func (m member) toLeader(w http.ResponseWriter, r *http.Request, token *tokens.Token) error {
	leader, err := m.fleet.Leader(r.Context())
	switch {
	case err != nil:
		return err
	case leader.Self:
		m.local.ServeHTTP(w, r)
		return nil
	case first(r.Header, HeaderForwarded) != "":
		return noLeader("the call was passed to a gateway that does not lead, as happens during a takeover; if this lasts, "+
			"the leader's --advertise (%s) reaches another gateway or a load balancer", leader.URL)
	}
	ctx, done := m.waiting(w, r, token, maxWait)
	defer done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(leader.Term, cancel)() // a frozen leader would hold the call for ever

	proxy := httputil.ReverseProxy{
		Transport: m.fleet,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(leader.URL)
			p.Out.URL.RawQuery = p.In.URL.RawQuery // also a malformed one, for the leader to refuse
			p.Out.Header.Set(HeaderForwarded, "1")
		},
		ModifyResponse: func(reply *http.Response) error {
			if reply.StatusCode == http.StatusUnauthorized && token.Name == "" {
				return errOtherAdminToken
			}
			clear(w.Header()) // the leader has set the same
			m.allowWriting(w, 0)
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, failure error) { err = failure },
	}
	proxy.ServeHTTP(w, r.WithContext(ctx))
	switch {
	case err == nil:
		return nil
	case token.Revoked():
		return tokens.ErrRevoked
	case errors.Is(err, errOtherAdminToken):
		return noLeader("the leader at %s does not take this gateway's admin token; give every gateway the same --admin-token", leader.URL)
	case ctx.Err() != nil:
		return noLeader("the leader has changed, or this gateway is shutting down; repeat the call after Retry-After")
	}
	return noLeader("the leader at %s does not answer (%v); another takes over within seconds if it is down. "+
		"If this lasts, set its --advertise and --admin-listen to an address that other gateways reach", leader.URL, err)
}

var errOtherAdminToken = errors.New("the leader has another admin token")

func noLeader(format string, args ...any) error {
	return refuse(http.StatusServiceUnavailable, "unavailable", format, args...)
}
