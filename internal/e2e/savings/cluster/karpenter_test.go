package cluster

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karve/karve/decision"
	"github.com/karve/karve/internal/e2e/harness"
	harnesscatalog "github.com/karve/karve/internal/e2e/harness/catalog"
	"github.com/karve/karve/overlay"
)

// state is a cluster in mid-life, with the overlays that are in force.
type state struct {
	*Cluster
	overlays []decision.OverlayDecision
}

func overlayOf(name string, weight int, price string, keysAndValues ...string) decision.OverlayDecision {
	d := decision.OverlayDecision{Name: name, Weight: weight, Price: price, ShouldExist: true}
	for pair := range slices.Chunk(append(keysAndValues, karpv1.CapacityTypeLabelKey, "on-demand"), 2) {
		d.Requirements = append(d.Requirements, decision.Requirement{Key: pair[0], Operator: decision.In, Values: strings.Split(pair[1], ",")})
	}
	return d
}

// overlaySets has what each policy of the benchmark can make.
func overlaySets(capped bool) [][]decision.OverlayDecision {
	const family, instanceType = "karpenter.k8s.aws/instance-family", corev1.LabelInstanceTypeStable
	if capped {
		return [][]decision.OverlayDecision{nil, {overlayOf("pool", 20, "0.00", family, "m5", karpv1.NodePoolLabelKey, "prepaid")}}
	}
	return [][]decision.OverlayDecision{
		nil,
		{overlayOf("all", 10, "-90%")},
		{overlayOf("all", 10, "-50%")},
		{overlayOf("all", 10, "0.00")},
		{overlayOf("family", 20, "-95%", family, "m5")},
		{overlayOf("type", 30, "0.00", instanceType, "m5.xlarge")},
		{overlayOf("type", 30, "-90%", instanceType, "m5.xlarge")},
		{overlayOf("type", 30, "-97.5%", instanceType, "m5.xlarge"), overlayOf("sizes", 29, "-97.5%", family, "m5", "karpenter.k8s.aws/instance-size", "large,xlarge,2xlarge")},
	}
}

// sample grows a cluster under changing overlays and limits, and then ends some of its pods.
func sample(t *testing.T, random *rand.Rand) state {
	pools := []*Pool{{Name: "general", Types: Types, Spot: true, LimitCPU: NoLimit, consolidating: true}}
	if random.IntN(2) == 0 {
		prepaid := &Pool{Name: "prepaid", Types: Select(func(t *Type) bool { return t.Family == "m5" }), consolidating: random.IntN(4) > 0}
		pools = []*Pool{prepaid, pools[0]}
	}
	s := state{Cluster: New(random, pools...)}
	change := func() {
		sets := overlaySets(len(pools) > 1)
		s.overlays = sets[random.IntN(len(sets))]
		require.NoError(t, s.SetOverlays(s.overlays))
		if len(pools) > 1 {
			s.SetLimit(pools[0], max(0, pools[0].usedCPU+random.IntN(36)-16))
		}
	}
	var pods []Pod
	for range 1 + random.IntN(40) {
		change()
		for range 1 + random.IntN(6) {
			pods = append(pods, Pod{len(pods), random.IntN(len(PodMilliCPU))})
			s.Add(pods[len(pods)-1])
		}
		s.schedule()
	}
	for _, i := range random.Perm(len(pods))[:random.IntN(1+len(pods)/4)] {
		s.Remove(pods[i])
	}
	change()
	// Karpenter's easy moves would hide the rules for the harder ones.
	for range random.IntN(12) {
		if cmd := s.nextCommand(); cmd.remove != nil {
			s.execute(cmd)
			s.schedule()
			s.Draining = nil
		}
	}
	return s
}

func realProvider() *harness.Provider {
	var types []harnesscatalog.Type
	for _, t := range Types {
		types = append(types, harnesscatalog.Type{Name: t.Name, Family: t.Family, Size: t.Size, VCPUs: t.CPU, MemoryMiB: 2048 * t.CPU, Arch: "amd64", OnDemandDollarsPerHour: t.OnDemand})
	}
	return harness.NewProvider(types).Edit(func(it *cloudprovider.InstanceType) {
		it.Overhead.KubeReserved[corev1.ResourceCPU] = *resource.NewMilliQuantity(OverheadMilliCPU, resource.DecimalSI)
		it.Capacity[corev1.ResourcePods] = resource.MustParse("1000")
		for _, o := range it.Offerings {
			if o.CapacityType() == harness.Spot {
				o.Price = Select(func(t *Type) bool { return t.Name == it.Name })[0].Spot
			}
		}
	})
}

func realPods(counts podCounts) []*corev1.Pod {
	var pods []*corev1.Pod
	for size, count := range counts {
		for range count {
			pods = append(pods, harness.Pod(fmt.Sprintf("%dm", PodMilliCPU[size]), "1Mi"))
		}
	}
	return pods
}

