package consumer_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"footfall/consumer"
	"footfall/logstore"
)

func readOnce(t *testing.T, log logstore.Reader, options consumer.Options) (got []string, err error) {
	options.Once = true
	err = consumer.Follow(t.Context(), log, options, func(_ context.Context, b consumer.Batch) error {
		got = append(got, places(t, b.Lines)...)
		return nil
	})
	return got, err
}

func TestFollowTakesTurnsAndResumes(t *testing.T) {
	log := newProbe(t)
	create(t, log, 2, "a", "_rejected")
	write(t, log, "a", 0, 3)
	write(t, log, "a", 1, 2)
	write(t, log, "_rejected", 0, 1)
	positions := consumer.Positions{}
	got, err := readOnce(t, log, consumer.Options{Positions: positions, Limit: 1})
	check(t, err)
	want(t, got, "[a/0/0 a/1/0 a/0/1 a/1/1 a/0/2]")

	stored, err := json.Marshal(positions)
	check(t, err)
	var loaded consumer.Positions
	check(t, json.Unmarshal(stored, &loaded))
	check(t, log.ConfigureTopic(t.Context(), "a", logstore.TopicConfig{Partitions: 3}))
	write(t, log, "a", 2, 1)
	write(t, log, "a", 0, 1)
	got, err = readOnce(t, log, consumer.Options{Positions: loaded, Start: consumer.Start{Latest: true}})
	check(t, err)
	want(t, got, "[a/0/3 a/2/0]")

	got, err = readOnce(t, log, consumer.Options{Until: positions})
	check(t, err)
	want(t, got, "[a/0/0 a/0/1 a/0/2 a/1/0 a/1/1]")
}

func TestFollowOnceStopsAtTheEndItFound(t *testing.T) {
	log := newProbe(t)
	create(t, log, 1, "a")
	write(t, log, "a", 0, 3)
	count := 0
	check(t, consumer.Follow(t.Context(), log, consumer.Options{Once: true, Limit: 2}, func(_ context.Context, b consumer.Batch) error {
		count += b.Count
		write(t, log, "a", 0, 2)
		return nil
	}))
	want(t, count, "3")
}

func TestFollowJoinsLaterTopicsAndTicksWhileIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newProbe(t)
		ctx, cancel := context.WithCancel(t.Context())
		batches, ticks, done := make(chan []string), make(chan consumer.Progress), make(chan error)
		go func() {
			done <- consumer.Follow(ctx, log, consumer.Options{
				Topics: []string{"late"}, Start: consumer.Start{Latest: true}, TickEvery: time.Minute,
				Tick: func(_ context.Context, p consumer.Progress) error { ticks <- p; return nil },
			}, func(_ context.Context, b consumer.Batch) error { batches <- places(t, b.Lines); return nil })
		}()
		synctest.Wait()
		create(t, log, 1, "late")
		write(t, log, "late", 0, 2)
		want(t, <-batches, "[late/0/0 late/0/1]")
		if p := <-ticks; !p.CaughtUp || !p.Through.Equal(time.Now()) {
			t.Errorf("an idle tick at %v says %+v", time.Now(), p)
		}
		cancel()
		want(t, <-done, "context canceled")
	})
}

func TestThroughNeverPassesAnUnreadEvent(t *testing.T) {
	log := newProbe(t)
	create(t, log, 2, "a")
	start := time.Now().Add(-time.Hour).Truncate(time.Second)
	for partition, seconds := range [][]int{{0, 1, 2, 3}, {2, 50, 60}} {
		for _, s := range seconds {
			writeAt(t, log, "a", partition, 1, start.Add(time.Duration(s)*time.Second))
		}
	}
	var through []int
	got, err := readOnce(t, log, consumer.Options{
		Limit: 1, OldestFirst: true, TickEvery: -1,
		Tick: func(_ context.Context, p consumer.Progress) error {
			if s := int(p.Through.Sub(start).Seconds()); !p.CaughtUp && s >= 0 && (through == nil || through[len(through)-1] != s) {
				through = append(through, s)
			}
			return nil
		},
	})
	check(t, err)
	want(t, got, "[a/0/0 a/1/0 a/0/1 a/0/2 a/1/1 a/0/3 a/1/2]")
	want(t, through, "[0 1 2 50]")
}

func TestFollowNeverSkipsSilently(t *testing.T) {
	log := newProbe(t)
	create(t, log, 1, "a")
	write(t, log, "a", 0, 3)
	goOn := func(context.Context, *consumer.GapError) error { return nil }

	log.setFaults(expireBefore(2), nil)
	_, err := readOnce(t, log, consumer.Options{})
	if _, ok := errors.AsType[*logstore.ExpiredError](err); !ok {
		t.Fatalf("expired events gave %v", err)
	}
	positions := consumer.Positions{}
	got, err := readOnce(t, log, consumer.Options{Positions: positions, OnGap: goOn})
	check(t, err)
	want(t, got, "[a/0/2]")

	log.setFaults(nil, nil)
	recreate(t, log, "a")
	write(t, log, "a", 0, 3) // the same end offset in another history
	if _, err = readOnce(t, log, consumer.Options{Positions: positions}); !errors.Is(err, logstore.ErrStalePosition) {
		t.Fatalf("a re-created topic gave %v", err)
	}
	got, err = readOnce(t, log, consumer.Options{Until: positions})
	check(t, err)
	want(t, got, "[]")
	got, err = readOnce(t, log, consumer.Options{Positions: positions, OnGap: goOn})
	check(t, err)
	want(t, got, "[a/0/0 a/0/1 a/0/2]")
}

func TestFollowWaitsOutAnUnavailableLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newProbe(t)
		create(t, log, 1, "a")
		write(t, log, "a", 0, 1)
		back, tries := time.Now().Add(time.Minute), 0
		log.setFaults(func(logstore.Span) error {
			if tries++; time.Now().Before(back) {
				return logstore.ErrUnavailable
			}
			return nil
		}, nil)
		if _, err := readOnce(t, log, consumer.Options{Patience: time.Second}); !errors.Is(err, logstore.ErrUnavailable) {
			t.Fatalf("an impatient reader got %v", err)
		}
		got, err := readOnce(t, log, consumer.Options{})
		check(t, err)
		want(t, got, "[a/0/0]")
		if tries > 30 {
			t.Errorf("%d tries in a minute", tries)
		}
	})
}

func TestParseStart(t *testing.T) {
	for _, text := range []string{
		"2027-01-02", "2027-01-02T00:00:00Z", "2027-01-02t00:00:00.000z", "2027-01-02T03:30:00+03:30",
		"2027-01-02T03:30:00 03:30", "1798848000", " 1798848000000\r\n",
		"2027-01-02T00:00:00", "2027-01-02 00:00", "2027-01-02 01:00:00+01", "2027/01/02",
	} {
		start, err := consumer.ParseStart(text)
		check(t, err)
		want(t, start.Time, "2027-01-02 00:00:00 +0000 UTC")
	}
	for _, text := range []string{"0", "1234", "-5", "yesterday", "02/01/2027", "20270102"} {
		if _, err := consumer.ParseStart(text); !errors.Is(err, logstore.ErrInvalid) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
