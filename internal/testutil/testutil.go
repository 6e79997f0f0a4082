// Package testutil serves Lumina's metrics to tests, from a mock or from a real
// Prometheus or VictoriaMetrics. Everything listens on loopback only.
package testutil

import (
	"fmt"
	"math/rand/v2"
	"net"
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

// FreeAddress returns a loopback address for another process to listen on. Its
// port is below those that the system hands to connections, so that none takes
// it before the process starts, or while it is stopped.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	for range 100 {
		address := fmt.Sprint("127.0.0.1:", 20000+rand.IntN(12000))
		if listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
	tb.Fatal("no loopback port is free")
	return ""
}
