package kafkatest

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Version is the release of Apache Kafka that Install fetches.
const Version = "4.4.0"

//go:embed pom.xml
var pom []byte

// ToolsDir is where fetched programs live: $TOOLS, else .tools at the root of
// the repository.
func ToolsDir(ctx context.Context) (string, error) {
	if dir := os.Getenv("TOOLS"); dir != "" {
		return filepath.Abs(dir)
	}
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "footfall").Output()
	if err != nil {
		return "", fmt.Errorf("find the repository (or set TOOLS): %w", err)
	}
	return filepath.Join(strings.TrimSpace(string(root)), ".tools"), nil
}

// Install fetches Kafka with Maven, unless it is there already, and returns
// its class path. Several processes may call it at once.
func Install(ctx context.Context) (string, error) {
	tools, err := ToolsDir(ctx)
	if err != nil {
		return "", err
	}
	jars := filepath.Join(tools, "kafka-"+Version)
	classPath := filepath.Join(jars, "*")
	if _, err := os.Stat(jars); err == nil {
		return classPath, nil
	}
	if err := os.MkdirAll(tools, 0o750); err != nil {
		return "", err
	}
	work, err := os.MkdirTemp(tools, "fetch-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(work) }()
	if err := os.WriteFile(filepath.Join(work, "pom.xml"), pom, 0o600); err != nil {
		return "", err
	}
	maven := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "-Dkafka.version="+Version,
		"-DoutputDirectory=jars", "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies")
	maven.Dir = work
	if output, err := maven.CombinedOutput(); err != nil {
		return "", fmt.Errorf("fetch Kafka, which needs Maven and Java 17 or newer: %w\n%s", err, output)
	}
	// The folder appears whole or not at all. It exists if another process won.
	if err := os.Rename(filepath.Join(work, "jars"), jars); err != nil && !os.IsExist(err) {
		return "", err
	}
	return classPath, nil
}
