package api

import (
	"context"
	"net/http"
	"time"

	"footfall/api/tokens"
)

// waiting returns a context for a wait, which ends once the client has left, the
// token is revoked or the server drains. Call done after the wait.
func (a *API) waiting(w http.ResponseWriter, r *http.Request, token *tokens.Token, wait time.Duration) (ctx context.Context, done func()) {
	a.allowWriting(w, wait)
	ctx, cancel := context.WithCancel(r.Context())
	stopRevoke := token.AfterRevoke(cancel)
	stopDrain := context.AfterFunc(a.serving, cancel)
	a.metrics.waiting.Inc()
	return ctx, func() {
		a.metrics.waiting.Dec()
		stopDrain()
		stopRevoke()
		cancel()
	}
}

// allowWriting gives the client Limits.WriteTimeout to take a reply that starts after delay.
func (a *API) allowWriting(w http.ResponseWriter, delay time.Duration) {
	// This fails only without a connection, where there is nothing to time out.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(delay + a.Limits.WriteTimeout))
}

// longPoll calls try now and after each commit to the topics, until it has
// replied or the wait is over. Meanwhile it holds no buffer and uses no CPU.
func (a *API) longPoll(w http.ResponseWriter, r *http.Request, token *tokens.Token, wait time.Duration, topics []string, try func() (replied bool, err error)) (bool, error) {
	if wait == 0 {
		return try()
	}
	signal, unwatch := a.Log.Watch(topics...)
	defer unwatch()
	ctx, done := a.waiting(w, r, token, wait)
	defer done()
	timeout := time.After(wait)
	for over := false; !token.Revoked(); {
		if over {
			return false, nil
		}
		if replied, err := try(); replied || err != nil {
			return replied, err
		}
		select {
		case <-signal:
		case <-timeout:
			over = true
		case <-ctx.Done():
			over = true
		}
	}
	return false, tokens.ErrRevoked
}
