package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"footfall/api/tokens"
	"footfall/internal/config"
	"footfall/internal/vfs"
	"footfall/logstore"
	"footfall/logstore/kafka"
	"footfall/logstore/spool"
)

const (
	// A gateway with a spool waits this long for Kafka before it serves without.
	// One that has never been connected waits longer, for the fleet's salt.
	startPatience      = time.Second
	firstStartPatience = 20 * time.Second
	// flushPatience is how long a gateway that stops forwards its spool.
	flushPatience = 2 * time.Second
	retryPause    = time.Second
)

// gateway is the server's log on Kafka, with all that it keeps locally.
type gateway struct {
	*remote
	settings *config.Serve
	logger   *slog.Logger
	options  kafka.Options
	spool    *spool.Log // nil without --ack local

	lock       io.Closer
	stop       context.CancelFunc
	connecting sync.WaitGroup
}

func kafkaOptions(c *config.Serve, logger *slog.Logger) (kafka.Options, error) {
	tls, err := c.BrokerTLS()
	return kafka.Options{
		Brokers: c.Brokers, Prefix: c.KafkaPrefix, Replicas: c.Replicas, MinInSync: c.MinInsync,
		TLS: tls, SASL: string(c.KafkaSASL), User: c.KafkaUser, Password: c.KafkaPassword,
		Defaults: c.TopicDefaults(), Dir: filepath.Join(c.Dir, keysDir), Logger: logger,
	}, err
}

// openGateway needs Kafka to answer only without --ack local.
func (s *server) openGateway(ctx context.Context) (_ *gateway, err error) {
	c := s.settings
	g := &gateway{settings: c, logger: s.Logger, stop: func() {}}
	if g.options, err = kafkaOptions(c, s.Logger); err != nil {
		return nil, err
	}
	g.options.Metrics = s.metrics
	if err := vfs.MkdirSynced(vfs.OS{}, c.Dir); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	if g.lock, err = (vfs.OS{}).Lock(c.Dir); err != nil {
		return nil, fmt.Errorf("the data folder %s is locked: %w", c.Dir, err)
	}
	book, err := openNotebook(c.Dir)
	g.remote = newRemote(book)
	defer func() {
		if err != nil {
			err = errors.Join(err, g.Close())
		}
	}()
	switch {
	case err != nil:
	case holdsBuiltInLog(c.Dir) && book.read().Moved == "":
		err = fmt.Errorf("the data folder %s holds a built-in log that is not in Kafka: "+
			"move it with 'footfall migrate' and these same settings, or give another --data", c.Dir)
	case c.Ack == config.AckLocal:
		err = g.connectSoon(ctx)
	default:
		err = g.connect(ctx)
	}
	if err != nil {
		return nil, err
	}
	s.metrics.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "footfall_kafka_up", Help: "1 while Kafka takes events."},
		func() float64 { return oneIf(g.remote.Ready(ctx) == nil) }))
	options := diskOptions(c, s.Logger)
	if c.Ack == config.AckLocal {
		options.Metrics = s.logMetrics
	} else if !exists(c.Dir, spoolDir) {
		return g, nil
	}
	if g.spool, err = spool.Open(ctx, filepath.Join(c.Dir, spoolDir), g.remote, options); err == nil && c.Ack != config.AckLocal {
		err = g.retireSpool(ctx)
	}
	return g, err
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// connect makes one attempt. The salts are agreed before anyone sees the log.
func (g *gateway) connect(ctx context.Context) error {
	log, err := kafka.Open(ctx, g.options)
	if err != nil {
		return err
	}
	if moved := g.book.read().Moved; holdsBuiltInLog(g.settings.Dir) && moved != log.ID() {
		err = fmt.Errorf("the log in %s was moved to another Kafka cluster or prefix: give the --kafka and --kafka-prefix of the move", g.settings.Dir)
	} else if known := g.book.read().LogID; known != "" && known != log.ID() {
		err = fmt.Errorf("%s belongs to the log of another Kafka cluster or prefix: give the same --kafka and --kafka-prefix as before, "+
			"or another --data", g.settings.Dir)
	} else {
		private := newRemote(g.book)
		private.set(log)
		err = fleetSalts{private}.renew(ctx, time.Now())
	}
	if err == nil {
		err = g.book.edit(func(n *notes) { n.LogID = log.ID() })
	}
	if err != nil {
		return errors.Join(err, log.Close())
	}
	g.set(log)
	return nil
}

