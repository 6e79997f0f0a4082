package harness_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	h "github.com/karve/karve/internal/e2e/harness"
	"github.com/karve/karve/internal/e2e/harness/catalog"
)

func TestScheduleHonoursPoolsAndPods(t *testing.T) {
	small := h.Pod("1", "1Gi")
	cluster := h.Cluster{NodePools: []*karpv1.NodePool{
		h.NodePool("mixed", h.Weight(10)),
		h.NodePool("tainted", h.Weight(30), h.Taint("batch"), h.CapacityTypes(h.OnDemand)),
		h.NodePool("full", h.Weight(20), h.CPULimit(0)),
		h.NodePool("windows", h.Windows, h.CapacityTypes(h.OnDemand)),
	}}
	for name, tc := range map[string]struct {
		pod                *corev1.Pod
		pool, capacityType string
	}{
		"plain":    {small, "mixed", h.Spot},
		"tolerant": {h.Pod("1", "1Gi", h.Tolerate("batch")), "tainted", h.OnDemand},
		"windows":  {h.Pod("1", "1Gi", h.Select(corev1.LabelOSStable, "windows")), "windows", h.OnDemand},
	} {
		t.Run(name, func(t *testing.T) {
			l := cluster.Launch(t, tc.pod)
			require.Equal(t, []string{tc.pool, tc.capacityType}, []string{l.NodePool, l.CapacityType})
		})
	}

	huge := h.Pod("500", "1Gi")
	cluster.Nodes = []h.Node{{NodePool: "mixed", InstanceType: "m5.large", CapacityType: h.Spot}}
	p := cluster.Schedule(t, append(slices.Repeat([]*corev1.Pod{h.Pod("1", "1Gi", h.Alone)}, 3), huge)...)
	require.Len(t, p.Launches, 2)
	require.Len(t, p.Existing["node-0"], 1)
	require.Equal(t, []*corev1.Pod{huge}, p.Pending)
}

func TestEvaluateReportsRejectedOverlays(t *testing.T) {
	onDemand := h.In(karpv1.CapacityTypeLabelKey, h.OnDemand)
	got := h.Cluster{NodePools: []*karpv1.NodePool{h.NodePool("mixed")}, Overlays: []*v1alpha1.NodeOverlay{
		h.Overlay("a", 1, "-10%", onDemand), h.Overlay("b", 1, "-10%", onDemand),
		h.Overlay("c", 2, "1", h.In(corev1.LabelHostname, "x")),
	}}.Evaluate(t)
	require.Equal(t, map[string]string{"a": "Conflict", "c": "RuntimeValidation"}, got.Rejected)
}

func TestConsolidateMergesNodes(t *testing.T) {
	node := h.Node{NodePool: "od", InstanceType: "m5.4xlarge", CapacityType: h.OnDemand, Pods: []*corev1.Pod{h.Pod("1", "1Gi")}}
	got := h.Cluster{NodePools: []*karpv1.NodePool{h.NodePool("od", h.CapacityTypes(h.OnDemand))}, Nodes: []h.Node{node, node}}.Consolidate(t)
	require.Equal(t, []string{"node-0", "node-1"}, got.Removed)
	require.Len(t, got.Launches, 1)
	require.Equal(t, []string{"c6g.xlarge"}, got.Launches[0].First(), "the cheapest type with more than 2 vCPUs")
}

func TestReservationIsTakenFirst(t *testing.T) {
	l := h.Cluster{
		NodePools: []*karpv1.NodePool{h.NodePool("all", h.CapacityTypes(h.Reserved, h.Spot, h.OnDemand))},
		Provider:  h.NewProvider(catalog.Types(), h.Reservation{InstanceType: "r5.xlarge", Zone: catalog.ZoneB, Count: 1}),
	}.Launch(t, h.Pod("1", "1Gi"))
	require.Equal(t, h.Reserved, l.CapacityType)
	require.Equal(t, []string{"r5.xlarge"}, l.First())
}
