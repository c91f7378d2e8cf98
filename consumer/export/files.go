package export

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"footfall/internal/objstore"
)

// Warehouses read every file under events/ and never look at a manifest, so a
// file must be right from the moment that it exists. Hence round N has three
// steps, each a conditional create:
//
//  1. Claim N, allowed only once manifest N-1 exists, fixes the round's offsets.
//  2. Each file's name and rows follow from the claim alone.
//  3. Manifest N lists the files and holds the new positions.
//
// Whoever finds a claim without a manifest finishes it. An exporter that wakes
// from a pause can only try to create what already exists. A lock or a lease
// could not promise that, nor could uploading first and committing after.
const (
	claimsPrefix    = "claims/"
	manifestsPrefix = "manifests/"
)

// idleManifestEvery keeps complete_through moving while no events come.
const idleManifestEvery = time.Hour

// origin heads claims and manifests.
type origin struct {
	Version int    `json:"version"`
	Log     string `json:"log_id"`
	Format  string `json:"format"`
	Round   int64  `json:"round"`
}

type claim struct {
	origin
	Jobs []job `json:"jobs"`
}

type manifest struct {
	origin
	// CompleteThrough holds for Topics.
	CompleteThrough time.Time  `json:"complete_through,omitzero"`
	Topics          []string   `json:"topics"`
	Files           []dataFile `json:"files"`
	Gaps            []gap      `json:"gaps,omitempty"`
	Positions       places     `json:"positions"`
}

type dataFile struct {
	Path  string `json:"path"`
	Rows  int64  `json:"rows"`
	Bytes int64  `json:"bytes"`
}

// fileSink is a folder or a bucket.
type fileSink struct {
	*exporter
	store   objstore.Store
	format  *format
	tempDir string
	last    manifest // the newest that was seen
}

func roundKey(prefix string, round int64) string { return fmt.Sprintf("%s%010d.json", prefix, round) }

var manifestKey = regexp.MustCompile(`^` + manifestsPrefix + `(\d{10})\.json$`)

func (e *exporter) openFiles(ctx context.Context, log listing) (sink, error) {
	store, err := objstore.Open(ctx, e.config.To)
	if err != nil {
		return nil, refusalError{err}
	}
	s := &fileSink{exporter: e, store: store, format: formatNamed(e.config.format()), tempDir: e.TempDir}
	if !strings.Contains(e.config.To, "://") {
		s.tempDir = e.config.To // the system's may be small, or in memory
	}
	return s, s.load(ctx, log)
}

