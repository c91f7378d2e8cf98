package sizing

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
)

const (
	hourSeconds = 3600
	// maxHours bounds a Counter's memory to under 300 MB.
	maxHours = 20_000
	// maxIdleHours without an event are quiet time. More is a hole in the
	// record, or a stray timestamp, and would drag every average down.
	maxIdleHours = 24
	// A peak is a lone spike if no more seconds than this reach half of it.
	spikeSeconds = 3
	chartColumns = 60
)

// Counter counts events by the second, in any order. The zero value is ready.
type Counter struct {
	hours  map[int64]*[hourSeconds]uint32
	events int64
}

// Add counts one event.
func (c *Counter) Add(t time.Time) error {
	hour := t.Truncate(time.Hour).Unix() / hourSeconds
	if c.hours[hour] == nil {
		if len(c.hours) == maxHours {
			return fmt.Errorf("the traffic is spread over more than %d hours: give a shorter stretch of it", maxHours)
		} else if c.hours == nil {
			c.hours = map[int64]*[hourSeconds]uint32{}
		}
		c.hours[hour] = new([hourSeconds]uint32)
	}
	c.hours[hour][t.Unix()-hour*hourSeconds]++
	c.events++
	return nil
}

// seconds yields each second on record with its count, in order.
func (c *Counter) seconds(yield func(unix int64, count uint32) bool) {
	var idle [hourSeconds]uint32
	hours := slices.Sorted(maps.Keys(c.hours))
	apart := func(i int) bool { return i == 0 || i == len(hours) || hours[i]-hours[i-1]-1 > maxIdleHours }
	emit := func(hour int64, counts []uint32, from int) bool {
		for second := from; second < len(counts); second++ {
			if !yield(hour*hourSeconds+int64(second), counts[second]) {
				return false
			}
		}
		return true
	}
	for i, hour := range hours {
		counts, from := c.hours[hour][:], 0
		if apart(i) {
			from = slices.IndexFunc(counts, func(n uint32) bool { return n > 0 })
		}
		for apart(i+1) && counts[len(counts)-1] == 0 {
			counts = counts[:len(counts)-1]
		}
		if !emit(hour, counts, from) {
			return
		}
		for next := hour + 1; !apart(i+1) && next < hours[i+1]; next++ {
			if !emit(next, idle[:], 0) {
				return
			}
		}
	}
}

// Traffic describes a rate over time, in events a second.
type Traffic struct {
	Events int64     `json:"events"`
	From   time.Time `json:"from"`
	Until  time.Time `json:"until"` // the last second
	// Seconds leaves out holes of more than a day.
	Seconds int64   `json:"seconds"`
	Mean    float64 `json:"mean_per_s"`
	Peak    Peak    `json:"peak"`
	// Sustained has the busiest stretch of each length that the record is long enough for.
	Sustained   []Peak            `json:"sustained"`
	Percentiles map[string]uint32 `json:"percentiles_per_s"`
	LoneSpike   bool              `json:"lone_spike"`
	// PlanFor is the peak, or for a lone spike the busiest ten seconds.
	PlanFor float64 `json:"plan_for_per_s"`
	// Chart is the busiest second in each of up to 60 equal stretches.
	Chart []uint32 `json:"chart"`
}

// Peak is the busiest stretch of a length.
type Peak struct {
	Seconds int       `json:"seconds"`
	From    time.Time `json:"from"`
	Rate    float64   `json:"per_s"`
}

// PercentileNames lists the keys of Traffic.Percentiles in order.
func PercentileNames() []string { return []string{"p50", "p90", "p99", "p99.9"} }

// Traffic sums up what was counted.
func (c *Counter) Traffic() (Traffic, error) {
	if c.events == 0 {
		return Traffic{}, errors.New("there is no event to measure")
	}
	t := Traffic{Events: c.events, Sustained: []Peak{}, Percentiles: map[string]uint32{}}
	secondsWith := map[uint32]int64{}
	for unix, count := range c.seconds {
		if t.Until = time.Unix(unix, 0).UTC(); t.Seconds == 0 {
			t.From = t.Until
		}
		secondsWith[count]++
		t.Seconds++
	}
	t.Mean, t.Peak = rounded(float64(t.Events)/float64(t.Seconds)), c.busiest(1)
	for _, length := range []int{10, 60, 300, hourSeconds} {
		if peak := c.busiest(length); peak.Rate > 0 {
			t.Sustained = append(t.Sustained, peak)
		}
	}
	var below, nearPeak int64
	for _, count := range slices.Sorted(maps.Keys(secondsWith)) {
		for i, perMille := range []int64{500, 900, 990, 999} {
			if below*1000 < perMille*t.Seconds {
				t.Percentiles[PercentileNames()[i]] = count
			}
		}
		if below += secondsWith[count]; 2*float64(count) >= t.Peak.Rate {
			nearPeak += secondsWith[count]
		}
	}
	if t.PlanFor, t.LoneSpike = t.Peak.Rate, nearPeak <= spikeSeconds && len(t.Sustained) > 0; t.LoneSpike {
		t.PlanFor = t.Sustained[0].Rate
	}
	t.Chart = make([]uint32, min(chartColumns, t.Seconds))
	i := int64(0)
	for _, count := range c.seconds {
		column := &t.Chart[i*int64(len(t.Chart))/t.Seconds]
		*column, i = max(*column, count), i+1
	}
	return t, nil
}

// busiest has a rate of zero where no stretch of the record is that long.
func (c *Counter) busiest(length int) Peak {
	peak, window := Peak{Seconds: length}, make([]uint32, length)
	var sum, best, since int64
	last := int64(math.MinInt64)
	for unix, count := range c.seconds {
		if unix != last+1 {
			clear(window)
			sum, since = 0, unix
		}
		slot := &window[(unix-since)%int64(length)]
		sum, *slot, last = sum+int64(count)-int64(*slot), count, unix
		if start := unix - int64(length) + 1; sum > best && start >= since {
			best, peak.From = sum, time.Unix(start, 0).UTC()
		}
	}
	peak.Rate = rounded(float64(best) / float64(length))
	return peak
}
