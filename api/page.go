package api

import (
	"context"
	"net/http"
	"os"
	"slices"
	"strconv"
	"time"

	"footfall/api/wire"
	"footfall/consumer"
	"footfall/logstore"
)

const (
	// maxReadBuffers bounds the replies that hold decoded events, a few MiB each.
	maxReadBuffers = 32
	// A page takes no further read once it has fullPageBytes.
	fullPageBytes = 1 << 20
	// A page of up to smallPageBytes gives its buffer back before it is written,
	// so slow readers of the tail can never hold them all.
	smallPageBytes = 16 << 10
	// A larger one has stalled while the socket takes under stallBytes in stallTime.
	// Linux wakes a writer only when a third of up to 4 MiB has drained, so a
	// shorter time would catch clients that read steadily.
	stallBytes = 256 << 10
	stallTime  = 5 * time.Second
)

// page is the events of one reply: stored frames, or lines in a borrowed buffer.
type page struct {
	api *API

	// accepts is nil where only lines will do.
	accepts func(logstore.Codec) bool
	raw     bool // the client named wire.TypeFrames
	// A frame ends a reply, so one under minFrameBytes is decoded instead.
	minFrameBytes int64

	count  int
	frames *logstore.Frames
	lines  []byte
	buffer *[]byte // not nil while the page holds one of the maxReadBuffers
	// madeWay is set once its place among those has gone to another page.
	madeWay bool
}

// newPage returns a page in the formats that r accepts. Close it.
func (a *API) newPage(r *http.Request) *page {
	p := &page{api: a, raw: lists(r.Header["Accept"], wire.TypeFrames)}
	if a.frames != nil {
		p.accepts = func(codec logstore.Codec) bool {
			return p.raw || codec == logstore.None || lists(r.Header["Accept-Encoding"], string(codec))
		}
	}
	return p
}

// fetch is a consumer.Fetch.
func (p *page) fetch(ctx context.Context, span logstore.Span) (consumer.Fetched, error) {
	if p.count == 0 && p.accepts != nil {
		frames, err := p.api.frames.ReadFrames(ctx, span, p.accepts, p.raw)
		switch {
		case err != nil:
			return consumer.Fetched{}, err
		case frames == nil:
		case frames.Count > 0 && (p.raw || frames.Size >= p.minFrameBytes):
			p.frames, p.count = frames, frames.Count
			return consumer.Fetched{Count: frames.Count, Next: frames.Next, Full: true}, nil
		default:
			frames.Body.Close()
		}
	}
	if err := p.borrow(ctx); err != nil {
		return consumer.Fetched{}, err
	}
	chunk, err := consumer.AppendRead(ctx, p.api.Log, span, p.lines)
	if err == nil {
		p.lines, p.count = chunk.Lines, p.count+chunk.Count
	}
	if p.count == 0 {
		p.giveBack()
	}
	return consumer.Fetched{Count: chunk.Count, Next: chunk.Next, Full: len(p.lines) >= fullPageBytes}, err
}

// borrow gives the page a buffer for its lines.
func (p *page) borrow(ctx context.Context) error {
	if p.buffer != nil {
		return nil
	}
	if err := p.api.takeReadSlot(ctx); err != nil {
		return err
	}
	p.buffer = p.api.readBuffers.Get().(*[]byte)
	p.lines = (*p.buffer)[:0]
	return nil
}

// takeReadSlot waits if all are in use, or takes that of a stalled reply, which is
// cut off. Without such a need, a client may pause until Limits.WriteTimeout.
func (a *API) takeReadSlot(ctx context.Context) error {
	select {
	case a.reading <- struct{}{}:
		return nil
	default:
	}
	select {
	case a.reading <- struct{}{}:
	case <-a.makeWay:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

func (p *page) giveBack() {
	if p.buffer == nil {
		return
	}
	if cap(p.lines) > cap(*p.buffer) {
		*p.buffer = p.lines
	}
	p.api.readBuffers.Put(p.buffer)
	p.buffer, p.lines = nil, nil
	if !p.madeWay {
		<-p.api.reading
	}
	p.madeWay = false
}

func (p *page) close() {
	p.giveBack()
	if p.frames != nil {
		p.frames.Body.Close()
	}
}

// write sends the page, or 204 if it is empty. The length is always declared:
// sendfile needs it, and by it a client tells a reply that was cut off.
func (p *page) write(w http.ResponseWriter) {
	header := w.Header()
	header.Set("Vary", "Accept, Accept-Encoding")
	if p.count == 0 {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	header.Set(wire.HeaderCount, strconv.Itoa(p.count))
	header.Set("Content-Type", wire.TypeNDJSON)
	if p.frames == nil {
		header.Set("Content-Length", strconv.Itoa(len(p.lines)))
		_ = p.writeLines(w) // a client that has left needs no word of it
		return
	}
	if p.raw {
		header.Set("Content-Type", wire.TypeFrames)
		header.Set(wire.HeaderCodec, string(p.frames.Codec))
	} else if p.frames.Codec != logstore.None {
		header.Set("Content-Encoding", string(p.frames.Codec))
	}
	header.Set("Content-Length", strconv.FormatInt(p.frames.Size, 10))
	p.api.allowWriting(w, 0)
	n, err := p.frames.Body.WriteTo(w)
	p.api.metrics.sentRaw.Add(float64(n))
	if err != nil {
		p.api.Logger.Debug("stored frames were not sent whole", "error", err)
		panic(http.ErrAbortHandler)
	}
}

// writeLines also gives the buffer back.
func (p *page) writeLines(w http.ResponseWriter) error {
	defer p.giveBack()
	p.api.allowWriting(w, 0)
	if len(p.lines) > smallPageBytes {
		return p.writeWatched(w)
	}
	small := p.api.smallPages.Get().(*[smallPageBytes]byte)
	defer p.api.smallPages.Put(small)
	lines := small[:copy(small[:], p.lines)]
	p.giveBack()
	n, err := w.Write(lines)
	p.api.metrics.sentLines.Add(float64(n))
	return err
}

// writeWatched writes lines that hold a buffer. For as long as a part is
// overdue, it offers to make way.
func (p *page) writeWatched(w http.ResponseWriter) error {
	a, written := p.api, make(chan struct{})
	overdue := func() {
		if p.buffer == nil { // a poll whose context ended read without one
			<-written
			return
		}
		a.metrics.stalled.Inc()
		defer a.metrics.stalled.Dec()
		select {
		case a.makeWay <- struct{}{}:
			p.madeWay = true
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now()) // as in allowWriting
			<-written
		case <-written:
		}
	}
	for part := range slices.Chunk(p.lines, stallBytes) {
		watch := time.AfterFunc(stallTime, overdue)
		n, err := w.Write(part)
		if !watch.Stop() {
			written <- struct{}{}
		}
		if a.metrics.sentLines.Add(float64(n)); err != nil {
			return err
		} else if p.madeWay {
			return os.ErrDeadlineExceeded
		}
	}
	return nil
}
