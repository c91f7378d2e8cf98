package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"footfall/api"
	"footfall/consumer"
	"footfall/logstore"
	"footfall/logstore/kafka"
)

const (
	// leaderPatience bridges an orderly handover, and the first election.
	leaderPatience  = 2 * time.Second
	watchLeaderTick = 100 * time.Millisecond
)

var errNoLeader = fmt.Errorf("%w: no gateway leads the fleet at the moment; one takes over within seconds while Kafka is up", logstore.ErrUnavailable)

// fleet is this gateway's part in the fleet. It implements api.Fleet.
type fleet struct {
	*server
	*http.Transport
	me         peer
	adminToken string
	office     office

	mu    sync.Mutex
	reign reign
}

// reign is the time for which Kafka names one leader.
type reign struct {
	named   string // as Kafka does
	leader  api.Leader
	problem error // why it cannot be reached from here
	end     context.CancelFunc
}

func (s *server) newFleet(adminToken string) (*fleet, error) {
	f := &fleet{server: s, adminToken: adminToken, reign: reign{problem: errNoLeader, end: func() {}}}
	var err error
	if f.me, err = s.describeSelf(); err != nil {
		return nil, err
	}
	f.Transport = s.peerTransport()
	s.metrics.MustRegister(leaderMetrics{f}, prometheus.NewGaugeFunc(
		prometheus.GaugeOpts{Name: "footfall_fleet_leader", Help: "1 on the gateway that serves groups and runs exports and sessions."},
		func() float64 { return oneIf(f.office.current() != nil) }))
	return f, nil
}

// join makes routes those of a member. While Kafka answers, the admin token
// works on every gateway by the time that this one serves.
func (f *fleet) join(ctx context.Context, routes *api.API) {
	routes.Join(f)
	if f.Reachable(ctx) == nil {
		_ = f.gateway.shareAdminToken(ctx, routes.Tokens()) // run tries again
	}
}

// run does all that needs Kafka, from when that is open until ctx ends.
func (f *fleet) run(ctx context.Context, routes *api.API) {
	var work sync.WaitGroup
	defer f.CloseIdleConnections()
	defer work.Wait()
	work.Go(func() { f.gateway.keepSalts(ctx) })
	log := f.gateway.await(ctx)
	if log == nil {
		return
	}
	work.Go(func() { f.gateway.followTokens(ctx, log, routes.Tokens()) })
	work.Go(func() {
		_ = consumer.Retry(ctx, f.Logger, 0, func() error { return f.gateway.shareAdminToken(ctx, routes.Tokens()) })
	})
	work.Go(func() {
		for tick := time.Tick(watchLeaderTick); wait(ctx, tick); {
			_, _ = f.currentLeader() // ends the calls that wait for a former one
		}
	})
	if routes.Rollups != nil {
		if f.rollupsLogID != log.ID() {
			routes.Rollups.Rebuild()
		}
		work.Go(func() { routes.Rollups.Run(ctx) })
	}
	log.Lead(ctx, f.me.String(), func(ctx context.Context, fenced logstore.Log) { f.lead(ctx, log, fenced) })
}

func (f *fleet) lead(ctx context.Context, log *kafka.Log, fenced logstore.Log) {
	d, err := f.takeDuties(ctx, fenced)
	if err != nil {
		f.Logger.Error("this gateway cannot lead", "error", err)
		return
	}
	f.office.Store(&term{d, ctx})
	var work sync.WaitGroup
	defer work.Wait()
	work.Go(func() {
		m := mirror{log, d.groups, map[string]commit{}}
		var last error
		for tick := time.Tick(mirrorEvery); wait(ctx, tick); {
			err := m.update(ctx)
			if err != nil && last == nil && ctx.Err() == nil {
				f.Logger.Warn("Kafka's own tools will show old offsets of groups", "error", err)
			}
			last = err
		}
	})
	f.runDuties(ctx, d)
}

// Reachable implements api.Fleet.
func (f *fleet) Reachable(ctx context.Context) error { return f.gateway.remote.Ready(ctx) }

// Leader implements api.Fleet.
func (f *fleet) Leader(ctx context.Context) (api.Leader, error) {
	for began := time.Now(); ; {
		leader, err := f.currentLeader()
		if !errors.Is(err, errNoLeader) {
			return leader, err
		}
		if unreachable := f.Reachable(ctx); unreachable != nil {
			return leader, unreachable
		}
		if time.Since(began) >= leaderPatience || !wait(ctx, time.After(watchLeaderTick/4)) {
			return leader, err
		}
	}
}

func (f *fleet) currentLeader() (api.Leader, error) {
	log := f.gateway.log.Load()
	if log == nil {
		return api.Leader{}, errNoLeader
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	named, self := log.Leader()
	if named != f.reign.named {
		f.reign.end()
		f.reign = f.newReign(named)
	}
	if self && f.office.current() == nil {
		return api.Leader{}, errNoLeader
	}
	return f.reign.leader, f.reign.problem
}

func (f *fleet) newReign(named string) reign {
	r := reign{named: named, leader: api.Leader{Self: named == f.me.String()}}
	r.leader.Term, r.end = context.WithCancel(context.Background())
	leader, err := parsePeer(named)
	switch r.leader.URL = leader.url; {
	case r.leader.Self:
	case err != nil:
		r.problem = errNoLeader
	case leader.onLoopback() && leader.machine != f.me.machine:
		r.problem = fmt.Errorf("%w: the leader, on %s, advertises %s, which other machines cannot reach; "+
			"give every gateway an --admin-listen, and if need be an --advertise, that the others reach", logstore.ErrUnavailable, leader.machine, leader.url)
		f.Logger.Error("calls on groups and exports will fail on this gateway", "error", r.problem)
	default:
		f.Logger.Info("another gateway leads the fleet", "leader", leader.url.String())
	}
	if err == nil && leader.duties != f.me.duties {
		f.Logger.Error("the leader has other exports, --analytics or --session-timeout than this gateway, and only the leader's are in effect; "+
			"give every gateway the same", "leader", leader.url.String())
	}
	return r
}
