package e2e_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	h "github.com/karve/karve/internal/e2e/harness"
)

// Each node runs one small pod, and the overlay is that of a Compute plan.
func TestConsolidation(t *testing.T) {
	const kept, toSpot, toSmall = "kept", "spot c6g.large", "on-demand c6g.large"
	for name, tc := range map[string]struct {
		pools                      []*karpv1.NodePool
		instanceType, capacityType string
		none, percentage, zero     string
	}{
		"oversized, on-demand pool":  {onDemandOnly, "m5.24xlarge", h.OnDemand, toSmall, toSmall, kept},
		"oversized, mixed pool":      {mixed, "m5.24xlarge", h.OnDemand, toSpot, toSpot, kept},
		"well sized, mixed pool":     {mixed, "m5.large", h.OnDemand, toSpot, kept, kept},
		"well sized spot, same pool": {mixed, "m5.large", h.Spot, kept, kept, kept},
	} {
		for price, want := range map[string]string{"none": tc.none, "-90%": tc.percentage, "0.00": tc.zero} {
			t.Run(name+"/"+price, func(t *testing.T) {
				cluster := h.Cluster{NodePools: tc.pools, Nodes: []h.Node{
					{NodePool: "default", InstanceType: tc.instanceType, CapacityType: tc.capacityType, Pods: []*corev1.Pod{smallPod}},
				}}
				if price != "none" {
					cluster.Overlays = overlaysFor(t, pricedAt(price), idleCompute)
				}
				got := kept
				if c := cluster.Consolidate(t); len(c.Removed) > 0 {
					require.Len(t, c.Launches, 1)
					got = c.Launches[0].CapacityType + " " + strings.Join(c.Launches[0].First(), " ")
				}
				require.Equal(t, want, got)
			})
		}
	}
}

func TestALaunchedNodeStaysUntilItsOverlayGoes(t *testing.T) {
	cluster := h.Cluster{NodePools: mixed, Overlays: overlaysFor(t, defaults(), idleCompute, idleM5, idleC5)}
	cluster.Nodes = []h.Node{cluster.Launch(t, smallPod).Node()}
	require.Empty(t, cluster.Consolidate(t).Removed)

	cluster.Overlays = nil
	c := cluster.Consolidate(t)
	require.Len(t, c.Launches, 1)
	require.Equal(t, h.Spot, c.Launches[0].CapacityType)
}

func TestAHeavierOnDemandPoolDrawsSpotNodesIn(t *testing.T) {
	cluster := h.Cluster{
		NodePools: pools(h.NodePool("default"), h.NodePool("prepaid", h.Weight(10), h.CapacityTypes(h.OnDemand))),
		Nodes:     []h.Node{{NodePool: "default", InstanceType: "m5.large", CapacityType: h.Spot, Pods: []*corev1.Pod{smallPod}}},
	}
	require.Empty(t, cluster.Consolidate(t).Removed)

	cluster.Overlays = overlaysFor(t, defaults(), idleCompute)
	c := cluster.Consolidate(t)
	require.Len(t, c.Launches, 1)
	require.Equal(t, "prepaid", c.Launches[0].NodePool)
}
