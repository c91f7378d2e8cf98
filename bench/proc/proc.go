// Package proc starts programs on one core and reads what they cost from Linux.
package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Core is a CPU's number.
type Core int

// Cores picks the first usable CPU for servers and the last for the load.
func Cores() (server, load Core, err error) {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		return 0, 0, err
	}
	var usable []Core
	for cpu := 0; len(usable) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			usable = append(usable, Core(cpu))
		}
	}
	if len(usable) < 2 {
		return 0, 0, errors.New("the benchmark needs two cores: one for the server and one for the load")
	}
	return usable[0], usable[len(usable)-1], nil
}

// Pin moves this process, and the children that it starts later, to the core.
func (c Core) Pin(ctx context.Context) error {
	_, err := Output(exec.CommandContext(ctx, "taskset", "-a", "-p", "-c", strconv.Itoa(int(c)), strconv.Itoa(os.Getpid())))
	return err
}

// Wrap returns a command line that runs the given one on the core.
func (c Core) Wrap(argv ...string) []string {
	return append([]string{"taskset", "-c", strconv.Itoa(int(c))}, argv...)
}

// Command prepares a program that runs on the core and dies with this process.
func (c Core) Command(ctx context.Context, argv ...string) *exec.Cmd {
	argv = c.Wrap(argv...)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// Output runs cmd and returns what it printed. An error carries its complaint.
func Output(cmd *exec.Cmd) (string, error) {
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%v: %w\n%s", cmd, err, exit.Stderr)
	}
	return string(output), err
}

// Process is a running program whose output goes to a file.
type Process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Start runs cmd, writing its output to the file log.
func Start(cmd *exec.Cmd, log string) (*Process, error) {
	output, err := os.Create(log)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, log: log, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Wait reports how it ended
		close(p.exited)
	}()
	return p, nil
}

// Group is the process as a group of one.
func (p *Process) Group() Group { return Group{p.cmd.Process.Pid} }

// Await polls until ready holds. It fails if the process ends first, or after two minutes.
func (p *Process) Await(ready func() bool) error {
	giveUp := time.After(2 * time.Minute)
	for tick := time.Tick(10 * time.Millisecond); !ready(); {
		select {
		case <-tick:
		case <-p.exited:
			return p.failure(p.cmd.ProcessState.String())
		case <-giveUp:
			return p.failure("not ready in time")
		}
	}
	return nil
}

// Wait returns once the process has ended, with its peak memory in MB. That is
// polled: the figure that wait4 gives includes the parent's memory at the fork.
func (p *Process) Wait() (peakMB float64, err error) {
	for tick := time.Tick(10 * time.Millisecond); ; {
		select {
		case <-tick:
			if usage, err := p.Group().Usage(); err == nil {
				peakMB = max(peakMB, usage.PeakMB)
			}
		case <-p.exited:
			if !p.cmd.ProcessState.Success() {
				err = p.failure(p.cmd.ProcessState.String())
			}
			return peakMB, err
		}
	}
}

// Stop asks the process to end and reports whether it did so cleanly.
func (p *Process) Stop() error {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // Wait tells if it had ended
	_, err := p.Wait()
	return err
}

// Kill is kill -9. Killing twice is harmless.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}

func (p *Process) failure(what string) error {
	output, _ := os.ReadFile(p.log)
	return fmt.Errorf("%v: %s\n%s", p.cmd, what, output[max(0, len(output)-2000):])
}
