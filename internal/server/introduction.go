package server

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"footfall/internal/config"
)

// introduce prints the next steps. Standard output often ends up in a log, so
// the commands name where the token is and never hold it.
func introduce(w io.Writer, running config.Running, dir string) {
	token := "$FOOTFALL_ADMIN_TOKEN"
	if running.TokenInFile {
		path := filepath.Join(dir, config.AdminTokenFile)
		if absolute, err := filepath.Abs(path); err == nil {
			path = absolute
		}
		token = "$(cat '" + strings.ReplaceAll(path, "'", `'\''`) + "')"
	}
	// These addresses are this machine's own, which a certificate rarely names.
	target := func(url string) string {
		if strings.HasPrefix(url, "https:") {
			return "--insecure '" + url + "'"
		}
		return "'" + url + "'"
	}
	fmt.Fprintf(w, `
Footfall is running. Add this to your pages, with the address that visitors reach:

  <script defer src="%s/footfall.js"></script>

Or send an event by hand:

  curl %s -d '{"type":"pageview","url":"https://shop.example/"}'

Then read it. This waits up to 30 seconds for the first one:

  curl -H "Authorization: Bearer %s" %s

The console is at %s/ and takes the same token.

`, running.PublicURL, target(running.PublicURL+"/v1/events"), token, target(running.AdminURL+"/v1/topics/pageview/events?wait=30s"), running.AdminURL)
}
