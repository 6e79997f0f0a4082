// Package fuzz holds the tests that take a file all the way to overlays. They
// are apart from the readers' own so that those link no Kubernetes code.
package fuzz
