// Package deploy holds files for running Footfall, and the tests that keep them
// true to the server. docs/deploy.md describes them.
package deploy
