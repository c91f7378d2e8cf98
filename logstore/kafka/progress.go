package kafka

import (
	"context"
	"sync"
)

// progress wakes those who wait for a follower to get somewhere.
type progress struct {
	mu    sync.Mutex
	moved chan struct{}
}

func (p *progress) notify() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.moved != nil {
		close(p.moved)
		p.moved = nil
	}
}

// await returns once reached holds, or with the context's error.
func (p *progress) await(ctx context.Context, reached func() bool) error {
	for {
		p.mu.Lock()
		if p.moved == nil {
			p.moved = make(chan struct{})
		}
		moved := p.moved
		p.mu.Unlock()
		if reached() {
			return nil
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
