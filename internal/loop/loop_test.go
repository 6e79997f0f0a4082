package loop_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"

	"github.com/karve/karve/capacity"
	"github.com/karve/karve/decision"
	"github.com/karve/karve/internal/loop"
	"github.com/karve/karve/source"
	"github.com/karve/karve/source/fake"
)

// idle returns a loop whose first pass has found an idle plan.
func idle(t *testing.T, logger *slog.Logger) (*loop.Loop, *fake.Source) {
	cfg := decision.DefaultConfig()
	cfg.Region = "us-west-2"
	engine, err := decision.NewDecisionEngine(cfg)
	require.NoError(t, err)
	src := fake.New(fake.ComputePlan(50, 10))
	l := &loop.Loop{Source: src, Decider: engine, Logger: logger}
	_, err = pass(t.Context(), l)
	require.NoError(t, err)
	return l, src
}

func pass(ctx context.Context, l *loop.Loop) (loop.Result, error) {
	r, err := l.Read(ctx)
	if err != nil {
		return r, err
	}
	return l.Decide(ctx, r), nil
}

func TestASourceThatHangs(t *testing.T) {
	for _, tc := range []struct {
		name                    string
		timeout, deadline, want time.Duration
	}{
		{"the loop's timeout", time.Second, time.Minute, time.Second},
		{"half of the caller's time", time.Hour, time.Minute, 30 * time.Second},
		{"no timeout", 0, time.Minute, 30 * time.Second},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l, _ := idle(t, nil)
				l.Timeout = tc.timeout
				l.Source = source.Func(func(ctx context.Context) (capacity.Snapshot, error) {
					<-ctx.Done()
					return capacity.Snapshot{AsOf: capacity.AllAt(time.Now())}, ctx.Err()
				})
				ctx, cancel := context.WithTimeout(t.Context(), tc.deadline)
				defer cancel()
				r, err := pass(ctx, l)
				require.NoError(t, err)
				require.Equal(t, tc.want, r.ReadDuration)
				require.Equal(t, decision.Held, r.Decisions[0].Reason)
			})
		})
	}
}

func TestShutdownStartsNoHold(t *testing.T) {
	l, _ := idle(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := pass(ctx, l)
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, decision.Idle, l.Previous[0].Reason)
}

func TestOnlyNewsIsLogged(t *testing.T) {
	var out bytes.Buffer
	l, src := idle(t, slog.New(slog.NewTextHandler(&out, nil)))
	for _, step := range []struct {
		name   string
		change func()
		want   []string
	}{
		{"other figures", func() { src.Set(fake.ComputePlan(60, 8)) }, nil},
		{"an edit to memory", func() { l.Previous = nil }, nil},
		{"a failure", func() { src.Fail(errors.New("down")) }, []string{"Reading capacity failed", "Overlay decision changed"}},
		{"recovery", func() { src.Fail(nil) }, []string{"Reading capacity works again", "Overlay decision changed"}},
		{"a warning", func() { src.Add(func(s *capacity.Snapshot) { s.Warnings = []string{"hm"} }) }, []string{"The capacity source has a doubt"}},
	} {
		out.Reset()
		step.change()
		for range 3 {
			_, err := pass(t.Context(), l)
			require.NoError(t, err)
		}
		var got []string
		for line := range strings.Lines(out.String()) {
			got = append(got, strings.Split(line, `"`)[1])
		}
		require.Empty(t, cmp.Diff(step.want, got), step.name)
	}
}

func TestEvery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 150*time.Second)
		defer cancel()
		start := time.Now()
		var got []time.Duration
		loop.Every(ctx, time.Minute, func(context.Context) { got = append(got, time.Since(start)) })
		require.Equal(t, []time.Duration{0, time.Minute, 2 * time.Minute}, got)
	})
}
