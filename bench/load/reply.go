package load

import (
	"bytes"
	"strconv"
)

// parseReply returns the status of a whole HTTP/1.1 reply, or zero while some
// of it is missing, and whether the server will close the connection. It reads
// headers only as Go and nginx spell them.
func parseReply(reply []byte) (status int, closing bool) {
	const statusAt = len("HTTP/1.1 ")
	head, body, ok := bytes.Cut(reply, []byte("\r\n\r\n"))
	if !ok || len(head) < statusAt+3 {
		return 0, false
	}
	if _, rest, ok := bytes.Cut(head, []byte("\nContent-Length: ")); ok {
		digits, _, _ := bytes.Cut(rest, []byte("\r"))
		if length, _ := strconv.Atoi(string(digits)); len(body) < length {
			return 0, false
		}
	} else if bytes.Contains(head, []byte("\nTransfer-Encoding: chunked")) && !bytes.HasSuffix(reply, []byte("\n0\r\n\r\n")) {
		return 0, false
	}
	status, _ = strconv.Atoi(string(head[statusAt : statusAt+3]))
	return status, bytes.Contains(head, []byte("\nConnection: close"))
}
