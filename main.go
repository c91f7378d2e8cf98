// Command footfall is an event-tracking gateway with a built-in log.
package main

import (
	_ "embed"
	"os"

	"footfall/internal/cli"
)

//go:embed openapi.yaml
var openAPI []byte

func main() {
	os.Exit(cli.Main(os.Args[1:], openAPI))
}
