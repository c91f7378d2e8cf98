package disk

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing/synctest"
	"time"

	"footfall/internal/vfs/crashfs"
	"footfall/logstore"
	"footfall/logstore/codec"
	"footfall/logstore/logtest"
)

// A simulation runs a log through several lives on a file system that can lose
// power, in fake time. Before every file operation, those of recovery too, it
// takes an image of the disk. Each image then loses power, is recovered, and is
// held to what the log had promised by then (sim_check_test.go). A life starts
// from the end or an image of the one before, killed or without power.
//
// The seed fixes the workload, the faults and what each cut destroys. The Go
// scheduler still decides how the log's goroutines interleave.
type simulation struct {
	random *rand.Rand
	// skipSync says whether to leave out the sync that is being made.
	skipSync func() bool
	points   int
	seen     map[string]int // the kinds of step taken
	lastID   int
	coder    codec.Coder

	// Of the current life.
	fs       *crashfs.FS
	log      *Log
	lazy     bool
	skew     atomic.Int64
	failSync atomic.Int64 // fail the nth sync from now
	stall    atomic.Pointer[chan struct{}]
	troubled bool // errors are expected

	mu     sync.Mutex
	facts  []fact
	images []image
}

type image struct {
	fs    *crashfs.FS
	op    crashfs.Op
	facts []fact
}

const simDir = "/srv/data"

// sized has retention by size, and aged by an age that only a jumping clock reaches.
var simTopics = map[string]logstore.TopicConfig{
	"busy":  {Partitions: 2},
	"quiet": {Partitions: 1},
	"sized": {Partitions: 1, RetentionBytes: 3 << 10},
	"aged":  {Partitions: 1, Retention: 24 * time.Hour},
	"brief": {Partitions: 1},
}

func (s *simulation) options(fs *crashfs.FS) Options {
	return Options{
		FS: fs, coder: &s.coder, JournalBytes: 128 << 10, MinFreeBytes: 1 << 10, BatchBytes: 2 << 10, OpenBytes: 48 << 10,
		BatchAge: 3 * time.Second, RecentKeys: 40, Defaults: logstore.TopicConfig{SegmentBytes: 3 << 10},
	}
}

func newSimulation(seed uint64) *simulation {
	return &simulation{random: rand.New(rand.NewPCG(seed, 0)), fs: crashfs.New(), seen: map[string]int{}}
}

func (s *simulation) run() error {
	for life := range 3 {
		err := s.live()
		images := s.images
		for i := 0; err == nil && i < len(images); i++ {
			s.points++
			if err = s.checkImage(images[i].fs.PowerLoss(s.random), images[i].facts); err != nil {
				err = fmt.Errorf("power loss before operation %d, %+v: %w", i, images[i].op, err)
			}
		}
		if err != nil {
			return fmt.Errorf("life %d: %w", life, err)
		}
		s.pickNextLife()
	}
	return nil
}

func (s *simulation) pickNextLife() {
	next := s.images[len(s.images)-1]
	if !s.troubled || s.random.IntN(3) == 0 {
		// Most is at stake just before a sync.
		for range 1 + s.random.IntN(8) {
			if next = s.images[s.random.IntN(len(s.images))]; next.op.Sync && strings.Contains(next.op.Path, "manifest") {
				break
			}
		}
	}
	if s.fs, s.facts, s.images = next.fs, slices.Clone(next.facts), nil; s.random.IntN(2) == 0 {
		s.fs = s.fs.PowerLoss(s.random)
	}
}

func (s *simulation) note(facts ...fact) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.facts = append(s.facts, facts...)
}

func (s *simulation) snapshot(op crashfs.Op) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.images = append(s.images, image{s.fs.Clone(), op, slices.Clip(s.facts)})
}

func (s *simulation) beforeOp(op crashfs.Op) error {
	s.snapshot(op)
	if !op.Sync {
		return nil
	}
	if stall := s.stall.Load(); stall != nil && strings.HasSuffix(op.Path, journalName) {
		<-*stall
	}
	if s.failSync.Add(-1) == 0 {
		return syscall.EIO
	} else if s.skipSync != nil && s.skipSync() {
		return crashfs.ErrSkip
	}
	return nil
}

