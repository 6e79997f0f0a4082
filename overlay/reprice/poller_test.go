package reprice_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/karve/karve/capacity"
	"github.com/karve/karve/decision"
	"github.com/karve/karve/overlay/reprice"
	"github.com/karve/karve/source/fake"
)

var (
	_ manager.Runnable               = (*reprice.Poller)(nil)
	_ manager.LeaderElectionRunnable = (*reprice.Poller)(nil)

	idle, full = fake.ComputePlan(80, 10), fake.ComputePlan(99, 0.5)
	errDown    = errors.New("the source is down")
)

// rig is a Poller with the default minute between passes and for a read, and
// so four minutes to a lapse. The engine holds overlays for ten.
type rig struct {
	*reprice.Poller
	t       *testing.T
	prices  reprice.Prices
	source  *fake.Source
	engine  *decision.DecisionEngine
	changes atomic.Int32
	log     bytes.Buffer
	// block, if set, runs at the start of each read.
	block atomic.Pointer[func(context.Context)]
	// stall, if set, holds up each decision until it is closed.
	stall atomic.Pointer[chan struct{}]
	// garble makes the decisions invalid.
	garble atomic.Bool
}

func withRig(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		cfg := decision.DefaultConfig()
		cfg.Region = "us-east-1"
		r := &rig{t: t, source: fake.New(idle)}
		var err error
		r.engine, err = decision.NewDecisionEngine(cfg)
		require.NoError(t, err)
		r.Poller, err = reprice.NewPoller(&r.prices, r, r, reprice.Options{
			OnChange: func() { r.changes.Add(1) }, Logger: slog.New(slog.NewTextHandler(&r.log, nil)),
		})
		require.NoError(t, err)
		test(t, r)
	})
}

func (r *rig) Snapshot(ctx context.Context) (capacity.Snapshot, error) {
	if block := r.block.Load(); block != nil {
		(*block)(ctx)
	}
	return r.source.Snapshot(ctx)
}

func (r *rig) Decide(s capacity.Snapshot, previous []decision.OverlayDecision, now time.Time) []decision.OverlayDecision {
	if stall := r.stall.Load(); stall != nil {
		<-*stall
	}
	decisions := r.engine.Decide(s, previous, now)
	if r.garble.Load() {
		decisions[0].Price = "free"
	}
	return decisions
}

func (r *rig) start() (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	done := make(chan error, 1)
	go func() { done <- r.Start(ctx) }()
	synctest.Wait()
	return func() {
		cancel()
		require.NoError(r.t, <-done)
	}
}

// after checks the state once the bubble's clock has moved on.
func (r *rig) after(d time.Duration, discounted bool, changes int32) {
	r.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	require.Equal(r.t, discounted, r.prices.Apply(pool, list(instanceType("m5.large")))[0].IsPricingOverlayApplied(), "discounted")
	require.Equal(r.t, changes, r.changes.Load(), "calls of OnChange")
}

func TestPollerFollowsTheSourceAndLapsesWhenStopped(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		stop := r.start()
		r.after(0, true, 1)
		r.source.Set(fake.ComputePlan(70, 15))
		r.after(time.Hour, true, 1)
		r.source.Set(full)
		r.after(time.Minute, false, 2)
		r.source.Set(idle)
		r.after(time.Minute, true, 3)
		stop()
		r.after(0, false, 4)
		r.after(time.Hour, false, 4)
	})
}

func TestStoppingWithNoPricesIsNoChange(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.source.Set(full)
		r.start()()
		r.after(0, false, 0)
	})
}

func TestPricesAreHeldWhileTheSourceFails(t *testing.T) {
	for name, fail := range map[string]func(*rig){
		"at once":       func(r *rig) { r.source.Fail(errDown) },
		"by timing out": func(r *rig) { r.block.Store(new(func(ctx context.Context) { <-ctx.Done() })) },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(_ *testing.T, r *rig) {
				defer r.start()()
				fail(r)
				r.after(10*time.Minute, true, 1)
				r.after(3*time.Minute, false, 2)
			})
		})
	}
}

func TestPricesLapseWhenTheLoopIsStuck(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		defer r.start()()
		release := make(chan struct{})
		r.stall.Store(&release)
		r.after(4*time.Minute-time.Second, true, 1)
		r.after(time.Second, false, 2)
		require.Contains(t, r.log.String(), "Prices lapsed")

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, r.Pass(ctx), context.DeadlineExceeded)

		close(release)
		r.after(time.Minute, true, 3)
	})
}

func TestPricesGoWhenTheSourceIgnoresItsContext(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		defer r.start()()
		release := make(chan struct{})
		defer close(release)
		r.block.Store(new(func(context.Context) { <-release }))
		r.after(13*time.Minute, false, 2)
	})
}

func TestARestartDoesNotReviveOldPrices(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.start()()
		r.source.Fail(errDown)
		defer r.start()()
		r.after(0, false, 2)
	})
}

func TestRefreshAloneLapses(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		require.NoError(t, r.Pass(t.Context()))
		r.after(0, true, 1)
		r.source.Fail(errDown)
		require.ErrorIs(t, r.Pass(t.Context()), errDown)
		r.after(0, true, 1)
		r.after(4*time.Minute, false, 2)
	})
}

func TestInvalidDecisionsLetPricesLapse(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		defer r.start()()
		r.garble.Store(true)
		require.ErrorContains(t, r.Pass(t.Context()), `price "free"`)
		r.after(3*time.Minute, true, 1)
		r.after(time.Minute, false, 2)
		require.Contains(t, r.log.String(), "Decisions are invalid")
	})
}

func TestStartTwice(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		defer r.start()()
		require.ErrorContains(t, r.Start(t.Context()), "running already")
		r.after(0, true, 1)
	})
}

func TestNewPollerNamesEveryFault(t *testing.T) {
	_, err := reprice.NewPoller(nil, nil, (*decision.DecisionEngine)(nil), reprice.Options{Interval: -1, Timeout: 1 << 62})
	for _, want := range []string{"Prices is nil", "source is nil", "decider is nil", "Options.Interval", "Options.Timeout"} {
		require.ErrorContains(t, err, want)
	}
	for _, p := range []*reprice.Poller{nil, {}} {
		require.ErrorContains(t, p.Start(t.Context()), "NewPoller")
		require.ErrorContains(t, p.Pass(t.Context()), "NewPoller")
	}
}
