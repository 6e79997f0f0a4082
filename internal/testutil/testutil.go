// Package testutil serves Lumina's metrics to tests, from a mock or from a real
// Prometheus or VictoriaMetrics. Everything listens on loopback only.
package testutil

import (
	"os"
	"os/exec"
	"testing"
)

// Missing skips a test for want of a server, or fails it if KARVE_NO_SKIP is set,
// as it is in CI. how says how to get the server.
func Missing(tb testing.TB, how string) {
	tb.Helper()
	if os.Getenv("KARVE_NO_SKIP") != "" {
		tb.Fatal(how)
	}
	tb.Skip(how)
}

// LookPath finds a program that a Debian package installs, or calls [Missing].
func LookPath(tb testing.TB, program, debianPackage string) string {
	tb.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Missing(tb, program+" is not on PATH; on Debian or Ubuntu: apt-get install "+debianPackage)
	}
	return path
}