func (s *simulation) live() (err error) {
	s.fs.Before, s.troubled, s.lazy = s.beforeOp, false, s.random.IntN(5) == 0
	s.skew.Store(0)
	s.failSync.Store(0)
	opts := s.options(s.fs)
	opts.Now = func() time.Time { return time.Now().Add(time.Duration(s.skew.Load())) }
	if s.lazy {
		opts.FlushMessages = 30
	}
	if s.log, err = Open(simDir, opts); err != nil {
		return err
	}
	defer func() {
		if closeErr := s.log.Close(); !s.troubled {
			err = errors.Join(err, closeErr)
		}
		s.snapshot(crashfs.Op{})
	}()
	for _, name := range []string{"busy", "quiet", "sized", "aged", "brief"} {
		if err := s.create(name); err != nil {
			return err
		}
	}
	if err := s.send(s.records("quiet", 1)); err != nil {
		return err
	}
	for range 2 + s.random.IntN(14) {
		name, step := s.pickStep()
		s.seen[name]++
		if err := step(); err != nil && (!s.troubled || !errors.Is(err, logstore.ErrUnavailable)) {
			return fmt.Errorf("%s: %w", name, err)
		}
		if err := s.serve(); err != nil {
			return fmt.Errorf("after %s: %w", name, err)
		}
	}
	return nil
}

func (s *simulation) pickStep() (string, func() error) {
	steps := []struct {
		weight int
		name   string
		run    func() error
	}{
		{50, "append", s.appendSome}, {8, "put", s.put}, {8, "idle", s.idle}, {6, "retention", s.retention},
		{4, "delete", s.deleteTopic}, {5, "codec", s.changeCodec}, {3, "clock jump", s.jumpClock},
		{3, "full disk", s.fillDisk}, {2, "stall", s.stallDisk}, {2, "failed sync", s.breakSync}, {2, "wrap", s.wrapJournal},
	}
	for pick := s.random.IntN(93); ; steps = steps[1:] {
		if pick -= steps[0].weight; pick < 0 {
			return steps[0].name, steps[0].run
		}
	}
}

func (s *simulation) create(name string) error {
	ctx := context.Background()
	if _, err := s.log.Topic(ctx, name); err != nil {
		s.note(fact{kind: creating, topic: name})
		if err := s.log.CreateTopics(ctx, simTopics[name], name); err != nil {
			return err
		}
	}
	s.note(fact{kind: created, topic: name})
	return nil
}

func (s *simulation) records(topic string, count int) []logstore.Record {
	records := make([]logstore.Record, count)
	for i := range records {
		s.lastID++
		text := make([]byte, s.random.IntN(200))
		for j := range text {
			text[j] = byte('a' + s.random.IntN(26))
		}
		records[i] = logtest.RecordAt(topic, fmt.Sprint(s.random.IntN(5)), fmt.Sprint(s.lastID), time.Now(), string(text))
	}
	return records
}

func (s *simulation) send(records []logstore.Record) error {
	s.note(fact{kind: sent, topic: records[0].Topic, records: records})
	err := s.log.Append(context.Background(), slices.Clone(records))
	if err == nil && !s.lazy {
		s.note(fact{kind: acknowledged, topic: records[0].Topic, records: records})
	}
	return err
}

// appendSome has senders race, some with a retry of another's request.
func (s *simulation) appendSome() error {
	errs := make([]error, 1+s.random.IntN(3))
	var senders sync.WaitGroup
	var records []logstore.Record
	for i := range errs {
		if i == 0 || s.random.IntN(3) > 0 {
			records = s.records([]string{"busy", "busy", "sized", "aged", "brief"}[s.random.IntN(5)], 1+s.random.IntN(12))
		}
		mine := records
		senders.Go(func() {
			if errs[i] = s.send(mine); s.troubled && errors.Is(errs[i], logstore.ErrUnknownTopic) {
				errs[i] = nil
			}
		})
	}
	senders.Wait()
	return errors.Join(errs...)
}

func (s *simulation) put() error {
	s.lastID++
	value := fmt.Appendf(nil, "%08d", s.lastID)
	err := s.log.Put(context.Background(), map[string][]byte{"left": value, "right": value})
	if err == nil {
		s.note(fact{kind: put, value: string(value)})
	}
	return err
}

func (s *simulation) idle() error {
	time.Sleep(time.Duration(s.random.IntN(4000)) * time.Millisecond)
	synctest.Wait()
	return nil
}

