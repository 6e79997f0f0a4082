package savings

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/stretchr/testify/require"

	"github.com/karve/karve/capacity"
)

var smallDaily = Scenario{CPU: Small, Clusters: 1, Demand: Daily, Kind: capacity.ComputeSavingsPlan, Consolidate: true}

func simulate(t *testing.T, s Scenario, policy Policy, seed uint64) Run {
	t.Helper()
	run, err := Simulate(s, policy, seed)
	require.NoError(t, err)
	return run
}

func TestASeedFixesTheRun(t *testing.T) {
	first := simulate(t, smallDaily, Veneer, 1)
	require.Equal(t, first, simulate(t, smallDaily, Veneer, 1))
	require.NotEqual(t, first.Dollars, simulate(t, smallDaily, Veneer, 2).Dollars)
}

func TestEveryPolicyMeetsTheSameDemand(t *testing.T) {
	s := smallDaily
	s.Demand, s.Shifting = Bursty, true
	want := simulate(t, s, NoOverlays, 1).LeastForPods
	for _, policy := range []Policy{Veneer, LaterVeneer, KarveDefault, KarveCapped} {
		require.Equal(t, want, simulate(t, s, policy, 1).LeastForPods, policy.Name)
	}
}

func TestNoOverlaysBuysOnlySpot(t *testing.T) {
	run := simulate(t, smallDaily, NoOverlays, 1)
	require.InDelta(t, run.DollarsAsSpot, run.Dollars, 1e-6)
	require.Zero(t, run.Replacements+run.OverlayWrites+run.LimitWrites)
}

func TestLeastBill(t *testing.T) {
	// 100 vCPUs of m5.large outside take 25 of the 95 RIs. The rest cover 280 vCPUs.
	m := newMeter(Scenario{CPU: Medium, Clusters: 1, Kind: capacity.ReservedInstances})
	const spot, onDemand = 0.03825 * 0.42, 0.048
	for _, tc := range []struct {
		name               string
		outside, cpu, want float64
	}{
		{"all is covered", 100, 280, 0},
		{"the rest is the cheapest spot", 100, 400, 120 * spot},
		{"the outside use alone exceeds the RIs", 390, 400, 10*onDemand + 400*spot},
	} {
		t.Run(tc.name, func(t *testing.T) {
			m.outsideCPUHours = tc.outside
			require.InDelta(t, tc.want, m.least(tc.cpu), 1e-9)
		})
	}
}

func TestScoreAddsWeeksUpFirst(t *testing.T) {
	base := []Run{{Dollars: 100, LeastForPods: 20}, {Dollars: 50, LeastForPods: 30}}
	runs := []Run{
		{Dollars: 40, DollarsAsSpot: 110, LeastForNodes: 30, NodeDays: 70, Replacements: 20, OverlayWrites: 28, LimitWrites: 14},
		{Dollars: 60, DollarsAsSpot: 70, LeastForNodes: 50, NodeDays: 30, Replacements: 5, OverlayWrites: 28},
	}
	want := Score{CapturedPercent: 50, OnItsNodesPercent: 80, ReplacementsPerNodeDay: 0.25, OverlayWritesPerDay: 2, LimitWritesPerDay: 0.5, Weeks: 2, DearerWeeks: 1}
	if diff := cmp.Diff(want, score(base, runs, 2), cmpopts.EquateApprox(0, 1e-9)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestVerdictGivesTheWorstOfEachFigure(t *testing.T) {
	got := verdict(spanOf([]Comparison{
		{Scores: []Score{{CapturedPercent: 89.9, OnItsNodesPercent: 99, ReplacementsPerNodeDay: 0.01, Weeks: 3}}},
		{Scores: []Score{{CapturedPercent: 95, OnItsNodesPercent: 97, ReplacementsPerNodeDay: 0.3, Weeks: 3, DearerWeeks: 1}}},
	}, 0, everyScenario))
	require.Regexp(t, `(?s)1 of 6 weeks.*97%.*\ncaptured 89% replacements 0\.30$`, got)
}

// Compare also fails if any bill is below its bound.
func TestCappedPoolBeatsTheDefault(t *testing.T) {
	scenarios := slices.DeleteFunc(Scenarios(), func(s Scenario) bool { return s.CPU != Medium || !s.Consolidate || s.Demand == Steady })
	comparisons, err := Compare(scenarios, []Policy{KarveDefault, KarveCapped}, []uint64{1})
	require.NoError(t, err)
	require.NotEmpty(t, comparisons)
	for _, c := range comparisons {
		standard, capped := c.Scores[0], c.Scores[1]
		require.Greater(t, capped.CapturedPercent, standard.CapturedPercent, c.String())
		require.Less(t, capped.ReplacementsPerNodeDay, standard.ReplacementsPerNodeDay, c.String())
		require.GreaterOrEqual(t, capped.OnItsNodesPercent, 90.0, c.String())
	}
}
