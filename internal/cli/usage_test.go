package cli

import (
	"strings"
	"testing"
)

func TestWrongFiguresAndSinksAreWrongUsage(t *testing.T) {
	for args, want := range map[string]string{
		"size":                            "give one of",
		"size missing.log --servers 1":    "need as many servers",
		"size --events-per-second=-1":     "above zero",
		"export --to ./lake --format xml": "unknown format",
	} {
		if _, err := newParser().Parse(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", args, err, want)
		}
	}
}
