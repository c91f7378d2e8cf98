package disk

import "time"

// clock keeps a jump of the wall clock from deleting anything early. It also
// counts the time since the start on the monotonic clock, stamps data with the
// later reading, and judges age by the earlier.
type clock struct {
	wall                 func() time.Time
	wallAtStart, started time.Time
}

func newClock(wall func() time.Time) clock {
	return clock{wall: wall, wallAtStart: wall().Round(0), started: time.Now()}
}

func (c clock) readings() (earlier, later time.Time) {
	wall, steady := c.wall().Round(0), c.wallAtStart.Add(time.Since(c.started))
	if wall.Before(steady) {
		return wall, steady
	}
	return steady, wall
}

func (c clock) now() time.Time {
	earlier, _ := c.readings()
	return earlier
}

func (c clock) stamp() time.Time {
	_, later := c.readings()
	return later
}
