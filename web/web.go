// Package web holds what Footfall serves to browsers. The sources are
// TypeScript; `npm run build` writes dist, which is committed so that Go alone
// builds the binary.
package web

import "embed"

//go:embed dist/footfall.*
var tracker embed.FS

//go:embed dist/console.*
var console embed.FS

// Tracker returns a copy of "footfall.js" (for a script tag), "footfall.mjs"
// (the ES module) or "footfall.d.ts" (its types), and nil for any other name.
func Tracker(name string) []byte { return read(tracker, name) }

// Console returns a copy of "console.html" or of a file that it loads, and nil
// for any other name.
func Console(name string) []byte { return read(console, name) }

func read(files embed.FS, name string) []byte {
	content, err := files.ReadFile("dist/" + name)
	if err != nil {
		return nil
	}
	return content
}
