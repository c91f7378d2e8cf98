version: "2"

run:
  build-tags: [integration]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - sloglint
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    gocognit:
      min-complexity: 35
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point one way:
    # server -> api -> ingest, consumer -> enrich, logstore, event.
    depguard:
      rules:
        event:
          files: ["${base-path}/event/**", "!$test"]
          deny:
            - { pkg: footfall/logstore, desc: event is the bottom layer }
        bottom:
          files: ["${base-path}/event/**", "${base-path}/logstore/**", "!$test"]
          deny:
            - { pkg: footfall/enrich, desc: events and the log know no enrichment }
        below-consumer:
          files: ["${base-path}/event/**", "${base-path}/logstore/**", "${base-path}/enrich/**", "${base-path}/ingest/**", "!$test"]
          deny:
            - { pkg: footfall/consumer, desc: the write path never imports the read path }
        below-ingest:
          files: ["${base-path}/event/**", "${base-path}/logstore/**", "${base-path}/enrich/**", "${base-path}/consumer/**", "!$test"]
          deny:
            - { pkg: footfall/ingest, desc: only api and the wiring import ingest }
        below-api:
          files: ["${base-path}/event/**", "${base-path}/logstore/**", "${base-path}/enrich/**", "${base-path}/ingest/**", "${base-path}/consumer/**", "!$test"]
          deny:
            - { pkg: footfall/api, desc: api sits above this package }
        ingest:
          files: ["${base-path}/ingest/**", "!$test"]
          deny:
            - { pkg: net/http, desc: ingest knows no HTTP }
        wiring:
          files: ["$all", "!${base-path}/main.go", "!${base-path}/internal/cli/**", "!${base-path}/internal/server/**", "!$test"]
          deny:
            - { pkg: footfall/internal/server, desc: nothing imports the wiring }
            - { pkg: footfall/internal/config, desc: packages take their own options }
            - { pkg: footfall/internal/cli, desc: nothing imports the commands }
        backends:
          files: ["$all", "!${base-path}/logstore/*/**", "!${base-path}/internal/cli/**", "!${base-path}/internal/server/**", "!${base-path}/bench/**", "!$test"]
          deny:
            - { pkg: footfall/logstore/disk, desc: only the wiring names a backend }
            - { pkg: footfall/logstore/kafka, desc: only the wiring names a backend }
  exclusions:
    presets: [std-error-handling, common-false-positives]
    rules:
      - path: _test\.go
        linters: [gocognit, bodyclose]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
