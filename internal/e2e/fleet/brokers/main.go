// Brokers runs three Kafka brokers on loopback until it is interrupted, as the
// fleet's tests do, and prints their addresses. It is what make kafka runs.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"footfall/internal/kafkatest"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	dir, err := os.MkdirTemp("", "footfall-kafka-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	fmt.Fprintf(os.Stderr, "Starting three brokers of Kafka %s in %s\n", kafkatest.Version, dir)
	cluster, err := kafkatest.Start(ctx, dir, kafkatest.Options{Brokers: 3})
	if err != nil {
		return err
	}
	defer cluster.Close()
	addresses := strings.Join(cluster.Addrs(), ",")
	fmt.Println(addresses)
	fmt.Fprintf(os.Stderr, "Start a gateway with: ./footfall serve --data gateway-1 --kafka %s\nCtrl-C stops the brokers and deletes their data.\n", addresses)
	<-ctx.Done()
	return nil
}
