package config

import (
	"cmp"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"

	"footfall/consumer/export"
	"footfall/internal/units"
)

func parse(t testing.TB, file string, args ...string) (*Serve, *kong.Context, error) {
	t.Helper()
	if file != "" {
		path := filepath.Join(t.TempDir(), "footfall.yaml")
		if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
			t.Fatal(err)
		}
		args = append(args, "--config", path)
	}
	var cli struct {
		Serve Serve `cmd:""`
	}
	ctx, err := kong.Must(&cli, Env("serve")).Parse(append([]string{"serve"}, args...))
	cli.Serve.Config = ""
	return &cli.Serve, ctx, err
}

func mustParse(t *testing.T, file string, args ...string) *Serve {
	t.Helper()
	s, _, err := parse(t, file, args...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestEveryFlagIsAVariableAKeyAndDocumented(t *testing.T) {
	t.Run("built in", func(t *testing.T) {
		testFlags(t, func(f *kong.Flag) bool { return f.Group == nil || f.Group.Key != "Kafka" })
	})
	t.Run("on Kafka", func(t *testing.T) {
		testFlags(t, func(f *kong.Flag) bool { return !strings.HasPrefix(f.Name, "tier") })
	})
}

func testFlags(t *testing.T, goTogether func(*kong.Flag) bool) {
	samples := map[string]string{
		"string": "127.0.0.9:9", "int": "7", "float64": "2.5", "bool": "false", "[]string": "a.example,b.example",
		"units.Size": "3GiB", "units.Duration": "2h", "slog.Level": "debug", "config.LogFormat": "json",
		"config.Codec": "lz4", "[]config.Proxy": "10.1.0.0/16,::1", "config.Ack": "Local", "config.SASL": "scram-sha-512",
		"kafka": "a:1,b:2", "advertise": "https://a.example:1",
	}
	manual, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	defaults, ctx, _ := parse(t, "")
	var args []string
	var file string
	env := map[string]string{}
	for _, flag := range ctx.Selected().Flags {
		if !strings.Contains(string(manual), "`--"+flag.Name) {
			t.Errorf("docs/configuration.md lacks --%s", flag.Name)
		}
		if flag.Name != "config" && goTogether(flag) {
			sample := cmp.Or(samples[flag.Name], samples[flag.Target.Type().String()])
			args = append(args, "--"+flag.Name+"="+sample)
			file += flag.Name + ": " + sample + "\n"
			env[EnvName(flag.Name)] = sample
		}
	}
	byFlag := mustParse(t, "", args...)
	if reflect.DeepEqual(byFlag, defaults) {
		t.Fatal("the flags changed nothing")
	}
	if byFile := mustParse(t, file); !reflect.DeepEqual(byFile, byFlag) {
		t.Errorf("file:  %+v\nflags: %+v", byFile, byFlag)
	}
	for name, value := range env {
		t.Setenv(name, value)
	}
	if byEnv := mustParse(t, ""); !reflect.DeepEqual(byEnv, byFlag) {
		t.Errorf("env:   %+v\nflags: %+v", byEnv, byFlag)
	}
}

func TestFlagsOutrankTheEnvironmentWhichOutranksTheFile(t *testing.T) {
	t.Setenv("FOOTFALL_PARTITIONS", "2")
	t.Setenv("FOOTFALL_ADMIN_LISTEN", ":2")
	t.Setenv("FOOTFALL_LISTEN", "")
	t.Setenv("FOOTFALL_COMPRESSION", "")
	s := mustParse(t, "partitions: 3\nadmin-listen: ':3'\nlisten: ':3'\ntrusted-proxy: [10.0.0.0/8]", "--partitions=1", "--trusted-proxy=none")
	if s.Partitions != 1 || s.AdminListen != ":2" || s.Listen != ":3" || s.Compression != "zstd" || len(s.Proxies().Trusted) != 0 {
		t.Errorf("%+v", s)
	}
}

func TestAFileAsPeopleSaveIt(t *testing.T) {
	s := mustParse(t, "\ufeff---\r\n# ours\r\n\r\nAdmin_Token: 007\r\ncompression: LZ4\r\nretention: 90d\r\ngeoip:\r\nown-domain:\r\n  - a.example\r\n  - b.example\r\n")
	if s.AdminToken != "007" || s.Compression != "lz4" || time.Duration(s.Retention) != 90*24*time.Hour || len(s.OwnDomain) != 2 {
		t.Errorf("%+v", s)
	}
	if !reflect.DeepEqual(mustParse(t, "# nothing yet\n"), mustParse(t, "")) {
		t.Error("a file of comments changed a setting")
	}
}

func TestSinks(t *testing.T) {
	got := mustParse(t, "exports:\n- name: a\n  to: out\n  topics: x, y\n  skip-gaps: true\n  interval: 1m\n- {name: b, to: out2, topics: [z]}").Exports
	want := []export.Config{
		{Name: "a", To: "out", Topics: []string{"x", "y"}, SkipGaps: true, Interval: units.Duration(time.Minute)},
		{Name: "b", To: "out2", Topics: []string{"z"}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%+v", got)
	}
}

func TestFaultsNameThePlaceAndTheRemedy(t *testing.T) {
	for file, want := range map[string]string{
		"listen: ':1'\nretenshun: 1d":               "line 2: retenshun: no such setting",
		"retention: 30":                             `line 1: retention: "30" is not a duration`,
		"admin-listen: ':1'\nadmin_listen: x":       "line 2: admin_listen: already set on line 1",
		"compression: brotli":                       "use one of",
		"partitions: [1]":                           "one plain value",
		"partitions: 0":                             "1 to 256",
		"listen: 8080":                              "like :8080",
		"trusted-proxy: []":                         "one or more",
		"trusted-proxy: 10.0.0.0/33":                "is not a range",
		"tls-cert: a.pem":                           "go together",
		"exports:\n- name: a\n  too: b":             "line 3: too: a sink has no such key",
		"exports:\n  to: b":                         "takes a list",
		"exports:\n- {name: a, to: b, format: xls}": "xls",
		"partitions=4":                              "key: value",
		"partitions: 1\n---\npartitions: 2":         "second document",
	} {
		if _, _, err := parse(t, file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v; want %q", file, err, want)
		}
	}
}

func TestKafkaSettingsThatMakeNoSenseAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"--ack=local":                              "need --kafka",
		"--replicas=1":                             "need --kafka",
		"--kafka-password=hush":                    "need --kafka",
		"--kafka=a":                                "broker 1 of --kafka",
		"--kafka=a:1,me:hush@b:2":                  "broker 2 of --kafka",
		"--kafka=a:1 --ack=all":                    "replicated or local",
		"--kafka=a:1 --min-insync=4":               "--replicas is 3",
		"--kafka=a:1 --tier=out":                   "--tier belongs",
		"--kafka=a:1 --flush-interval=1s":          "only --ack local",
		"--kafka=a:1 --kafka-password=hush":        "go together",
		"--kafka=a:1 --kafka-key=k":                "go together",
		"--kafka=a:1 --kafka-sasl=gssapi":          "scram-sha-256",
		"--kafka=a:1 --advertise=10.0.0.5:1":       "like http://",
		"--kafka=a:1 --advertise=http://me:hush@a": "like http://",
	} {
		if _, _, err := parse(t, "", strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: %v; want %q and no password", args, err, want)
		}
	}
	if s := mustParse(t, "kafka: a:1, b:2\nreplicas: 1"); !reflect.DeepEqual(s.Brokers, []string{"a:1", "b:2"}) {
		t.Errorf("brokers %q", s.Brokers)
	}
}

func FuzzSettingsFile(f *testing.F) {
	f.Add("partitions: &n 3\nflush-messages: *n\ntrusted-proxy: [none]\nexports:\n  - to: out\n")
	f.Fuzz(func(t *testing.T, file string) {
		if s, _, err := parse(t, file); err == nil && s.TopicDefaults().Validate() != nil {
			t.Errorf("accepted %+v", s)
		}
	})
}
