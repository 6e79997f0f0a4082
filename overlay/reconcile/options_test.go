package reconcile_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	fakeclient "sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/karve/karve/decision"
	"github.com/karve/karve/overlay/reconcile"
	"github.com/karve/karve/source"
	"github.com/karve/karve/source/fake"
)

func parts(t *testing.T) (client.Client, source.CapacitySource, *decision.DecisionEngine) {
	cfg := decision.DefaultConfig()
	cfg.Region = "us-west-2"
	engine, err := decision.NewDecisionEngine(cfg)
	require.NoError(t, err)
	return fakeclient.NewFakeClient(), fake.New(idleCompute), engine
}

func TestNewRefuses(t *testing.T) {
	c, src, engine := parts(t)
	taken := prometheus.NewRegistry()
	for _, owner := range []string{"karve", "blue"} {
		_, err := reconcile.New(c, src, engine, reconcile.Options{Owner: owner, Registerer: taken})
		require.NoError(t, err, "owners can share a registry")
	}
	for want, options := range map[string]reconcile.Options{
		`owner "a b" is not a label value`: {Owner: "a b"},
		"Interval -1s is negative":         {Interval: -time.Second},
		"Timeout -1s is negative":          {Timeout: -time.Second},
		"less than four times Interval":    {ValidFor: 3 * time.Minute},
		"only a cluster-scoped object":     {DeleteWith: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "n", Name: "p", UID: "1"}}},
		"read it from the cluster first":   {DeleteWith: &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "n"}}},
		`the metrics of owner "karve"`:     {Registerer: taken},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := reconcile.New(c, src, engine, options)
			require.ErrorContains(t, err, want)
		})
	}
}

func TestNilArguments(t *testing.T) {
	_, err := reconcile.New(nil, source.Func(nil), (*decision.DecisionEngine)(nil), reconcile.Options{})
	require.ErrorContains(t, err, "the client is nil\nthe source is nil\nthe decider is nil")
	_, err = reconcile.Sweep(t.Context(), nil, time.Now())
	require.ErrorContains(t, err, "the client is nil")
	for _, r := range []*reconcile.Reconciler{nil, {}} {
		_, err = r.Pass(t.Context())
		require.ErrorContains(t, err, "reconcile.New")
		require.ErrorContains(t, r.Start(t.Context()), "reconcile.New")
	}
}

func TestPassWritesNothing(t *testing.T) {
	for _, tc := range []struct {
		name string
		want error
	}{{"when the mode cannot be read", errDown}, {"when the host is stopping", context.Canceled}} {
		t.Run(tc.name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			c, src, engine := parts(t)
			r, err := reconcile.New(c, src, engine, reconcile.Options{
				Mode: func(context.Context) (reconcile.Mode, error) {
					if errors.Is(tc.want, context.Canceled) {
						cancel()
						return reconcile.Apply, nil
					}
					return reconcile.Apply, tc.want
				},
			})
			require.NoError(t, err)
			result, err := r.Pass(ctx)
			require.ErrorIs(t, err, tc.want)
			require.Empty(t, result.Writes)
		})
	}
}
