package api

import (
	"net/http"
	"strings"

	"footfall/api/tokens"
	"footfall/api/wire"
	"footfall/consumer"
)

// call is a handler that runs once its token has been checked.
type call func(w http.ResponseWriter, r *http.Request, token *tokens.Token) error

// bearer returns the request's token, or nil if it shows none. Another scheme
// counts as none: a browser repeats the Basic login of a staging site.
func (a *API) bearer(r *http.Request, scope tokens.Scope) (*tokens.Token, error) {
	scheme, secret, _ := strings.Cut(first(r.Header, "Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return nil, nil
	}
	token := a.tokens.Lookup(strings.TrimSpace(secret))
	if err := permit(token, scope); err != nil {
		return nil, err
	}
	return token, nil
}

// permit checks what a secret was looked up as.
func permit(token *tokens.Token, scope tokens.Scope) error {
	if token == nil {
		return refuse(http.StatusUnauthorized, "invalid_token",
			"the token is unknown or revoked; use the admin token, or make one with `footfall tokens create`")
	}
	if !token.Has(scope) {
		return refuse(http.StatusForbidden, "missing_scope", "the token %s lacks the scope %s; use one that has it", token.Name, scope)
	}
	return nil
}

// need admits tokens with a scope and, where the route names a topic, sight of it.
func (a *API) need(scope tokens.Scope, next call) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		token, err := a.bearer(r, scope)
		if err != nil {
			return err
		}
		if token == nil {
			return refuse(http.StatusUnauthorized, "missing_token", "this call needs a token; send the header `Authorization: Bearer TOKEN`")
		}
		if topic := r.PathValue("topic"); topic != "" {
			if err := mayRead(token, topic); err != nil {
				return err
			}
		}
		return next(w, r, token)
	}
}

// everyTopic keeps confined tokens from a call that tells of all topics.
func everyTopic(next call) call {
	return func(w http.ResponseWriter, r *http.Request, token *tokens.Token) error {
		if token.Confined() {
			return refuse(http.StatusForbidden, "topic_forbidden", "this call covers every topic, and the token %s only some; use a read token without topics", token.Name)
		}
		return next(w, r, token)
	}
}

// mayRead checks that topics have valid names and are within a token's sight.
func mayRead(token *tokens.Token, topics ...string) error {
	for _, topic := range topics {
		if err := consumer.ValidateTopic(topic); err != nil {
			return err
		}
		if !token.Sees(topic) {
			return refuse(http.StatusForbidden, "topic_forbidden", "the token %s may not read %s; its topics are %s",
				token.Name, topic, strings.Join(token.Topics, ", "))
		}
	}
	return nil
}

func (a *API) listTokens(w http.ResponseWriter, _ *http.Request, _ *tokens.Token) error {
	return writeJSON(w, http.StatusOK, wire.TokenList{Tokens: a.tokens.List()})
}

func (a *API) createToken(w http.ResponseWriter, r *http.Request, _ *tokens.Token) error {
	var spec tokens.Spec
	if err := readJSON(w, r, &spec); err != nil {
		return err
	}
	created, err := a.tokens.Create(r.Context(), spec)
	if err != nil {
		return err
	}
	a.Logger.Info("token created", "name", spec.Name, "scopes", spec.Scopes)
	return writeJSON(w, http.StatusCreated, created)
}

func (a *API) revokeToken(w http.ResponseWriter, r *http.Request, _ *tokens.Token) error {
	if err := a.tokens.Revoke(r.Context(), r.PathValue("name")); err != nil {
		return err
	}
	a.Logger.Info("token revoked", "name", r.PathValue("name"))
	return noContent(w, nil)
}