// connectSoon goes on trying in the background. It returns only an error that
// waiting would not mend.
func (g *gateway) connectSoon(ctx context.Context) error {
	patience := startPatience
	if g.ID() == "" {
		patience = firstStartPatience
	}
	first := make(chan error, 1)
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	g.stop = stop
	g.connecting.Go(func() {
		for attempt := 0; ; attempt++ {
			err := g.connect(life)
			if attempt == 0 {
				first <- err
			}
			if err == nil || life.Err() != nil {
				return
			}
			const attemptsPerReport = 12
			if g.fail(err); attempt%attemptsPerReport == 0 {
				g.logger.Error("Kafka is not open; events wait in the spool", "error", err)
			}
			if !wait(life, time.After(retryPause)) {
				return
			}
		}
	})
	select {
	case err := <-first:
		// Settings that have never worked are a mistake, and no outage.
		if err != nil && (!errors.Is(err, logstore.ErrUnavailable) || g.ID() == "" && kafka.Refused(err)) {
			return err
		}
	case <-time.After(patience):
	case <-ctx.Done():
		return ctx.Err()
	}
	return g.book.edit(func(*notes) {}) // marks the folder
}

// retireSpool forwards what an earlier run with --ack local has left.
func (g *gateway) retireSpool(ctx context.Context) error {
	g.logger.Info("forwarding the spool of an earlier run", "events", g.spool.Pending())
	err := errors.Join(g.spool.Flush(ctx), g.spool.Close())
	if g.spool = nil; err != nil {
		return err
	}
	// Half a spool would not open, so it goes out of the way first.
	dir := filepath.Join(g.settings.Dir, spoolDir)
	return errors.Join(os.RemoveAll(dir+".done"), os.Rename(dir, dir+".done"), os.RemoveAll(dir+".done"))
}

// intake is where beacons go.
func (g *gateway) intake() logstore.Log {
	if g.spool != nil {
		return g.spool.Intake()
	}
	return promptIntake{g.remote}
}

// promptIntake keeps the 503 of a beacon with a new type as quick as any other.
// Such beacons take turns, so each must not wait for Kafka to time out.
type promptIntake struct{ logstore.Log }

// Topics may be a little old, which a refused creation or append then tells.
func (p promptIntake) Topics(ctx context.Context) ([]logstore.Topic, error) {
	ctx, cancel := context.WithTimeout(ctx, retryPause/2)
	defer cancel()
	return p.Log.Topics(ctx)
}

func (p promptIntake) CreateTopics(ctx context.Context, config logstore.TopicConfig, names ...string) error {
	if err := p.Ready(ctx); err != nil {
		return err
	}
	return p.Log.CreateTopics(ctx, config, names...)
}

// Ready says whether beacons are taken.
func (g *gateway) Ready(ctx context.Context) error { return g.intake().Ready(ctx) }

// Failed never closes without a spool.
func (g *gateway) Failed() <-chan struct{} {
	if g.spool != nil {
		return g.spool.Failed()
	}
	return nil
}

// keepSalts also runs while Kafka is away, to forget the salts of past days.
func (g *gateway) keepSalts(ctx context.Context) {
	for tick := time.Tick(time.Minute); wait(ctx, tick); {
		if err := (fleetSalts{g.remote}).renew(ctx, time.Now()); err != nil && !errors.Is(err, logstore.ErrUnavailable) {
			g.logger.Error("the salt of visitor hashes was not renewed", "error", err)
		}
	}
}

// shareAdminToken lets a token that this gateway has made work on all. One that
// the operator supplies is theirs to give to each, and stays out of Kafka.
func (g *gateway) shareAdminToken(ctx context.Context, store *tokens.Store) error {
	name := g.book.read().Name
	if g.settings.AdminToken == "" {
		return store.ShareAdmin(ctx, name)
	}
	if err := store.Revoke(ctx, name); errors.Is(err, logstore.ErrUnavailable) {
		return err
	}
	return nil // there is none, or it is the one supplied
}

// followTokens applies other gateways' changes, and copies them to the notes.
func (g *gateway) followTokens(ctx context.Context, log *kafka.Log, store *tokens.Store) {
	changed, stop := log.WatchState(tokens.KeyPrefix)
	defer stop()
	for more := true; more; more = wait(ctx, changed) {
		refreshErr := store.Refresh(ctx)
		values, err := log.List(ctx, tokens.KeyPrefix)
		if err == nil {
			err = g.book.edit(func(n *notes) { n.Tokens = values })
		}
		if err = errors.Join(refreshErr, err); err != nil {
			g.logger.Error("cannot follow a change of tokens", "error", err)
		}
	}
}

func (g *gateway) Close() (err error) {
	if g.spool != nil {
		ctx, cancel := context.WithTimeout(context.Background(), flushPatience)
		defer cancel()
		if g.spool.Flush(ctx) != nil {
			g.logger.Warn("events are left in the spool; keep the data folder and start this gateway again", "events", g.spool.Pending())
		}
		err = g.spool.Close()
	}
	g.stop()
	g.connecting.Wait()
	return errors.Join(err, g.remote.Close(), g.lock.Close())
}
