package consumer_test

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"footfall/consumer"
	"footfall/logstore"
)

// page is one stateless request.
func page(t *testing.T, log logstore.Reader, topic, from string, limit int) (got []string, next string, err error) {
	c, err := consumer.OpenCursor(t.Context(), log, topic, from)
	if err != nil {
		return nil, "", err
	}
	lines, _, err := c.Read(t.Context(), limit, 0, nil)
	return places(t, lines), c.String(), err
}

func TestCursorPagesFairlyAndFollowsGrowth(t *testing.T) {
	log := newProbe(t)
	from := "latest"
	next := func(limit int, events string) {
		t.Helper()
		got, cursor, err := page(t, log, "a", from, limit)
		check(t, err)
		want(t, got, events)
		from = cursor
	}
	next(0, "[]") // before the topic exists
	create(t, log, 2, "a")
	write(t, log, "a", 0, 5)
	write(t, log, "a", 1, 3)
	next(2, "[a/0/0 a/0/1]")
	next(2, "[a/1/0 a/1/1]")
	next(0, "[a/0/2 a/0/3 a/0/4 a/1/2]")
	check(t, log.ConfigureTopic(t.Context(), "a", logstore.TopicConfig{Partitions: 3}))
	write(t, log, "a", 2, 1)
	next(0, "[a/2/0]")
	next(0, "[]")
}

func TestCursorStarts(t *testing.T) {
	log := newProbe(t)
	create(t, log, 1, "a")
	now := time.Now()
	writeAt(t, log, "a", 0, 1, now.Add(-time.Hour))
	writeAt(t, log, "a", 0, 1, now)
	for from, events := range map[string]string{
		"": "[a/0/0 a/0/1]", "Earliest": "[a/0/0 a/0/1]", "latest": "[]", now.Add(-time.Minute).Format(time.RFC3339): "[a/0/1]",
	} {
		got, _, err := page(t, log, "a", from, 0)
		check(t, err)
		want(t, got, events)
	}
}

func TestCursorRefusals(t *testing.T) {
	log := newProbe(t)
	create(t, log, 1, "a")
	write(t, log, "a", 0, 1)
	_, cursor, err := page(t, log, "a", "", 0)
	check(t, err)
	refused := func(log logstore.Reader, topic, from string, with error) {
		t.Helper()
		if _, _, err := page(t, log, topic, from, 0); !errors.Is(err, with) {
			t.Errorf("%q on %s gave %v, want %v", from, topic, err, with)
		}
	}
	for i := 1; i < len(cursor); i++ {
		refused(log, "a", cursor[:i], consumer.ErrBadCursor)
	}
	refused(log, "b", cursor, consumer.ErrBadCursor)
	refused(newProbe(t), "a", cursor, logstore.ErrStalePosition)
	recreate(t, log, "a")
	write(t, log, "a", 0, 5)
	refused(log, "a", cursor, logstore.ErrStalePosition)
}

func TestCursorDeliversWhatItHasBeforeAGap(t *testing.T) {
	log := newProbe(t)
	create(t, log, 2, "a")
	write(t, log, "a", 0, 4)
	write(t, log, "a", 1, 1)
	_, from, err := page(t, log, "a", "", 1)
	check(t, err)
	log.setFaults(expireBefore(3), nil)
	got, from, err := page(t, log, "a", from, 0)
	check(t, err)
	want(t, got, "[a/1/0]")
	_, _, err = page(t, log, "a", from, 0)
	gap, ok := errors.AsType[*consumer.GapError](err)
	if !ok || !strings.Contains(err.Error(), gap.Cursor) {
		t.Fatalf("got %v", err)
	}
	got, _, err = page(t, log, "a", gap.Cursor, 0)
	check(t, err)
	want(t, got, "[a/0/3]")
}

func TestEachGivesACursorAfterEveryEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newProbe(t)
		c, err := consumer.OpenCursor(t.Context(), log, "a", "")
		check(t, err)
		time.AfterFunc(time.Second, func() {
			create(t, log, 1, "a")
			write(t, log, "a", 0, 3)
		})
		var rests [][]string
		_, err = c.Each(t.Context(), 0, time.Hour, func(_ []byte, cursor string) error {
			rest, _, err := page(t, log, "a", cursor, 0)
			rests = append(rests, rest)
			return err
		})
		check(t, err)
		want(t, rests, "[[a/0/1 a/0/2] [a/0/2] []]")
	})
}

// FuzzTokens adds the checksum itself, to reach the fields behind it.
func FuzzTokens(f *testing.F) {
	log := newProbe(f)
	create(f, log, 2, "a")
	write(f, log, "a", 0, 2)
	groups := openGroups(f, log)
	lease, err := groups.Poll(f.Context(), consumer.PollRequest{Group: "g"})
	check(f, err)
	c, err := consumer.OpenCursor(f.Context(), log, "a", "latest")
	check(f, err)
	for _, token := range []string{lease.Receipt, c.String()} {
		raw, err := base64.RawURLEncoding.DecodeString(token)
		check(f, err)
		f.Add(raw[:len(raw)-crc32.Size])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		sealed := binary.BigEndian.AppendUint32(slices.Clip(body), crc32.ChecksumIEEE(body))
		for _, token := range []string{string(body), base64.RawURLEncoding.EncodeToString(sealed)} {
			_, _, err := page(t, log, "a", token, 0)
			if err != nil && !errors.Is(err, consumer.ErrBadCursor) && !errors.Is(err, logstore.ErrStalePosition) {
				t.Errorf("as a cursor: %v", err)
			}
			err = groups.Extend(t.Context(), consumer.ReceiptRequest{Group: "g", Receipt: token})
			if err != nil && !errors.Is(err, consumer.ErrBadReceipt) && !errors.Is(err, consumer.ErrStaleReceipt) {
				t.Errorf("as a receipt: %v", err)
			}
		}
	})
}
