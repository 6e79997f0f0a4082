// Package savings simulates a week of a fleet under Karpenter, AWS's billing and
// Lumina's lag, to measure what each policy for overlays saves.
// docs/savings.md states the assumptions and the results.
package savings

import (
	"fmt"
	"math"

	"github.com/karve/karve/capacity"
	"github.com/karve/karve/internal/e2e/savings/cluster"
)

// The mean requests of a cluster, in vCPUs.
const (
	Small  = 64
	Medium = 400
	Large  = 2000
)

// Scenario is a fleet, and what was bought for it.
type Scenario struct {
	// CPU is the mean that each cluster's pods request.
	CPU      int
	Clusters int
	Demand   Demand
	Kind     capacity.Kind
	// Consolidate is Karpenter's WhenEmptyOrUnderutilized, as against WhenEmpty.
	Consolidate bool
	// Shifting makes the use of the commitment outside the clusters change now and then.
	Shifting bool
	// Thin makes the commitment cover a tenth of the mean requests.
	Thin bool
	// Ends makes a plan end two days into the week.
	Ends bool
}

// Scenarios returns every scenario of the benchmark.
func Scenarios() []Scenario {
	var all []Scenario
	for _, consolidate := range []bool{true, false} {
		for _, s := range []Scenario{
			{CPU: Small, Clusters: 1}, {CPU: Medium, Clusters: 1}, {CPU: Large, Clusters: 1},
			{CPU: Medium, Clusters: 3}, {CPU: Medium, Clusters: 1, Shifting: true},
		} {
			s.Consolidate = consolidate
			for _, s.Demand = range []Demand{Steady, Daily, Bursty} {
				for _, s.Kind = range []capacity.Kind{capacity.ComputeSavingsPlan, capacity.EC2InstanceSavingsPlan, capacity.ReservedInstances} {
					if s.Clusters == 1 || s.Kind == capacity.ComputeSavingsPlan {
						all = append(all, s)
					}
				}
			}
		}
	}
	return all
}

// Hazards returns scenarios that were chosen to make overlays lose money.
func Hazards() []Scenario {
	var all []Scenario
	for _, consolidate := range []bool{true, false} {
		for _, s := range []Scenario{{Thin: true, Demand: Daily}, {Thin: true, Demand: Bursty}, {Ends: true, Demand: Steady}} {
			s.CPU, s.Clusters, s.Kind, s.Consolidate = Medium, 1, capacity.ComputeSavingsPlan, consolidate
			all = append(all, s)
		}
	}
	return all
}

func (s Scenario) fleet() string {
	name := map[int]string{Small: "small", Medium: "medium", Large: "large"}[s.CPU]
	switch {
	case s.Clusters > 1:
		return fmt.Sprintf("%d × %s", s.Clusters, name)
	case s.Shifting:
		return name + ", shifting"
	default:
		return name
	}
}

func (s Scenario) commitment() string {
	name := map[capacity.Kind]string{capacity.ComputeSavingsPlan: "Compute", capacity.EC2InstanceSavingsPlan: "EC2 Instance", capacity.ReservedInstances: "RI"}[s.Kind]
	switch {
	case s.Thin:
		return name + ", thin"
	case s.Ends:
		return name + ", ends"
	default:
		return name
	}
}

func (s Scenario) consolidation() string {
	if s.Consolidate {
		return "on"
	}
	return "off"
}

// String names the scenario.
func (s Scenario) String() string {
	return fmt.Sprintf("%s, %s, %s, consolidation %s", s.fleet(), s.Demand, s.commitment(), s.consolidation())
}

const (
	// What plans charge, as parts of the on-demand price.
	computePart, instancePart = 0.72, 0.63
	// coveredPart is how much of the mean requests the commitment could cover, beside its outside use.
	coveredPart, thinPart = 0.7, 0.1
	// planEnds is the minute at which a plan ends, if it does.
	planEnds = warmUp + 2*day
	// outsidePart is the outside use, in vCPUs, as a part of the mean requests.
	outsidePart = 0.25
	// family is that of the RIs, the EC2 Instance plan and the outside use.
	family = "m5"
)

var (
	outsideType  = typeNamed(family + ".large")
	reservedType = typeNamed(family + ".xlarge")
)

func typeNamed(name string) *cluster.Type {
	return cluster.Select(func(t *cluster.Type) bool { return t.Name == name })[0]
}

func (s Scenario) covers(t *cluster.Type) bool {
	return s.Kind == capacity.ComputeSavingsPlan || t.Family == family
}

// rate is what a vCPU-hour of a type takes from the commitment: dollars of a plan, or RIs.
func (s Scenario) rate(t *cluster.Type) float64 {
	switch s.Kind {
	case capacity.ComputeSavingsPlan:
		return computePart * t.OnDemand / float64(t.CPU)
	case capacity.EC2InstanceSavingsPlan:
		return instancePart * t.OnDemand / float64(t.CPU)
	default:
		return 1 / float64(reservedType.CPU)
	}
}

// bestRate is the rate of the types that get the most vCPUs out of the commitment.
func (s Scenario) bestRate() float64 {
	best := math.Inf(1)
	for _, t := range cluster.Select(s.covers) {
		best = min(best, s.rate(t))
	}
	return best
}

// amount is the size of the commitment, in the units of rate: whole cents, or whole RIs.
func (s Scenario) amount() float64 {
	part := coveredPart
	if s.Thin {
		part = thinPart
	}
	amount := float64(s.CPU*s.Clusters) * (part*s.bestRate() + outsidePart*s.rate(outsideType))
	if s.Kind == capacity.ReservedInstances {
		return math.Round(amount)
	}
	return math.Round(100*amount) / 100
}

func (s Scenario) bought() commitments {
	if s.Kind == capacity.ReservedInstances {
		return commitments{reserved: []capacity.ReservedInstance{{ID: "ri", InstanceType: reservedType.Name, Region: cluster.Region, Count: int(s.amount())}}}
	}
	plan := capacity.SavingsPlan{ID: "plan", Kind: s.Kind, CommitmentDollarsPerHour: s.amount()}
	if s.Kind == capacity.EC2InstanceSavingsPlan {
		plan.Region, plan.Family = cluster.Region, family
	}
	if s.Ends {
		plan.End = timeOf(planEnds)
	}
	return commitments{plans: []capacity.SavingsPlan{plan}}
}
