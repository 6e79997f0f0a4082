package e2e_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	"github.com/karve/karve/decision"
	h "github.com/karve/karve/internal/e2e/harness"
	"github.com/karve/karve/internal/e2e/harness/catalog"
	"github.com/karve/karve/overlay"
	"github.com/karve/karve/source/fake"
)

var (
	idleCompute = fake.ComputePlan(80, 10)
	idleM5      = fake.EC2InstancePlan("m5", catalog.Region, 80, 10)
	idleC5      = fake.RIs(5, "c5.xlarge", catalog.ZoneB)

	smallPod = h.Pod("1", "1Gi")

	mixed        = pools(h.NodePool("default"))
	onDemandOnly = pools(h.NodePool("default", h.CapacityTypes(h.OnDemand)))
)

func pools(all ...*karpv1.NodePool) []*karpv1.NodePool { return all }
func facts(all ...fake.Fact) []fake.Fact               { return all }

func defaults() decision.Config {
	cfg := decision.DefaultConfig()
	cfg.Region = catalog.Region
	return cfg
}

// pricedAt gives every kind of capacity the same price.
func pricedAt(price string) decision.Config {
	cfg := defaults()
	cfg.Prices = decision.PerKind[string]{ReservedInstance: price, EC2InstanceSavingsPlan: price, ComputeSavingsPlan: price}
	return cfg
}

func decide(tb testing.TB, cfg decision.Config, previous []decision.OverlayDecision, facts ...fake.Fact) []decision.OverlayDecision {
	tb.Helper()
	engine, err := decision.NewDecisionEngine(cfg)
	require.NoError(tb, err)
	snapshot, err := fake.New(facts...).Snapshot(tb.Context())
	require.NoError(tb, err)
	return engine.Decide(snapshot, previous, time.Now())
}

func build(tb testing.TB, decisions []decision.OverlayDecision) []*v1alpha1.NodeOverlay {
	tb.Helper()
	overlays, err := overlay.Build(decisions)
	require.NoError(tb, err)
	return overlays
}

func overlaysFor(tb testing.TB, cfg decision.Config, facts ...fake.Fact) []*v1alpha1.NodeOverlay {
	tb.Helper()
	return build(tb, decide(tb, cfg, nil, facts...))
}