// real describes the state to the real Karpenter, and returns the names of its nodes.
func (s state) real(t *testing.T, provider *harness.Provider) (harness.Cluster, map[*Node]string) {
	overlays, err := overlay.Build(s.overlays)
	require.NoError(t, err)
	c := harness.Cluster{Overlays: overlays, Provider: provider}
	for _, p := range s.pools {
		pool := harness.NodePool(p.Name)
		if !p.Spot {
			pool = harness.NodePool(p.Name, harness.Weight(10), harness.CPULimit(p.LimitCPU), harness.CapacityTypes(harness.OnDemand), harness.Require("karpenter.k8s.aws/instance-family", "m5"))
		}
		pool.Spec.Disruption.Budgets = []karpv1.Budget{{Nodes: "10%"}}
		if !p.consolidating {
			pool.Spec.Disruption.Budgets = append(pool.Spec.Disruption.Budgets, karpv1.Budget{Nodes: "0", Reasons: []karpv1.DisruptionReason{karpv1.DisruptionReasonUnderutilized}})
		}
		c.NodePools = append(c.NodePools, pool)
	}
	names := map[*Node]string{}
	for i, n := range s.Nodes {
		names[n] = fmt.Sprintf("n%02d", i)
		c.Nodes = append(c.Nodes, harness.Node{Name: names[n], NodePool: n.Pool.Name, InstanceType: n.Type.Name, CapacityType: capacityType(n.Spot), Pods: realPods(n.counts)})
	}
	return c, names
}

func capacityType(spot bool) string {
	if spot {
		return harness.Spot
	}
	return harness.OnDemand
}

func describeClaims(claims ...*claim) []string {
	var launches []string
	for _, c := range claims {
		types, spot := c.choices()
		var names []string
		for _, t := range types {
			names = append(names, t.Name)
		}
		slices.Sort(names)
		launches = append(launches, fmt.Sprint(c.pool.Name, " ", capacityType(spot), names, c.milliCPU))
	}
	slices.Sort(launches)
	return launches
}

func describeLaunches(placement harness.Placement) []string {
	var launches []string
	for _, l := range placement.Launches {
		var milliCPU int64
		for _, pod := range l.Pods {
			milliCPU += pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()
		}
		launches = append(launches, fmt.Sprint(l.NodePool, " ", l.CapacityType, l.First(), milliCPU))
	}
	slices.Sort(launches)
	return launches
}

// requireVariety keeps the samples from agreeing by being dull.
func requireVariety(t *testing.T, seen map[string]int, kinds ...string) {
	t.Log(seen)
	for _, kind := range kinds {
		require.GreaterOrEqual(t, seen[kind], 15, "samples of the kind %q", kind)
	}
}

func TestLaunchesAreKarpenters(t *testing.T) {
	t.Parallel()
	provider, seen := realProvider(), map[string]int{}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		s := sample(t, random)
		var pending podCounts
		for range 1 + random.IntN(1<<random.IntN(8)) {
			pending[random.IntN(len(pending))]++
		}
		c, _ := s.real(t, provider)
		want := describeLaunches(c.Schedule(t, realPods(pending)...))

		for size, count := range pending {
			for range count {
				s.Add(Pod{ID: -1, Size: size})
			}
		}
		claims := s.claimsFor(s.place())
		if diff := cmp.Diff(want, describeClaims(claims...)); diff != "" {
			t.Errorf("seed %d (-Karpenter +model):\n%s", seed, diff)
		}
		for _, claim := range claims {
			_, spot := claim.choices()
			seen[claim.pool.Name+" "+capacityType(spot)]++
		}
		seen[[]string{"none", "one", "several"}[min(2, len(claims))]]++
	}
	requireVariety(t, seen, "none", "one", "several", "general spot", "general on-demand", "prepaid on-demand")
}

func TestConsolidationIsKarpenters(t *testing.T) {
	t.Parallel()
	provider, seen := realProvider(), map[string]int{}
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 2))
		s := sample(t, random)
		// Karpenter is slow to ask, and most states call for the same few kinds of step.
		kind := kindOf(s.nextCommand())
		if seen[kind] == 30 || (seen[kind] == 15 && kind != "keep") {
			continue
		}
		seen[kind]++
		c, names := s.real(t, provider)
		step := c.Consolidate(t)
		want := fmt.Sprint(step.Removed, describeLaunches(step.Placement))

		// Karpenter leaves the order of pools, and of nodes that tie, to chance.
		// Its step must be one that the model takes in some order.
		var steps []string
		for try := 0; try < 5000 && !slices.Contains(steps, want); try++ {
			cmd := s.nextCommand()
			var removed, launches []string
			for _, n := range cmd.remove {
				removed = append(removed, names[n])
			}
			slices.Sort(removed)
			if cmd.add != nil {
				launches = describeClaims(cmd.add)
			}
			if got := fmt.Sprint(removed, launches); !slices.Contains(steps, got) {
				steps = append(steps, got)
			}
			random.Shuffle(len(s.Nodes), func(i, j int) { s.Nodes[i], s.Nodes[j] = s.Nodes[j], s.Nodes[i] })
		}
		if !slices.Contains(steps, want) {
			t.Errorf("seed %d: Karpenter does %s, and the model one of %q", seed, want, steps)
		}
	}
	requireVariety(t, seen, "keep", "delete one", "delete several", "replace one in general", "replace several in general", "replace one in prepaid", "replace several in prepaid")
}

func kindOf(cmd command) string {
	count := []string{"", "one", "several"}[min(2, len(cmd.remove))]
	switch {
	case cmd.remove == nil:
		return "keep"
	case cmd.add == nil:
		return "delete " + count
	default:
		return "replace " + count + " in " + cmd.add.pool.Name
	}
}
