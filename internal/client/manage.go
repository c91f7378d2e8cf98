package client

import (
	"context"
	"net/http"

	"footfall/api/tokens"
	"footfall/api/wire"
	"footfall/logstore"
)

// CreateTopic creates a topic. Zero settings follow the server's defaults.
func (c *Client) CreateTopic(ctx context.Context, name string, config wire.TopicConfig) (logstore.Topic, error) {
	return c.topicCall(ctx, request{method: http.MethodPost, path: path("topics")}, wire.NewTopic{Name: name, TopicConfig: config})
}

// ConfigureTopic changes some of a topic's settings, and keeps the rest.
func (c *Client) ConfigureTopic(ctx context.Context, name string, patch wire.TopicPatch) (logstore.Topic, error) {
	return c.topicCall(ctx, request{method: http.MethodPatch, path: path("topics", name)}, patch)
}

func (c *Client) topicCall(ctx context.Context, r request, in any) (logstore.Topic, error) {
	var topic wire.Topic
	err := c.call(ctx, r, in, &topic)
	return topic.Topic(), err
}

// DeleteTopic removes a topic and its events.
func (c *Client) DeleteTopic(ctx context.Context, name string) error {
	return c.call(ctx, request{method: http.MethodDelete, path: path("topics", name)}, nil, nil)
}

// Tokens lists the tokens, without their secrets.
func (c *Client) Tokens(ctx context.Context) ([]tokens.Info, error) {
	var list wire.TokenList
	err := c.call(ctx, request{method: http.MethodGet, path: path("tokens")}, nil, &list)
	return list.Tokens, err
}

// CreateToken makes a token. Its secret cannot be had again.
func (c *Client) CreateToken(ctx context.Context, spec tokens.Spec) (created tokens.Created, err error) {
	err = c.call(ctx, request{method: http.MethodPost, path: path("tokens")}, spec, &created)
	return created, err
}

// RevokeToken ends a token, with its open streams and waits.
func (c *Client) RevokeToken(ctx context.Context, name string) error {
	return c.call(ctx, request{method: http.MethodDelete, path: path("tokens", name)}, nil, nil)
}
