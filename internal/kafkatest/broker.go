package kafkatest

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"syscall"
	"time"
)

// Broker is one node of a Cluster. Use it from one goroutine at a time.
type Broker struct {
	Addr string // the same after a restart
	// Listeners has the address of each of Options.Listeners.
	Listeners map[string]string
	Dir       string // its data; its output is in Dir + ".log"

	cluster *Cluster
	process *os.Process
	exited  chan struct{}
}

func (b *Broker) configFile() string { return b.Dir + ".properties" }

// PID identifies the broker's latest process.
func (b *Broker) PID() int { return b.process.Pid }

// Kill ends the broker at once, as a crash would. Killing twice is harmless.
func (b *Broker) Kill() {
	if b.process != nil {
		_ = b.process.Kill() // fails only if it has ended
		<-b.exited
	}
}

// Freeze stops the broker with its connections open, as a hung machine would.
func (b *Broker) Freeze() error { return b.process.Signal(syscall.SIGSTOP) }

// Thaw lets a frozen broker go on.
func (b *Broker) Thaw() error { return b.process.Signal(syscall.SIGCONT) }

// Restart kills the broker if it runs, starts it on the same data and returns
// once it serves. That takes a majority of the cluster, so restart several
// brokers concurrently.
func (b *Broker) Restart(ctx context.Context) error {
	b.Kill()
	output, err := os.Create(b.Dir + ".log")
	if err != nil {
		return err
	}
	defer func() { _ = output.Close() }()
	server := b.cluster.Command(context.WithoutCancel(ctx), "kafka.Kafka", b.configFile())
	server.Stdout, server.Stderr = output, output
	if err := server.Start(); err != nil {
		return fmt.Errorf("start a broker: %w", err)
	}
	exited := make(chan struct{})
	b.process, b.exited = server.Process, exited
	go func() {
		_ = server.Wait() // brokers end by being killed
		close(exited)
	}()

	for tick := time.Tick(100 * time.Millisecond); ; {
		select {
		case <-tick:
		case <-exited:
			err = fmt.Errorf("it ended with %v", server.ProcessState)
		case <-ctx.Done():
			err = ctx.Err()
		}
		text, _ := os.ReadFile(output.Name())
		if err != nil {
			return fmt.Errorf("start broker %s: %w\n%s", b.Addr, err, text[max(0, len(text)-4096):])
		}
		if bytes.Contains(text, []byte("Kafka Server started")) {
			return nil
		}
	}
}
