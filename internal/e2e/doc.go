// Package e2e tests the real binary from outside, as its users run it.
package e2e
