package api_test

import (
	"bufio"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"footfall/api"
)

// pipeListener accepts one end of a pipe, whose clock synctest controls.
type pipeListener struct {
	net.Listener
	conn net.Conn
}

type closablePipe struct{ net.Conn }

func (closablePipe) CloseWrite() error { return nil }

func (l pipeListener) Accept() (net.Conn, error) { return closablePipe{l.conn}, nil }

func beaconPipe(t *testing.T) (server, client net.Conn) {
	t.Helper()
	server, client = net.Pipe()
	server, err := api.BeaconListener(pipeListener{conn: server}).Accept()
	if err != nil {
		t.Fatal(err)
	}
	return server, client
}

func TestBeaconConnTimesOutAtTheLastDeadlineSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		conn, _ := beaconPipe(t)
		for range 500 {
			use := []func([]byte) (int, error){conn.Read, conn.Write}[random.IntN(2)]
			failed := make(chan error, 1)
			last := time.Now().Add(time.Hour)
			_ = conn.SetDeadline(last)
			go func() { _, err := use(make([]byte, 8)); failed <- err }()
			for range 1 + random.IntN(4) {
				synctest.Wait()
				if random.IntN(3) == 0 { // no deadline, for longer than any that was set
					_ = conn.SetDeadline(time.Time{})
					time.Sleep(2 * time.Hour)
				}
				last = time.Now().Add(time.Duration(2+random.IntN(100)) * time.Second)
				_ = conn.SetDeadline(last)
				time.Sleep(time.Second)
			}
			if err := <-failed; !errors.Is(err, os.ErrDeadlineExceeded) || !time.Now().Equal(last) {
				t.Fatalf("got %v at %v, want a timeout at %v", err, time.Now(), last)
			}
		}
	})
}

func TestBeaconConnFinishesAWriteThatOutlastsAnOldDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, client := beaconPipe(t)
		_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
		_ = conn.SetWriteDeadline(time.Now().Add(time.Minute))
		go func() {
			defer conn.Close()
			if n, err := io.WriteString(conn, "first, then the rest"); n != 20 || err != nil {
				t.Errorf("wrote %d bytes: %v", n, err)
			}
		}()
		front := make([]byte, 5)
		_, _ = io.ReadFull(client, front)
		time.Sleep(2 * time.Second)
		if rest, _ := io.ReadAll(client); string(front)+string(rest) != "first, then the rest" {
			t.Errorf("got %q and %q", front, rest)
		}
	})
}

func TestBeaconConnLosesNothingToAReaderOfSingleBytes(t *testing.T) {
	conn, client := beaconPipe(t)
	go func() { _, _ = io.WriteString(client, "one by one\n") }()
	if line, err := bufio.NewReader(iotest.OneByteReader(conn)).ReadString('\n'); line != "one by one\n" {
		t.Errorf("got %q: %v", line, err)
	}
}
