package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"footfall/api/wire"
	"footfall/consumer"
)

// Groups describes every group, by name. A brief list has only the partitions that are stuck.
func (c *Client) Groups(ctx context.Context, brief bool) ([]consumer.GroupInfo, error) {
	var list wire.GroupList
	query := url.Values{"brief": {strconv.FormatBool(brief)}}
	err := c.call(ctx, request{method: http.MethodGet, path: path("groups"), query: query}, nil, &list)
	return list.Groups, err
}

// Group describes one group.
func (c *Client) Group(ctx context.Context, name string) (info consumer.GroupInfo, err error) {
	err = c.call(ctx, request{method: http.MethodGet, path: path("groups", name)}, nil, &info)
	return info, err
}

// SeekGroup moves a group.
func (c *Client) SeekGroup(ctx context.Context, seek consumer.SeekRequest) error {
	query := url.Values{"topics": {strings.Join(seek.Topics, ",")}}
	switch {
	case seek.Offset != nil:
		query.Set("offset", strconv.FormatInt(*seek.Offset, 10))
	case seek.To.Latest:
		query.Set("to", "latest")
	case seek.To.Time.IsZero():
		query.Set("to", "earliest")
	default:
		query.Set("to", seek.To.Time.UTC().Format(time.RFC3339Nano))
	}
	if seek.Partition != nil {
		query.Set("partition", strconv.Itoa(*seek.Partition))
	}
	return c.call(ctx, request{method: http.MethodPost, path: path("groups", seek.Group, "seek"), query: query}, nil, nil)
}

// DeleteGroup forgets a group.
func (c *Client) DeleteGroup(ctx context.Context, name string) error {
	return c.call(ctx, request{method: http.MethodDelete, path: path("groups", name)}, nil, nil)
}
