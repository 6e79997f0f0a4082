// Package fake is an in-memory capacity source for tests of cost logic.
//
// A case is a line or two:
//
//	src := fake.New(fake.ComputePlan(87.5, 12.5),
//		fake.RIs(5, "c5.xlarge", "us-west-2a"), fake.Running(2, "c5.xlarge", "us-west-2a"))
package fake

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/karve/karve/capacity"
	"github.com/karve/karve/source"
)

// Source returns the facts that it was given, with every part dated as fresh
// unless told otherwise. The zero Source has no commitments. It is safe for
// concurrent use, so a test may change it while a controller reads it.
type Source struct {
	mu    sync.Mutex
	facts []Fact
	err   error
	now   func() time.Time
}

// New returns a source that states the facts.
func New(facts ...Fact) *Source { return &Source{facts: slices.Clone(facts)} }

// Set replaces all the facts.
func (s *Source) Set(facts ...Fact) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.facts = slices.Clone(facts)
}

// Add states more facts, after the present ones.
func (s *Source) Add(facts ...Fact) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.facts = append(s.facts, facts...)
}

// Fail makes every read return err, until Fail(nil).
func (s *Source) Fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = err
}

// SetClock dates snapshots by now in place of [time.Now].
func (s *Source) SetClock(now func() time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now = now
}

// Snapshot returns the facts. A malformed one is an error, so that a typing
// mistake cannot make a test pass.
func (s *Source) Snapshot(ctx context.Context) (capacity.Snapshot, error) {
	if err := ctx.Err(); err != nil {
		return capacity.Snapshot{}, fmt.Errorf("fake source: %w", err)
	}
	s.mu.Lock()
	facts, now, err := s.facts, s.now, s.err
	s.mu.Unlock()
	if err != nil {
		return capacity.Snapshot{}, err
	}
	if now == nil {
		now = time.Now
	}
	snapshot := capacity.Snapshot{AsOf: capacity.AllAt(now())}
	for _, fact := range facts {
		if fact != nil {
			fact(&snapshot)
		}
	}
	if err := snapshot.Validate(); err != nil {
		return capacity.Snapshot{}, fmt.Errorf("%w: fake source: %w", source.ErrMisconfigured, err)
	}
	return snapshot, nil
}
