package testutil

import (
	"io"
	"net/http"
	"sync/atomic"
)

// Exporter serves a text exposition that a test can change.
type Exporter struct{ text atomic.Pointer[string] }

// Exposition returns an exporter that serves text.
func Exposition(text string) *Exporter {
	e := &Exporter{}
	e.Set(text)
	return e
}

// Set changes what the next scrape sees.
func (e *Exporter) Set(text string) { e.text.Store(&text) }

// ServeHTTP serves the exposition.
func (e *Exporter) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	_, _ = io.WriteString(w, *e.text.Load())
}

type labelled struct {
	http.Handler
	labels map[string]string
}

// Labelled gives a target labels of its own, as a scrape configuration does.
func Labelled(target http.Handler, labels map[string]string) http.Handler {
	return labelled{target, labels}
}

func labelsOf(target http.Handler) map[string]string {
	l, _ := target.(labelled)
	return l.labels
}
