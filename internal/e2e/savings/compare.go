package savings

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
)

// Score is how a policy did in a scenario, over several weeks.
type Score struct {
	// CapturedPercent is (bill with no overlays - bill) / (bill with no overlays - least possible bill).
	CapturedPercent float64
	// OnItsNodesPercent leaves packing out. It takes the nodes that the policy
	// ran as given, and compares with buying them all as spot and with buying them best.
	OnItsNodesPercent      float64
	ReplacementsPerNodeDay float64
	// The writes are for each cluster.
	OverlayWritesPerDay, LimitWritesPerDay float64
	// DearerWeeks counts the weeks whose bill was above that with no overlays.
	Weeks, DearerWeeks int
}

// Comparison is one scenario under several policies.
type Comparison struct {
	Scenario
	// DollarsPerWeek is the bill with no overlays, and LeastDollarsPerWeek the least possible.
	DollarsPerWeek, LeastDollarsPerWeek float64
	// Scores are in the order of the policies.
	Scores []Score
}

// Compare runs each scenario for a week with each seed, under NoOverlays and each policy.
func Compare(scenarios []Scenario, policies []Policy, seeds []uint64) ([]Comparison, error) {
	comparisons := make([]Comparison, len(scenarios))
	errs := make([]error, len(scenarios))
	slots := make(chan struct{}, runtime.GOMAXPROCS(0))
	var group sync.WaitGroup
	for i, s := range scenarios {
		slots <- struct{}{}
		group.Go(func() {
			comparisons[i], errs[i] = compare(s, policies, seeds)
			<-slots
		})
	}
	group.Wait()
	return comparisons, errors.Join(errs...)
}

func compare(s Scenario, policies []Policy, seeds []uint64) (Comparison, error) {
	base, err := weeks(s, NoOverlays, seeds)
	if err != nil {
		return Comparison{}, err
	}
	c := Comparison{Scenario: s}
	for _, run := range base {
		c.DollarsPerWeek += run.Dollars / float64(len(base))
		c.LeastDollarsPerWeek += run.LeastForPods / float64(len(base))
	}
	for _, policy := range policies {
		runs, err := weeks(s, policy, seeds)
		if err != nil {
			return Comparison{}, err
		}
		c.Scores = append(c.Scores, score(base, runs, s.Clusters))
	}
	return c, nil
}

func weeks(s Scenario, policy Policy, seeds []uint64) ([]Run, error) {
	runs := make([]Run, len(seeds))
	for i, seed := range seeds {
		run, err := Simulate(s, policy, seed)
		if err == nil && (run.Dollars < run.LeastForNodes-1e-6 || run.LeastForNodes < run.LeastForPods-1e-6) {
			err = fmt.Errorf("the bill of $%f is below its bounds, $%f and $%f", run.Dollars, run.LeastForNodes, run.LeastForPods)
		}
		if err != nil {
			return nil, fmt.Errorf("%s in %v, seed %d: %w", policy.Name, s, seed, err)
		}
		runs[i] = run
	}
	return runs, nil
}

// score adds the weeks up before it divides. Base has the same weeks with no overlays.
func score(base, runs []Run, clusters int) Score {
	s := Score{Weeks: len(runs)}
	var saved, possible, savedOnNodes, possibleOnNodes, nodeDays float64
	clusterDays := float64(Days * len(runs) * clusters)
	for i, run := range runs {
		saved += base[i].Dollars - run.Dollars
		possible += base[i].Dollars - base[i].LeastForPods
		savedOnNodes += run.DollarsAsSpot - run.Dollars
		possibleOnNodes += run.DollarsAsSpot - run.LeastForNodes
		nodeDays += run.NodeDays
		s.ReplacementsPerNodeDay += float64(run.Replacements)
		s.OverlayWritesPerDay += float64(run.OverlayWrites) / clusterDays
		s.LimitWritesPerDay += float64(run.LimitWrites) / clusterDays
		if run.Dollars > base[i].Dollars+0.005 {
			s.DearerWeeks++
		}
	}
	s.CapturedPercent, s.OnItsNodesPercent = 100*saved/possible, 100*savedOnNodes/possibleOnNodes
	s.ReplacementsPerNodeDay /= nodeDays
	return s
}
