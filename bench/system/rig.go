// Package system installs and starts what is measured: Footfall and its peers.
// Its functions end the scenario on an error (see package must).
package system

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"footfall/bench/load"
	"footfall/bench/must"
	"footfall/bench/proc"
	"footfall/internal/kafkatest"
)

// System is something that takes beacons.
type System struct {
	Name   string
	Target load.Target
	Procs  proc.Group
	// Replay writes every stored event as NDJSON. It is nil if none is stored.
	Replay func(ctx context.Context, to io.Writer)
	// Stored, if set, is the bytes that the events take on disk.
	Stored func() float64
	// Flush, if set, makes the system store what it has acknowledged.
	Flush func(ctx context.Context)
}

// Rig is the machine as one scenario sees it. Close ends all that it started.
type Rig struct {
	Tools                string // where peers are installed
	Work                 string // scratch space
	Footfall, Bridge     string // binaries
	ServeFlags           []string
	ServerCore, LoadCore proc.Core

	cleanups []func()
}

// Defer runs f at Close, latest first.
func (r *Rig) Defer(f func()) { r.cleanups = append(r.cleanups, f) }

// Close stops the processes and removes their files.
func (r *Rig) Close() {
	for _, f := range slices.Backward(r.cleanups) {
		f()
	}
	r.cleanups = nil
}

// TempDir makes a folder that lasts until Close.
func (r *Rig) TempDir() string {
	dir := must.Get(os.MkdirTemp(r.Work, ""))
	r.Defer(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Start runs a program on the server's core.
func (r *Rig) Start(ctx context.Context, argv ...string) *proc.Process {
	p := must.Get(proc.Start(r.ServerCore.Command(ctx, argv...), filepath.Join(r.TempDir(), "output")))
	r.Defer(p.Kill)
	return p
}

// serve is Start for a server. It returns once addr takes connections.
func (r *Rig) serve(ctx context.Context, addr string, argv ...string) proc.Group {
	p := r.Start(ctx, argv...)
	must.Do(p.Await(func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	}))
	return p.Group()
}

func freeAddr(ctx context.Context) (addr, port string) {
	addr = must.Get(kafkatest.FreeAddrs(ctx, 1))[0]
	_, port, _ = net.SplitHostPort(addr)
	return addr, port
}

// Files maps the files under dir whose names match pattern to their sizes.
func Files(dir, pattern string) map[string]int64 {
	sizes := map[string]int64{}
	must.Do(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && must.Get(filepath.Match(pattern, entry.Name())) {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				sizes[path] = info.Size()
			}
		}
		if os.IsNotExist(err) {
			return nil // a running server removed it
		}
		return err
	}))
	return sizes
}

// Bytes is the total size of Files.
func Bytes(dir, pattern string) (total float64) {
	for _, size := range Files(dir, pattern) {
		total += float64(size)
	}
	return total
}

// Client makes the calls that are not the load: reads and administration.
type Client struct {
	URL, Token string

	http *http.Client
}

// NewClient returns a client of the server at addr. It uses no proxy.
func NewClient(addr, token string) *Client {
	transport := &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}
	return &Client{URL: "http://" + addr, Token: token, http: &http.Client{Transport: transport}}
}

// Reply is what is left of a response once its body is consumed.
type Reply struct {
	Header http.Header
	Bytes  int64
}

// Sink consumes the body of a response.
type Sink func(header http.Header, body io.Reader) (int64, error)

// Call makes a request that must succeed. Headers come as name and value.
func (c *Client) Call(ctx context.Context, method, path string, body io.Reader, sink Sink, headers ...string) Reply {
	request := must.Get(http.NewRequestWithContext(ctx, method, c.URL+path, body))
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := c.http.Do(request)
	must.Do(err)
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 1000))
		must.Do(fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text))
	}
	return Reply{response.Header, must.Get(sink(response.Header, response.Body))}
}

// Get is Call without a body.
func (c *Client) Get(ctx context.Context, path string, sink Sink, headers ...string) Reply {
	return c.Call(ctx, http.MethodGet, path, nil, sink, headers...)
}

// Post is Call for a reply whose body does not matter.
func (c *Client) Post(ctx context.Context, path string, body io.Reader) {
	c.Call(ctx, http.MethodPost, path, body, Into(io.Discard))
}

// Into copies bodies to w through one large buffer, so it serves one goroutine.
func Into(w io.Writer) Sink {
	buffer := make([]byte, 256<<10)
	return func(_ http.Header, body io.Reader) (int64, error) {
		// The wrappers hide ReadFrom and WriteTo, which bring small buffers.
		return io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{body}, buffer)
	}
}
