package e2e_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/overlay"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeoverlay"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karve/karve/decision"
	h "github.com/karve/karve/internal/e2e/harness"
	"github.com/karve/karve/internal/e2e/harness/catalog"
	"github.com/karve/karve/overlay/reprice"
	"github.com/karve/karve/source/fake"
)

// BenchmarkReprice times reprice and Karpenter's overlays turn about, for 5
// pools, 50 overlays and 1,000 types. Both sit on the same provider, whose time
// is included. Karpenter's API server is in memory, which favours it.
//
//   - effect: from new decisions, or overlays already stored, until all 5 pools have been read at the new prices.
//   - read: one pool's GetInstanceTypes.
//
// Each x-faster is Karpenter's median time over reprice's.
func BenchmarkReprice(b *testing.B) {
	var types []catalog.Type
	for generation := range 100 {
		for size := 1; size <= 10; size++ {
			t := catalog.Type{
				Family: fmt.Sprint("m", generation+1), Size: fmt.Sprint(2*size, "xlarge"), Arch: karpv1.ArchitectureAmd64,
				VCPUs: 8 * size, MemoryMiB: 32768 * size, OnDemandDollarsPerHour: 0.384 * float64(size),
			}
			t.Name = t.Family + "." + t.Size
			types = append(types, t)
		}
	}
	var ris, plans []fake.Fact
	for i := range 50 {
		ris = append(ris, fake.RIs(2, types[10*i].Name, catalog.ZoneA))
		plans = append(plans, fake.EC2InstancePlan(types[10*i].Family, catalog.Region, 80, 10))
	}
	provider := h.NewProvider(types)
	// Karpenter's reads cost in proportion to the types that are repriced: here all 1,000, and then 59.
	b.Run("every kind", func(b *testing.B) {
		benchmarkReprice(b, provider, decide(b, defaults(), nil, slices.Concat(facts(idleCompute), plans[:14], ris[:35])...))
	})
	b.Run("few types", func(b *testing.B) {
		benchmarkReprice(b, provider, decide(b, defaults(), nil, slices.Concat(plans[:1], ris[1:])...))
	})
}

func benchmarkReprice(b *testing.B, provider cloudprovider.CloudProvider, decisions []decision.OverlayDecision) {
	ctx, c, store := h.Context(b), h.NewClient(), nodeoverlay.NewInstanceTypeStore()
	var nodePools []*karpv1.NodePool
	for i := range 5 {
		nodePools = append(nodePools, h.NodePool(fmt.Sprint("pool-", i)))
		require.NoError(b, c.Create(ctx, nodePools[i]))
	}
	overlays := build(b, decisions)
	require.Len(b, overlays, 50)
	for _, o := range overlays {
		require.NoError(b, c.Create(ctx, o))
	}
	controller := nodeoverlay.NewController(clock.RealClock{}, c, provider, store, state.NewCluster(clock.RealClock{}, c, provider))
	prices := new(reprice.Prices)
	ours, err := prices.Decorate(provider)
	require.NoError(b, err)

	type contender struct {
		provider       cloudprovider.CloudProvider
		update         func() error
		effects, reads []time.Duration
	}
	karve := &contender{provider: ours, update: func() error { _, err := prices.Set(decisions); return err }}
	karpenter := &contender{provider: overlay.Decorate(provider, c, store), update: func() error {
		_, err := controller.Reconcile(ctx, reconcile.Request{})
		return err
	}}
	readAll := func(each *contender) {
		for _, pool := range nodePools {
			start := time.Now()
			_, err := each.provider.GetInstanceTypes(ctx, pool)
			each.reads = append(each.reads, time.Since(start))
			require.NoError(b, err)
		}
	}
	for b.Loop() {
		for _, each := range []*contender{karve, karpenter} {
			runtime.GC() // Neither pays for the other's garbage.
			start := time.Now()
			require.NoError(b, each.update())
			readAll(each)
			each.effects = append(each.effects, time.Since(start))
		}
		for range 5 {
			for _, each := range []*contender{karve, karpenter} {
				runtime.GC()
				readAll(each)
			}
		}
	}
	require.Empty(b, changed(quotes(b, karpenter.provider, nodePools), quotes(b, ours, nodePools)), "the two must do the same work")

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medianMilliseconds(karve.effects), "effect-ms")
	b.ReportMetric(medianMilliseconds(karpenter.effects)/medianMilliseconds(karve.effects), "effect-x-faster")
	b.ReportMetric(medianMilliseconds(karve.reads), "read-ms")
	b.ReportMetric(medianMilliseconds(karpenter.reads)/medianMilliseconds(karve.reads), "read-x-faster")
}

// medianMilliseconds resists the pauses of a busy machine, which can outlast many reads.
func medianMilliseconds(samples []time.Duration) float64 {
	return slices.Sorted(slices.Values(samples))[len(samples)/2].Seconds() * 1e3
}
