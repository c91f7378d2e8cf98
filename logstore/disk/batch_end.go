package disk

import (
	"context"

	"footfall/logstore"
)

// BatchEnd tells from the index alone where Read would end, if it would return
// one whole stored batch. Otherwise, and after any error, it reports false.
func (l *Log) BatchEnd(ctx context.Context, span logstore.Span) (logstore.Position, bool) {
	p, err := l.partition(span.Topic, span.Partition)
	if err != nil {
		return logstore.Position{}, false
	}
	at, err := l.locate(ctx, p, span, false, func(*batch, location) {})
	if err != nil || at.source == nil {
		return logstore.Position{}, false
	}
	defer at.source.close()
	if at.offset != at.header.first || len(stretch(at, span.Limit, false)) == 0 {
		return logstore.Position{}, false
	}
	return l.position(p, at.header.next), true
}
