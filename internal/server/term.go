package server

import (
	"context"
	"errors"
	"reflect"
	"sync/atomic"
	"time"

	"footfall/consumer"
	"footfall/consumer/export"
	"footfall/logstore"
	"footfall/logstore/kafka"
)

const (
	mirrorEvery = 2 * time.Second
	// Kafka forgets offsets that nobody commits for a week.
	mirrorIdleEvery = time.Hour
)

// term is the duties of a leader, until life ends.
type term struct {
	*duties
	life context.Context
}

// office is the consumer.GroupService of whichever term is current.
type office struct{ atomic.Pointer[term] }

func (o *office) current() *term {
	if t := o.Load(); t != nil && t.life.Err() == nil {
		return t
	}
	return nil
}

// inTerm ends a call, such as a long poll, with its term.
func inTerm[T any](ctx context.Context, o *office, call func(context.Context, *consumer.Groups) (T, error)) (answer T, err error) {
	t := o.current()
	if t == nil {
		return answer, kafka.ErrNotLeader
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.life, cancel)()
	if answer, err = call(ctx, t.groups); errors.Is(err, context.Canceled) && t.life.Err() != nil {
		err = kafka.ErrNotLeader
	}
	return answer, err
}

func change[R any](ctx context.Context, o *office, call func(*consumer.Groups, context.Context, R) error, request R) error {
	_, err := inTerm(ctx, o, func(ctx context.Context, g *consumer.Groups) (any, error) { return nil, call(g, ctx, request) })
	return err
}

func (o *office) Poll(ctx context.Context, r consumer.PollRequest) (*consumer.Lease, error) {
	return inTerm(ctx, o, func(ctx context.Context, g *consumer.Groups) (*consumer.Lease, error) { return g.Poll(ctx, r) })
}

func (o *office) Ack(ctx context.Context, r consumer.ReceiptRequest) error {
	return change(ctx, o, (*consumer.Groups).Ack, r)
}

func (o *office) Extend(ctx context.Context, r consumer.ReceiptRequest) error {
	return change(ctx, o, (*consumer.Groups).Extend, r)
}

func (o *office) Release(ctx context.Context, r consumer.ReceiptRequest) error {
	return change(ctx, o, (*consumer.Groups).Release, r)
}

func (o *office) Seek(ctx context.Context, r consumer.SeekRequest) error {
	return change(ctx, o, (*consumer.Groups).Seek, r)
}

func (o *office) Delete(ctx context.Context, group string) error {
	return change(ctx, o, (*consumer.Groups).Delete, group)
}

func (o *office) List(ctx context.Context) ([]consumer.GroupInfo, error) {
	return inTerm(ctx, o, func(ctx context.Context, g *consumer.Groups) ([]consumer.GroupInfo, error) { return g.List(ctx) })
}

func (o *office) Describe(ctx context.Context, group string) (consumer.GroupInfo, error) {
	return inTerm(ctx, o, func(ctx context.Context, g *consumer.Groups) (consumer.GroupInfo, error) {
		return g.Describe(ctx, group)
	})
}

// exports describes those of the last term, should that have ended this moment.
func (o *office) exports(ctx context.Context) []export.Status {
	if t := o.Load(); t != nil {
		return t.exports.Status(ctx)
	}
	return []export.Status{}
}

// mirror copies the groups' positions to Kafka's own offsets, for Kafka's tools
// to show. Nothing reads them back: Kafka could not fence a former leader's commit.
type mirror struct {
	log       *kafka.Log
	groups    consumer.GroupService
	committed map[string]commit
}

type commit struct {
	positions consumer.Positions
	at        time.Time
}

func (m *mirror) update(ctx context.Context) error {
	groups, err := m.groups.List(ctx)
	if err != nil {
		return err
	}
	listed := map[string]bool{}
	for _, group := range groups {
		listed[group.Name] = true
		positions := consumer.Positions{}
		for _, p := range group.Partitions { // in order within a topic
			positions[p.Topic] = append(positions[p.Topic], logstore.Position{Offset: p.Offset})
		}
		if last := m.committed[group.Name]; reflect.DeepEqual(last.positions, positions) && time.Since(last.at) < mirrorIdleEvery {
			continue
		}
		if failure := m.log.CommitGroup(ctx, group.Name, positions); failure != nil {
			err = failure
		} else {
			m.committed[group.Name] = commit{positions, time.Now()}
		}
	}
	for name := range m.committed {
		if listed[name] {
			continue
		}
		if failure := m.log.DeleteGroup(ctx, name); failure != nil {
			err = failure
		} else {
			delete(m.committed, name)
		}
	}
	return err
}
