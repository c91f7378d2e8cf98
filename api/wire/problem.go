package wire

import (
	"errors"
	"net/http"
	"strings"

	"footfall/consumer"
	"footfall/logstore"
)

const (
	codeExpired = "offset_expired"
	codeDamaged = "offsets_damaged"
)

// Problem is the body of every error (RFC 9457).
type Problem struct { //nolint:errname // the RFC's word
	Status int    `json:"status"`
	Title  string `json:"title"`
	// Code is stable. Detail is for people: the cause and the remedy.
	Code   string `json:"code"`
	Detail string `json:"detail"`
	// Message repeats Detail for other vendors' SDKs, which look for it there.
	Message string `json:"message,omitempty"`
	*Gap
}

// Gap says that reading stopped at Offset and can go on at NextOffset.
type Gap struct {
	Topic      string `json:"topic"`
	Partition  int    `json:"partition"`
	Offset     int64  `json:"offset"`
	NextOffset int64  `json:"next_offset"`
	NextEpoch  uint64 `json:"next_epoch,string"`
	// Earliest repeats NextOffset where retention is the cause.
	Earliest *int64 `json:"earliest,omitempty"`
	// Cause is the damaged place in storage.
	Cause string `json:"cause,omitempty"`
	// Cursor goes on past the gap, for a read of a whole topic.
	Cursor string `json:"cursor,omitempty"`
}

// NewProblem fills in the title.
func NewProblem(status int, code, detail string) *Problem {
	return &Problem{Status: status, Title: http.StatusText(status), Code: code, Detail: detail}
}

func (p *Problem) Error() string { return p.Detail }

// Unwrap returns the error that ProblemFor made the problem from, if any, so
// that errors.Is and errors.As work across HTTP.
func (p *Problem) Unwrap() error {
	if g := p.Gap; g != nil {
		next := logstore.Position{Epoch: g.NextEpoch, Offset: g.NextOffset}
		switch p.Code {
		case codeExpired:
			return &logstore.ExpiredError{Topic: g.Topic, Partition: g.Partition, Offset: g.Offset, Earliest: next}
		case codeDamaged:
			return &logstore.DamageError{Topic: g.Topic, Partition: g.Partition, First: g.Offset, Next: next, Cause: g.Cause}
		}
	}
	for _, k := range kinds() {
		if k.code == p.Code {
			return k.err
		}
	}
	switch p.Status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return logstore.ErrUnavailable
	}
	return nil
}

// ProblemFor returns the problem that stands for err, or nil for an error
// that the API does not expect.
func ProblemFor(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	p, remedy := classify(err)
	if p == nil {
		return nil
	}
	if gap, ok := errors.AsType[*consumer.GapError](err); ok {
		if p.Gap == nil {
			p.Gap = newGap(gap.Topic, gap.Partition, gap.At.Offset, gap.Resume)
		}
		p.Cursor = gap.Cursor
	}
	// By convention an error that knows its remedy gives it after a semicolon.
	if p.Detail = err.Error(); remedy != "" && !strings.Contains(p.Detail, "; ") {
		p.Detail += "; " + remedy
	}
	return p
}

func classify(err error) (p *Problem, remedy string) {
	if e, ok := errors.AsType[*logstore.ExpiredError](err); ok {
		p = NewProblem(http.StatusGone, codeExpired, "")
		p.Gap = newGap(e.Topic, e.Partition, e.Offset, e.Earliest)
		p.Earliest = &e.Earliest.Offset
		return p, "go on from next_offset"
	}
	if e, ok := errors.AsType[*logstore.DamageError](err); ok {
		p = NewProblem(http.StatusGone, codeDamaged, "")
		p.Gap = newGap(e.Topic, e.Partition, e.First, e.Next)
		p.Cause = e.Cause
		return p, "restore the file, or go on from next_offset without them"
	}
	for _, k := range kinds() {
		if errors.Is(err, k.err) {
			return NewProblem(k.status, k.code, ""), k.remedy
		}
	}
	return nil, ""
}

func newGap(topic string, partition int, offset int64, next logstore.Position) *Gap {
	return &Gap{Topic: topic, Partition: partition, Offset: offset, NextOffset: next.Offset, NextEpoch: next.Epoch}
}
