// Package demo is what `footfall demo` puts around a server: a small shop and
// synthetic visitors.
package demo

import (
	"bytes"
	"context"
	"hash/crc32"
	"math"
	"time"

	"footfall/internal/traffic"
)

const (
	// peakRate is the events a second at the busiest, which is now.
	peakRate   = 0.5
	batchBytes = 1 << 20
	day        = 24 * time.Hour
)

// Send posts events, one a line.
type Send func(ctx context.Context, lines []byte) error

// Visitors is the traffic of a growing shop.
type Visitors struct {
	generator *traffic.Generator
	now       time.Time
	send      Send
}

// NewVisitors opens the shop some days ago.
func NewVisitors(days int, send Send) *Visitors {
	now := time.Now()
	start := now.Add(-time.Duration(days)*day - time.Hour)
	return &Visitors{traffic.New(traffic.Options{Seed: 1, Rate: peakRate, Start: start}), now, send}
}

// History sends the events up to now.
func (v *Visitors) History(ctx context.Context) error {
	var lines []byte
	for more := true; more; {
		lines = v.appendNext(lines)
		if more = v.generator.Time().Before(v.now); len(lines) >= batchBytes || !more && len(lines) > 0 {
			if err := v.send(ctx, lines); err != nil {
				return err
			}
			lines = lines[:0]
		}
	}
	return nil
}

// Live sends each further event when its time comes, until ctx ends.
func (v *Visitors) Live(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Until(v.generator.Time())):
		}
		if err := v.send(ctx, v.appendNext(nil)); err != nil {
			return err
		}
	}
}

// appendNext thins the generator's steady stream by whole visitors, and has a
// third of those who are left be regulars.
func (v *Visitors) appendNext(lines []byte) []byte {
	const idBytes, regularBytes = 36, 3
	start, share := len(lines), busyness(v.now.Sub(v.generator.Time()))
	lines = v.generator.Append(lines)
	_, id, _ := bytes.Cut(lines[start:], []byte(`"visitor_id":"`))
	lot := crc32.ChecksumIEEE(id[:idBytes])
	if float64(lot) > share*math.MaxUint32 {
		return lines[:start]
	}
	if lot%3 == 0 {
		copy(id[regularBytes:idBytes], "5e1c7-0d2a-4b6f-9c31-7a48e0b2d5f6")
	}
	return lines
}

// busyness is the share of today's peak that the shop had some time ago.
func busyness(ago time.Duration) float64 {
	if ago <= 0 {
		return 1
	}
	days := float64(ago) / float64(day)
	wave := func(period, depth float64) float64 { return 1 - depth*(1-math.Cos(2*math.Pi*days/period))/2 }
	return math.Exp(-days/22) * wave(1, 0.85) * wave(7, 0.3)
}
