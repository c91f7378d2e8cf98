package logstore

import "sync"

// Watchers implements Reader.Watch for a backend. The zero value is ready.
// A commit costs nothing for those who watch other topics.
type Watchers struct {
	mu      sync.Mutex
	byTopic map[string]map[chan struct{}]struct{}
}

const anyTopic = ""

// Watch implements Reader.
func (w *Watchers) Watch(topics ...string) (<-chan struct{}, func()) {
	if len(topics) == 0 {
		topics = []string{anyTopic}
	}
	signal := make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byTopic == nil {
		w.byTopic = map[string]map[chan struct{}]struct{}{}
	}
	for _, topic := range topics {
		if w.byTopic[topic] == nil {
			w.byTopic[topic] = map[chan struct{}]struct{}{}
		}
		w.byTopic[topic][signal] = struct{}{}
	}
	return signal, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, topic := range topics {
			delete(w.byTopic[topic], signal)
			if len(w.byTopic[topic]) == 0 {
				delete(w.byTopic, topic)
			}
		}
	}
}

// Notify signals those who watch any of the topics.
func (w *Watchers) Notify(topics ...string) {
	if len(topics) == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.signal(anyTopic)
	for _, topic := range topics {
		w.signal(topic)
	}
}

func (w *Watchers) signal(topic string) {
	for signal := range w.byTopic[topic] {
		select {
		case signal <- struct{}{}:
		default:
		}
	}
}
