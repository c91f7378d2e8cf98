package system

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"footfall/bench/load"
	"footfall/bench/must"
	"footfall/bench/proc"
	"footfall/internal/kafkatest"
)

// Bridge is a broker behind the HTTP bridge, both on the server's core.
type Bridge struct {
	System
	Client *Client
	Kafka  *kafkatest.Cluster // nil for other brokers
}

func (r *Rig) bridge(ctx context.Context, name, kind string, broker proc.Group, args ...string) *Bridge {
	addr, _ := freeAddr(ctx)
	b := &Bridge{Client: NewClient(addr, "")}
	b.System = System{
		Name:   name,
		Target: load.Target{Addr: addr, Path: "/v1/events"},
		Procs:  append(broker, r.serve(ctx, addr, append([]string{r.Bridge, kind, addr}, args...)...)...),
	}
	if broker != nil {
		b.Replay = func(ctx context.Context, to io.Writer) { b.Client.Get(ctx, "/v1/events", Into(to)) }
	}
	return b
}

// Empty starts a chi handler that does nothing.
func (r *Rig) Empty(ctx context.Context) *System {
	return &r.bridge(ctx, "empty chi handler", "empty", nil).System
}

// NATS starts JetStream, with its default of no sync before a reply or with sync_always.
func (r *Rig) NATS(ctx context.Context, sync bool) *Bridge {
	name, interval := "NATS JetStream", ""
	if sync {
		name, interval = name+", sync_always", ", sync_interval: always"
	}
	addr, _ := freeAddr(ctx)
	dir := r.TempDir()
	config := filepath.Join(dir, "nats.conf")
	must.Do(os.WriteFile(config, fmt.Appendf(nil, "listen: %q\njetstream { store_dir: %q%s }\n", addr, dir, interval), 0o600))
	b := r.bridge(ctx, name, "nats", r.serve(ctx, addr, r.goProgram(ctx, natsServer), "-c", config), addr)
	b.Stored = func() float64 { return Bytes(dir, "*.blk") }
	return b
}

// Kafka starts one broker, with its default of no sync or with flush.messages=1.
func (r *Rig) Kafka(ctx context.Context, sync bool) *Bridge {
	name, settings := "Kafka", map[string]string{"num.partitions": "4"}
	if sync {
		name, settings["log.flush.interval.messages"] = name+", flush.messages=1", "1"
	}
	// The heap is that of Kafka's start script. On one core the serial
	// collector does less work than that script's G1.
	java := r.ServerCore.Wrap("java", "-Xms1g", "-Xmx1g", "-XX:+UseSerialGC")
	cluster := must.Get(kafkatest.Start(ctx, r.TempDir(), kafkatest.Options{Settings: settings, Java: java}))
	r.Defer(cluster.Close)
	broker := cluster.Brokers[0]
	b := r.bridge(ctx, name, "kafka", proc.Group{broker.PID()}, broker.Addr)
	b.Kafka = cluster
	b.Stored = func() (total float64) {
		// Indexes are left out: their files are sized ahead of their use.
		for _, partition := range must.Get(filepath.Glob(filepath.Join(broker.Dir, "[a-z]*-[0-9]*"))) {
			total += Bytes(partition, "*.log")
		}
		return total
	}
	return b
}

// VictoriaLogs starts it with one stream for each event type. It replies
// before it has stored anything.
func (r *Rig) VictoriaLogs(ctx context.Context) *System {
	addr, _ := freeAddr(ctx)
	client := NewClient(addr, "")
	return &System{
		Name:   "VictoriaLogs",
		Target: load.Target{Addr: addr, Path: "/insert/jsonline?_stream_fields=type&_time_field=time&_msg_field=url"},
		Procs:  r.serve(ctx, addr, r.goProgram(ctx, victoriaLogs), "-httpListenAddr", addr, "-storageDataPath", r.TempDir()),
		Flush:  func(ctx context.Context) { client.Post(ctx, "/internal/force_flush", nil) },
		Replay: func(ctx context.Context, to io.Writer) {
			client.Get(ctx, "/select/logsql/query?query=*+|+fields+id", Into(to))
		},
	}
}

// Nginx starts one process that answers beacons with 204, and serves the files
// under root by sendfile.
func (r *Rig) Nginx(ctx context.Context, root string) *System {
	addr, _ := freeAddr(ctx)
	dir := r.TempDir()
	config := filepath.Join(dir, "nginx.conf")
	must.Do(os.WriteFile(config, fmt.Appendf(nil, `daemon off; master_process off; pid pid;
events { worker_connections 1024; }
http {
	access_log off; sendfile on; tcp_nopush on; keepalive_requests 1000000000;
	client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
	server { listen %s; root %q; location = /v1/events { return 204; } }
}
`, addr, root), 0o600))
	nginx := r.Debian(ctx, "nginx", "/usr/sbin/nginx")
	return &System{
		Name:   "nginx, return 204",
		Target: load.Target{Addr: addr, Path: "/v1/events"},
		Procs:  r.serve(ctx, addr, nginx, "-p", dir, "-c", config, "-e", "stderr"),
	}
}
