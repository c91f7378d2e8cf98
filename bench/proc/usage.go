package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Group is the process ids that make up one system, such as a bridge and its broker.
type Group []int

// Usage is what a group has used so far.
type Usage struct {
	CPU              time.Duration
	MemoryMB, PeakMB float64 // resident
	DiskReadMB       float64 // what the page cache could not serve
}

// Usage sums over the group.
func (g Group) Usage() (Usage, error) {
	var sum Usage
	for _, pid := range g {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return sum, err
		}
		status, statusErr := process.NewStatus()
		disk, diskErr := process.IO()
		// The clock of clock_getcpuclockid(3). /proc counts only whole ticks.
		var cpu unix.Timespec
		if err := errors.Join(statusErr, diskErr, unix.ClockGettime(int32(^pid<<3|2), &cpu)); err != nil {
			return sum, err
		}
		sum.CPU += time.Duration(cpu.Nano())
		sum.MemoryMB += float64(status.VmRSS) / 1e6
		sum.PeakMB += float64(status.VmHWM) / 1e6
		sum.DiskReadMB += float64(disk.ReadBytes) / 1e6
	}
	return sum, nil
}

// Signal sends a signal to each process.
func (g Group) Signal(signal unix.Signal) (err error) {
	for _, pid := range g {
		err = errors.Join(err, unix.Kill(pid, signal))
	}
	return err
}

// ResetPeak makes Usage.PeakMB count from now.
func (g Group) ResetPeak() error {
	for _, pid := range g {
		if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0); err != nil {
			return err
		}
	}
	return nil
}

// Settle returns once the group has used under a tenth of a core for a moment.
func (g Group) Settle(ctx context.Context) (Usage, error) {
	const moment = 200 * time.Millisecond
	before, err := g.Usage()
	for err == nil && ctx.Err() == nil {
		time.Sleep(moment)
		var after Usage
		if after, err = g.Usage(); after.CPU-before.CPU < moment/10 {
			return after, err
		}
		before = after
	}
	return before, errors.Join(err, ctx.Err())
}
