// Package loop is the pass that every long-running host repeats: read the
// source, decide, remember the decisions, and log what changed.
package loop

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/karve/karve/capacity"
	"github.com/karve/karve/decision"
	"github.com/karve/karve/source"
)

// Decider is the engine, or a host's policy around it.
type Decider interface {
	Decide(s capacity.Snapshot, previous []decision.OverlayDecision, now time.Time) []decision.OverlayDecision
}

// Loop carries decisions from one pass to the next. It is not safe for concurrent use.
type Loop struct {
	Source  source.CapacitySource
	Decider Decider
	// Logger may be nil.
	Logger *slog.Logger
	// Timeout bounds a read, so that a source that hangs counts as one that failed.
	Timeout time.Duration
	// Now is time.Now if nil.
	Now func() time.Time
	// Previous is what the next pass remembers. A host sets it after a restart.
	Previous []decision.OverlayDecision

	warnings []string
	failure  string
}

// Result is the outcome of one pass.
type Result struct {
	// Snapshot is the zero one if SourceErr is set. Decisions are valid either way.
	Snapshot     capacity.Snapshot
	SourceErr    error
	ReadDuration time.Duration
	Decisions    []decision.OverlayDecision
	// At is the time that the decisions were made for.
	At time.Time
}

// Pass reads, decides, remembers and logs. A source that fails is decided on as
// knowing nothing, so that overlays are held and then go. The only error is that
// of ctx: a host that is shutting down must not start a hold.
func (l *Loop) Pass(ctx context.Context) (Result, error) {
	var r Result
	start := time.Now()
	r.Snapshot, r.SourceErr = l.read(ctx)
	r.ReadDuration = time.Since(start)
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	r.At = time.Now()
	if l.Now != nil {
		r.At = l.Now()
	}
	r.Decisions = l.Decider.Decide(r.Snapshot, l.Previous, r.At)
	if l.Logger != nil {
		l.log(ctx, r)
	}
	l.Previous = slices.Clone(r.Decisions)
	return r, nil
}

func (l *Loop) read(ctx context.Context) (capacity.Snapshot, error) {
	if l.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, l.Timeout)
		defer cancel()
	}
	s, err := l.Source.Snapshot(ctx)
	if err != nil {
		return capacity.Snapshot{}, err
	}
	return s, nil
}

// Every calls pass at once and then each interval, which must be positive, until ctx ends.
func Every(ctx context.Context, interval time.Duration, pass func(context.Context)) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		pass(ctx)
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}
