// Package lumina reads capacity from the metrics of Lumina, Nextdoor's AWS cost
// exporter: through a Prometheus-compatible store, or from its text exposition.
// Both give the same snapshot.
//
// Replicas and installations may repeat the metrics; each plan, RI and instance
// counts once. Lumina does not export most RI quantities, so join an exact
// inventory with [source.WithReservedInstances] where RIs matter. Whatever is
// in doubt becomes a warning in the snapshot.
package lumina

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/karve/karve/capacity"
	"github.com/karve/karve/source"
)

// Source reads Lumina's metrics anew on each call. It is safe for concurrent use.
type Source struct {
	settings *settings
	// place says where the metrics are, without credentials.
	place string
	read  func(context.Context) (*reading, error)
}

// New returns a source that queries a Prometheus-compatible HTTP API. The
// address keeps its path and query parameters, as in
// "https://mimir.example.com/prometheus". New itself makes no request.
func New(address string, opts Options) (*Source, error) {
	s, err := opts.settle()
	if err != nil {
		return nil, err
	}
	u, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	return &Source{s, display(u), store{s, u}.read}, nil
}

// looksLikeURL also matches a URL with a mistyped scheme, which may hold a
// secret and so must not be reported as a missing file.
var looksLikeURL = regexp.MustCompile(`://|^https?:|^[^/\\]*:[^\\]*@|\?\w+=`)

// NewText returns a source that reads the text exposition: from a saved file,
// or from the URL of Lumina's /metrics. Ages count back from the time of
// reading, so a saved file reads as if it had just been saved.
func NewText(pathOrURL string, opts Options) (*Source, error) {
	s, err := opts.settle()
	if err != nil {
		return nil, err
	}
	if pathOrURL == "" {
		return nil, misconfigured("the path or URL of Lumina's metrics is empty")
	}
	if !looksLikeURL.MatchString(pathOrURL) {
		return &Source{s, pathOrURL, func(ctx context.Context) (*reading, error) { return s.readFile(ctx, pathOrURL) }}, nil
	}
	u, err := parseAddress(pathOrURL)
	if err != nil {
		return nil, err
	}
	return &Source{s, display(u), func(ctx context.Context) (*reading, error) { return s.readURL(ctx, u) }}, nil
}

// Snapshot reads the metrics. An error wraps [source.ErrUnavailable],
// [source.ErrMisconfigured] or [source.ErrNoData], and shows no credential.
func (s *Source) Snapshot(ctx context.Context) (capacity.Snapshot, error) {
	if s == nil || s.read == nil {
		return capacity.Snapshot{}, misconfigured("make a Lumina source with New or NewText")
	}
	timed, cancel := context.WithTimeout(ctx, s.settings.Timeout)
	defer cancel()
	snapshot, err := s.snapshot(timed)
	switch {
	case ctx.Err() != nil:
		err = fmt.Errorf("%w: %w", source.ErrUnavailable, ctx.Err())
	case err == nil:
		return snapshot, nil
	case timed.Err() != nil:
		err = fmt.Errorf("%w: timed out with no complete answer in %v: %w", source.ErrUnavailable, s.settings.Timeout, timed.Err())
	}
	return capacity.Snapshot{}, fmt.Errorf("reading Lumina's metrics from %s: %w", s.place, err)
}

func (s *Source) snapshot(ctx context.Context) (capacity.Snapshot, error) {
	r, err := s.read(ctx)
	if err != nil {
		return capacity.Snapshot{}, err
	}
	v, err := newView(s.settings, r)
	if err != nil {
		return capacity.Snapshot{}, err
	}
	listings := v.chooseListings()
	if err := r.finish(ctx, listings.filter); err != nil {
		return capacity.Snapshot{}, err
	}
	// A census that finish filled in changes what the other series mean.
	if len(r.samples[census]) != len(v.series[census]) {
		if v, err = newView(s.settings, r); err != nil {
			return capacity.Snapshot{}, err
		}
		listings = v.chooseListings()
	}
	return v.snapshot(listings), nil
}

// parseAddress never repeats the address in an error: it may hold a password.
func parseAddress(address string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || u.Fragment != "" || strings.Contains(u.Path, "@") {
		return nil, misconfigured("the address is not a URL such as http://prometheus:9090; start it with http:// or https://, and percent-encode any password")
	}
	if _, err := url.ParseQuery(u.RawQuery); err != nil {
		return nil, misconfigured("the address has malformed query parameters; percent-encode them")
	}
	return u, nil
}

func display(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

func misconfigured(format string, args ...any) error {
	return fmt.Errorf("%w: %w", source.ErrMisconfigured, fmt.Errorf(format, args...))
}

func unavailable(format string, args ...any) error {
	return fmt.Errorf("%w: %w", source.ErrUnavailable, fmt.Errorf(format, args...))
}

func classified(err error) bool {
	return errors.Is(err, source.ErrMisconfigured) || errors.Is(err, source.ErrUnavailable)
}
