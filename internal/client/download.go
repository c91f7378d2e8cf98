package client

import (
	"context"
	"io"
	"net/http"
)

// Backup copies a tar archive of the server's log to w, however long that takes.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	return c.download(ctx, request{path: path("backup"), unbounded: true}, w)
}

// Metrics copies the server's metrics to w, in Prometheus's text format.
func (c *Client) Metrics(ctx context.Context, w io.Writer) error {
	return c.download(ctx, request{path: path("metrics"), atRoot: true}, w)
}

func (c *Client) download(ctx context.Context, r request, w io.Writer) error {
	r.method = http.MethodGet
	return c.do(ctx, r, func(resp *http.Response) error {
		_, err := io.Copy(w, resp.Body)
		return err
	})
}
