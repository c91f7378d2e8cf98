package testparts

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// S3Server is a SeaweedFS with one empty bucket. It has Stop and Start.
type S3Server struct {
	*process

	Endpoint             string // http://127.0.0.1:port
	Bucket, Region       string
	AccessKey, SecretKey string
}

// S3 starts an S3 server that lasts until the test ends.
func S3(t testing.TB) *S3Server {
	t.Helper()
	ports := freePorts(t, 8)
	host := "127.0.0.1:" + ports[0]
	s := &S3Server{
		process: newProcess(t), Endpoint: "http://" + host, Bucket: "footfall", Region: "us-east-1",
		AccessKey: "test-access-key", SecretKey: "test-secret-key",
	}
	identities := fmt.Sprintf(`{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
		"credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, s.AccessKey, s.SecretKey)
	must(t, os.WriteFile(filepath.Join(s.dir, "s3.json"), []byte(identities), 0o600))
	s.halt = os.Kill
	s.args = []string{
		"weed", "server", "-dir=" + s.dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.peers=none", "-master.volumeSizeLimitMB=1024", "-volume.max=64", "-volume.minFreeSpace=0",
		"-s3", "-s3.config=s3.json", "-s3.port.iceberg=0",
		"-s3.localSocket=" + filepath.Join(s.dir, "s3.sock"), "-filer.localSocket=" + filepath.Join(s.dir, "filer.sock"),
	}
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		s.args = append(s.args, "-"+part+".port="+ports[2*i], "-"+part+".port.grpc="+ports[2*i+1])
	}
	client, err := minio.New(host, &minio.Options{
		Creds: credentials.NewStaticV4(s.AccessKey, s.SecretKey, ""), Region: s.Region, MaxRetries: 1,
	})
	must(t, err)
	// The server answers before it can store, so only a write proves it ready.
	s.ready = func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		_ = client.MakeBucket(ctx, s.Bucket, minio.MakeBucketOptions{}) // it exists after a restart
		if _, err := client.PutObject(ctx, s.Bucket, "ready", strings.NewReader("?"), 1, minio.PutObjectOptions{}); err != nil {
			return err
		}
		return client.RemoveObject(ctx, s.Bucket, "ready", minio.RemoveObjectOptions{})
	}
	s.Start()
	return s
}

// URL returns s3://bucket/prefix.
func (s *S3Server) URL(prefix string) string { return "s3://" + s.Bucket + "/" + prefix }

// Env returns the variables that point a child process at the server.
func (s *S3Server) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.Endpoint, "AWS_ENDPOINT_URL_S3=" + s.Endpoint, "AWS_REGION=" + s.Region,
		"AWS_ACCESS_KEY_ID=" + s.AccessKey, "AWS_SECRET_ACCESS_KEY=" + s.SecretKey, "AWS_SESSION_TOKEN=",
		"AWS_EC2_METADATA_DISABLED=true",
	}
}

// Setenv points this process at the server until the test ends.
func (s *S3Server) Setenv(t testing.TB) {
	t.Helper()
	for _, variable := range s.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}
