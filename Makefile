# Where `make integration` installs what its tests need.
TOOLS ?= .tools
LINT_VERSION = 2.15.0
NFPM_VERSION = 2.46.3

export PATH := $(abspath $(TOOLS))/bin:$(PATH)

.PHONY: build test race lint web tools integration kafka bench nfpm release

build:
	CGO_ENABLED=0 go build -trimpath -o footfall .

test:
	go test ./...
	cd bench && go test ./...

# The slowest package starts first.
race:
	CGO_ENABLED=1 go test -race ./logstore/disk ./...

lint:
	golangci-lint version --short 2>/dev/null | grep -qx '$(LINT_VERSION)' || \
		GOBIN=$(abspath $(TOOLS))/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)
	env golangci-lint run ./...
	cd bench && golangci-lint run ./...
	.ci/check-test-names

# Checks the TypeScript and rebuilds the committed assets.
web:
	cd web && npm ci && npm run check && npm run build

tools: nfpm
	.ci/install-tools $(TOOLS)

# Packages take turns: each starts servers and browsers of its own.
integration: tools
	.ci/check-test-names
	go test -tags integration -run '^TestIntegration' -count 1 -p 1 -timeout 20m ./...

# Three brokers on loopback, until Ctrl-C. The integration tests start the same.
kafka:
	go run ./internal/e2e/fleet/brokers

bench:
	cd bench && go run . $(ARGS)

nfpm:
	GOBIN=$(abspath $(TOOLS))/bin go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v$(NFPM_VERSION)

# TARGETS=linux/amd64 builds that one alone.
release: nfpm
	deploy/release dist $(TARGETS)
