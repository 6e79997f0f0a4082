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

// Loop carries decisions from one pass to the next. It is not safe for concurrent use.
type Loop struct {
	Source  source.CapacitySource
	Decider decision.Decider
	// Logger may be nil.
	Logger *slog.Logger
	// Timeout bounds a read, so that a source that hangs counts as one that failed.
	// So does half of the time that the caller's context has left.
	Timeout time.Duration
	// Now is time.Now if nil.
	Now func() time.Time
	// Previous is what the next pass remembers. A host sets it after a restart.
	Previous []decision.OverlayDecision

	// What was last logged. A host's edits to Previous are not news.
	logged   map[string]decision.OverlayDecision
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

// Read returns a result with no decisions yet. A source that fails counts as
// knowing nothing, so that overlays are held and then go. The only error is that
// of ctx: a host that is shutting down must not start a hold.
func (l *Loop) Read(ctx context.Context) (Result, error) {
	var r Result
	start := time.Now()
	r.Snapshot, r.SourceErr = l.snapshot(ctx)
	r.ReadDuration = time.Since(start)
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	r.At = time.Now()
	if l.Now != nil {
		r.At = l.Now()
	}
	if l.Logger != nil {
		l.logSource(ctx, r)
	}
	return r, nil
}

// Decide adds decisions to what Read returned, and remembers and logs them.
func (l *Loop) Decide(ctx context.Context, r Result) Result {
	r.Decisions = l.Decider.Decide(r.Snapshot, l.Previous, r.At)
	if l.Logger != nil {
		l.logDecisions(ctx, r)
	}
	l.Previous = slices.Clone(r.Decisions)
	return r
}

func (l *Loop) snapshot(ctx context.Context) (capacity.Snapshot, error) {
	timeout := l.Timeout
	// If a source that hangs could use up the caller's time, no pass would ever
	// get as far as ending a hold.
	if deadline, ok := ctx.Deadline(); ok {
		if half := time.Until(deadline) / 2; timeout <= 0 || half < timeout {
			timeout = half
		}
	}
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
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
