// Package reconcile keeps a cluster's NodeOverlays in step with idle capacity.
//
// Add a [Reconciler] to a controller-runtime manager, or call [Reconciler.Pass]
// from a loop of your own. Run [Sweep] from somewhere else, for the day that the
// host dies. The permissions that they need, and alert rules, are in the
// repository's deploy directory.
package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	"github.com/karve/karve/capacity"
	"github.com/karve/karve/decision"
	"github.com/karve/karve/internal/loop"
	"github.com/karve/karve/limit"
	"github.com/karve/karve/overlay"
	"github.com/karve/karve/source"
)

// Reconciler is a manager.Runnable that needs leader election. Make one with
// [New]. It is safe for concurrent use: passes take turns.
type Reconciler struct {
	opts    Options
	cluster cluster
	stamp   stamp
	metrics *metrics

	// turn is a lock that a context can give up on. It guards the rest.
	turn    chan struct{}
	loop    loop.Loop
	sizer   *sizer
	memory  memory
	status  statusWatch
	journal journal
}

// Result is the outcome of one pass. It is the caller's to read, not to change.
type Result struct {
	Mode Mode
	// Snapshot is the zero one if the source failed or the mode is off.
	Snapshot  capacity.Snapshot
	Decisions []decision.OverlayDecision
	// Changes are what the pass set out to do, or in observe mode would have.
	Changes overlay.Changes
	// Writes are the requests that were sent, in order.
	Writes []Write
	// Limits has an entry for each NodePool that opts in to [Options.SizeNodePools].
	Limits []limit.Limit
	// Resizes are the changes of limit that were sent, after the Writes.
	Resizes []Resize
	// Problems need a person, but do not fail the pass.
	Problems []Problem
}

var errNotMade = errors.New("the Reconciler was not made by reconcile.New")

// New returns a reconciler. It does not contact the cluster or the source.
//
// Give it the manager's client. Overlays are read as unstructured objects, which
// that client does not cache, so it needs no scheme and starts no watch.
//
// In apply mode, the decider sees ShouldExist in a previous decision only if
// that overlay is in the cluster.
func New(c client.Client, src source.CapacitySource, decider decision.Decider, opts Options) (*Reconciler, error) {
	opts = opts.withDefaults()
	if err := errors.Join(loop.Required("client", c), loop.Required("source", src), loop.Required("decider", decider), opts.validate()); err != nil {
		return nil, fmt.Errorf("making the reconciler: %w", err)
	}
	stamp, err := newStamp(c, opts)
	if err != nil {
		return nil, fmt.Errorf("making the reconciler: %w", err)
	}
	sizer := &sizer{Decider: decider}
	r := &Reconciler{
		opts:    opts,
		cluster: cluster{reader: c, writer: c, timeout: opts.Timeout},
		stamp:   stamp,
		metrics: newMetrics(opts.Owner, opts.Now),
		turn:    make(chan struct{}, 1),
		loop:    loop.Loop{Source: src, Decider: sizer, Logger: opts.Logger, Timeout: opts.Timeout, Now: opts.Now},
		sizer:   sizer,
		memory:  memory{owner: opts.Owner},
		journal: journal{logger: opts.Logger},
	}
	if !loop.IsNil(opts.Reader) {
		r.cluster.reader = opts.Reader
	}
	if !loop.IsNil(opts.Registerer) {
		if err := opts.Registerer.Register(r.metrics); err != nil {
			return nil, fmt.Errorf("registering the metrics of owner %q: %w", opts.Owner, err)
		}
	}
	return r, nil
}

// NeedLeaderElection tells a manager to start only the leader's reconciler.
func (*Reconciler) NeedLeaderElection() bool { return true }

// Start makes a pass at once and then each interval, and returns nil when ctx
// ends. A failed pass is logged and counted, and never stops the host. Overlays
// stay when Start returns, so that a restart does not disturb the cluster.
func (r *Reconciler) Start(ctx context.Context) error {
	if r == nil || r.turn == nil {
		return errNotMade
	}
	loop.Every(ctx, r.opts.Interval, func(ctx context.Context) { _, _ = r.Pass(ctx) })
	return nil
}