func (s *fileSink) load(ctx context.Context, log listing) error {
	objects, err := s.store.List(ctx, manifestsPrefix)
	if err != nil {
		return err
	}
	objects = slices.DeleteFunc(objects, func(o objstore.Object) bool { return !manifestKey.MatchString(o.Key) })
	if len(objects) == 0 {
		err = s.checkUnused(ctx)
	} else {
		round, _ := strconv.ParseInt(manifestKey.FindStringSubmatch(objects[len(objects)-1].Key)[1], 10, 64)
		err = s.get(ctx, log, manifestsPrefix, round, &s.last)
	}
	if err != nil {
		return err
	}
	// Some servers ignore the condition on which all of this rests.
	for range 2 {
		if err := s.create(ctx, claimsPrefix+"probe", "shows that conditional writes work"); errors.Is(err, objstore.ErrExists) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return refuse("the server ignores conditional writes (If-None-Match), without which rows could be doubled: upgrade it")
}

// checkUnused refuses data files that no claim accounts for. It looks for the
// files first: another exporter may be starting, and claims before it writes.
func (s *fileSink) checkUnused(ctx context.Context) error {
	for _, prefix := range []string{"events/topic=", "sessions/date="} {
		objects, err := s.store.List(ctx, prefix)
		if err == nil && len(objects) > 0 {
			if _, err = s.store.Stat(ctx, roundKey(claimsPrefix, 1)); errors.Is(err, objstore.ErrNotFound) {
				return refuse("it holds %s but no record of what was exported: put %s and %s back, or export to an empty destination",
					objects[0].Key, claimsPrefix, manifestsPrefix)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// get reads a claim or a manifest, and refuses one that another export wrote.
func (s *fileSink) get(ctx context.Context, log listing, prefix string, round int64, into any) error {
	key := roundKey(prefix, round)
	data, err := objstore.GetBytes(ctx, s.store, key)
	if err != nil {
		return err
	}
	var o origin
	if err := json.Unmarshal(data, &o); err != nil || o.Version == 0 || o.Round != round {
		return refuse("%s is damaged or not Footfall's: put it back, or export to an empty destination", key)
	}
	if err := checkOrigin(o.Version, o.Log, log); err != nil {
		return err
	}
	if o.Format != s.config.format() {
		return refuse("it holds %[1]s files: use --format %[1]s, or export to an empty destination", o.Format)
	}
	if err := json.Unmarshal(data, into); err != nil {
		return refuse("%s is damaged: %w", key, err)
	}
	return nil
}

func (s *fileSink) create(ctx context.Context, key string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.store.PutIfAbsent(ctx, key, bytes.NewReader(append(data, '\n')), int64(len(data)+1))
}

func (s *fileSink) places() places { return s.last.Positions }
func (s *fileSink) close()         {}

func (s *fileSink) round(ctx context.Context, log listing) (bool, error) {
	round := s.last.Round + 1
	var m manifest
	if err := s.get(ctx, log, manifestsPrefix, round, &m); err == nil {
		s.last = m
		return true, nil
	} else if !errors.Is(err, objstore.ErrNotFound) {
		return false, err
	}
	var c claim
	err := s.get(ctx, log, claimsPrefix, round, &c)
	if errors.Is(err, objstore.ErrNotFound) {
		c.origin = origin{formatVersion, log.id, s.config.format(), round}
		if c.Jobs, err = s.plan(ctx, log, s.last.Positions, s.format.size); err != nil {
			return false, err
		}
		if len(c.Jobs) == 0 && s.isRecent(log) {
			return false, nil
		}
		err = s.create(ctx, roundKey(claimsPrefix, round), c)
	}
	if err == nil {
		err = s.finish(ctx, log, c)
	}
	if errors.Is(err, objstore.ErrExists) { // another exporter was first: look again
		return true, nil
	}
	return true, err
}

func (s *fileSink) isRecent(log listing) bool {
	return !s.last.CompleteThrough.Before(log.completeThrough(s.last.Positions).Truncate(idleManifestEvery))
}

// finish writes the files of a claim, and then its manifest.
func (s *fileSink) finish(ctx context.Context, log listing, c claim) error {
	if err := c.check(); err != nil {
		return err
	}
	builds := make([]*build, len(c.Jobs))
	workers := make(chan struct{}, s.workers)
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(s.workers + 1) // one more, so that an upload leaves no core idle
	for i, j := range c.Jobs {
		builds[i] = &build{fileSink: s, job: j, round: c.Round, slots: workers}
		group.Go(func() error { return builds[i].run(groupCtx) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	m := manifest{origin: c.origin, Topics: log.names(), Files: []dataFile{}, Positions: places{}}
	maps.Copy(m.Positions, s.last.Positions)
	for _, b := range builds {
		m.Files, m.Gaps, m.Positions[b.Topic] = append(m.Files, b.files...), append(m.Gaps, b.gaps...), b.reached
	}
	m.CompleteThrough = log.completeThrough(m.Positions)
	if err := s.create(ctx, roundKey(manifestsPrefix, c.Round), m); err != nil {
		return err
	}
	s.last = m
	for _, file := range m.Files {
		s.Committed(file.Rows)
	}
	return nil
}

func (c claim) check() error {
	for _, j := range c.Jobs {
		if slices.ContainsFunc(j.Spans, func(s span) bool { return s.Partition < 0 || s.Partition >= len(j.From) }) {
			return refuse("%s is damaged: put it back, or export to an empty destination", roundKey(claimsPrefix, c.Round))
		}
	}
	return nil
}