// retention deletes under a reader, who gets good events or is told that they have expired.
func (s *simulation) retention() error {
	err := errors.Join(s.send(s.records("sized", 25)), s.serve(), s.log.Checkpoint(context.Background()))
	var readErr error
	var reader sync.WaitGroup
	reader.Go(func() { _, readErr = readTopic(s.log, "sized") })
	err = errors.Join(err, s.log.expire())
	if reader.Wait(); readErr != nil {
		return fmt.Errorf("the reader: %v", readErr) //nolint:errorlint // it is never an expected error
	}
	if topic, _ := s.log.Topic(context.Background(), "sized"); err == nil && !s.troubled {
		synctest.Wait()
		s.note(fact{kind: expired, topic: "sized", end: topic.Partitions[0].Start})
	}
	return err
}

func (s *simulation) deleteTopic() error {
	s.note(fact{kind: deleting, topic: "brief"})
	if err := s.log.DeleteTopic(context.Background(), "brief"); err != nil && !errors.Is(err, logstore.ErrUnknownTopic) {
		return err
	}
	s.note(fact{kind: deleted, topic: "brief"})
	return s.create("brief")
}

func (s *simulation) changeCodec() error {
	codecs := logstore.Codecs()
	return s.log.ConfigureTopic(context.Background(), "busy", logstore.TopicConfig{Compression: codecs[s.random.IntN(len(codecs))]})
}

func (s *simulation) jumpClock() error {
	s.skew.Store(int64(s.random.IntN(21)-10) * int64(365*24*time.Hour))
	return errors.Join(s.send(s.records("aged", 20)), s.idle(), s.log.Checkpoint(context.Background()), s.idle())
}

// fillDisk leaves no room at all. Appends are refused, reads go on, and the log recovers by itself.
func (s *simulation) fillDisk() error {
	if s.troubled {
		return nil
	}
	s.fs.SetFree(int64(s.random.IntN(600)))
	_ = s.send(s.records("busy", 30)) // it may beat the next look at the free space
	_ = s.log.Checkpoint(context.Background())
	time.Sleep(2 * time.Second)
	s.fs.SetFree(0)
	time.Sleep(time.Second)
	if free, _, _ := s.fs.Space(simDir); free == 0 {
		if err := s.send(s.records("busy", 1)); !errors.Is(err, logstore.ErrUnavailable) {
			return fmt.Errorf("an append to a full disk gave %v", err) //nolint:errorlint // it may be nil
		}
	}
	err := s.serve()
	s.fs.SetFree(-1)
	time.Sleep(2 * time.Second)
	return errors.Join(err, s.send(s.records("busy", 3)))
}

func (s *simulation) stallDisk() error {
	if s.troubled || s.lazy {
		return nil
	}
	synctest.Wait()
	release := make(chan struct{})
	s.stall.Store(&release)
	records, started := s.records("busy", 3), time.Now()
	first, retry := s.send(records), s.send(records)
	waited, ready, served := time.Since(started), s.log.Ready(context.Background()), s.serve()
	s.stall.Store(nil)
	close(release)
	synctest.Wait()
	if first == nil || retry == nil || ready == nil || waited > 5*time.Second {
		return fmt.Errorf("stalled: append %v, retry %v and ready %v after %v", first == nil, retry == nil, ready == nil, waited)
	}
	return errors.Join(served, s.send(records))
}

func (s *simulation) breakSync() error {
	s.troubled = true
	s.failSync.Store(int64(1 + s.random.IntN(8)))
	return errors.Join(s.send(s.records("busy", 20)), s.log.Checkpoint(context.Background()))
}

// wrapJournal goes round the whole ring, which the quiet topic must not hold up.
func (s *simulation) wrapJournal() error {
	for range 34 {
		if err := s.send(s.records("busy", 1)); err != nil {
			return err
		}
	}
	return nil
}

// serve reads everything, after which none of it may vanish.
func (s *simulation) serve() error {
	topics, err := s.log.Topics(context.Background())
	for _, topic := range topics {
		partitions, readErr := readTopic(s.log, topic.Name)
		if readErr != nil {
			return fmt.Errorf("read %s: %v", topic.Name, readErr) //nolint:errorlint // it is never an expected error
		}
		s.note(fact{kind: served, topic: topic.Name, partitions: partitions})
	}
	return err
}