// Pass reads the mode and the source, lists the cluster's overlays, decides, and
// applies [overlay.Diff]: deletes, then updates, then creates. Only one process
// for each owner may be making passes.
//
// It does all that it safely can, and returns what it did along with every error:
//
//   - If the mode cannot be read, the pass observes.
//   - If the source fails, it decides on no data, so overlays are held and then go.
//   - If the list fails, it writes nothing, and a hold goes on running.
//   - If NodePools cannot be listed, it only deletes: any overlay might be one that they replace.
//   - If a decision is invalid, its overlay is not desired, and the others go on.
//   - If a write fails or loses a race, the others go on, and the next pass retries.
func (r *Reconciler) Pass(ctx context.Context) (Result, error) {
	if r == nil || r.turn == nil {
		return Result{}, errNotMade
	}
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return Result{}, ctx.Err()
	}

	start := time.Now()
	p := &pass{}
	r.run(ctx, p)
	p.fail(ctx.Err())
	err := errors.Join(p.read.SourceErr, errors.Join(p.errs...))
	// Shutting down is not a failure.
	if !errors.Is(ctx.Err(), context.Canceled) {
		r.journal.record(ctx, p)
		r.metrics.record(p, r.memory.owned(), time.Since(start), err)
	}
	return p.Result, err
}

// pass is the state of one call of Pass.
type pass struct {
	Result
	// read is the zero one if the source was not called.
	read loop.Result
	// due indexes the Limits that differ from their NodePools'.
	due []int
	// errs are all but the source's.
	errs []error
}

func (p *pass) fail(err error) {
	if err != nil {
		p.errs = append(p.errs, err)
	}
}

func (r *Reconciler) run(ctx context.Context, p *pass) {
	var err error
	p.Mode, err = r.opts.readMode(ctx)
	p.fail(err)
	if p.Mode != Off {
		if p.read, err = r.loop.Read(ctx); err != nil {
			return
		}
		p.Snapshot = p.read.Snapshot
	}

	// Listing after the slow read leaves others the least time to race the writes.
	live, listErr := r.cluster.list(ctx)
	if listErr == nil || errors.Is(listErr, ErrNoCRD) {
		r.memory.see(live)
	}
	if p.Mode != Off || !errors.Is(listErr, ErrNoCRD) {
		p.fail(listErr)
	}
	// With no list yet, a decision would forget the overlays of the last host.
	if !r.memory.listed || ctx.Err() != nil {
		return
	}

	var poolsErr error
	if r.opts.SizeNodePools && p.Mode != Off {
		poolsErr = r.sizer.refresh(ctx, r.cluster, p.Mode)
		p.fail(poolsErr)
	}
	now := r.opts.Now()
	if p.Mode == Off {
		r.sizer.limits = nil
	} else {
		r.loop.Previous = r.memory.recall(p.Mode, now)
		p.Decisions = r.loop.Decide(ctx, p.read).Decisions
	}
	r.memory.remember(p.Decisions)
	desired := r.build(p, now)
	if listErr == nil {
		r.keepOverlays(ctx, p, desired, live, poolsErr != nil, now)
	}
	// A limit works with no overlay, and must be able to fall without one.
	if poolsErr == nil {
		r.keepLimits(ctx, p)
	}
}

func (r *Reconciler) keepLimits(ctx context.Context, p *pass) {
	p.Limits, p.due = r.sizer.limits, r.sizer.due()
	if p.Mode == Apply {
		p.Resizes = r.sizer.apply(ctx, r.cluster)
		for _, resize := range p.Resizes {
			p.fail(resize.Err)
		}
	}
}

func (r *Reconciler) keepOverlays(ctx context.Context, p *pass, desired, live []*v1alpha1.NodeOverlay, onlyDelete bool, now time.Time) {
	var err error
	p.Changes, err = overlay.Diff(desired, live, overlay.WithOwner(r.opts.Owner))
	p.fail(err)
	if onlyDelete {
		p.Changes.Create, p.Changes.Update = nil, nil
	}
	if p.Mode != Observe {
		p.Writes = r.cluster.apply(ctx, p.Changes, r.memory.live)
		for _, w := range p.Writes {
			r.journal.wrote(ctx, w)
			p.fail(w.Err)
		}
	}
	p.Problems = append(conflictProblems(p.Changes.Conflicts), r.status.problems(r.memory.owned(), p.Mode, now)...)
}

// build takes one name at a time, so that one invalid decision cannot freeze
// every overlay as it is.
func (r *Reconciler) build(p *pass, now time.Time) []*v1alpha1.NodeOverlay {
	byName := map[string][]decision.OverlayDecision{}
	for _, d := range p.Decisions {
		byName[d.Name] = append(byName[d.Name], d)
	}
	var desired []*v1alpha1.NodeOverlay
	for _, d := range p.Decisions {
		built, err := overlay.Build(byName[d.Name], overlay.WithOwner(r.opts.Owner))
		delete(byName, d.Name)
		p.fail(err)
		for _, want := range built {
			r.stamp.apply(want, r.memory.live[want.Name], now)
		}
		desired = append(desired, built...)
	}
	return desired
}
