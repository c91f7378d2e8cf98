package ingest

import (
	"strconv"

	"footfall/event/jsonscan"
)

// Result says what became of each event of a request.
type Result struct {
	Accepted   int         `json:"accepted"`
	Duplicates int         `json:"duplicates"`
	Rejected   []Rejection `json:"rejected"`
}

// Rejection is an event that went to the topic _rejected.
type Rejection struct {
	Index   int    `json:"index"` // among the request's events, from 0
	Code    string `json:"code"`  // one of the message package's
	Message string `json:"message"`
}

// AllRejected reports whether the request held events and none was taken.
func (r Result) AllRejected() bool {
	return len(r.Rejected) > 0 && r.Accepted+r.Duplicates == 0
}

// AppendJSON appends the reply to the sender.
func (r Result) AppendJSON(dst []byte) []byte {
	dst = strconv.AppendInt(append(dst, `{"accepted":`...), int64(r.Accepted), 10)
	dst = strconv.AppendInt(append(dst, `,"duplicates":`...), int64(r.Duplicates), 10)
	dst = append(dst, `,"rejected":[`...)
	for i, rejection := range r.Rejected {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = strconv.AppendInt(append(dst, `{"index":`...), int64(rejection.Index), 10)
		dst = jsonscan.AppendString(append(dst, `,"code":`...), rejection.Code)
		dst = jsonscan.AppendString(append(dst, `,"message":`...), rejection.Message)
		dst = append(dst, '}')
	}
	return append(dst, "]}"...)
}
