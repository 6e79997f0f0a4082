package decision

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/karve/karve/capacity"
)

// listPlans lists one candidate for each pool of Savings Plans.
func (p *pass) listPlans() {
	pools := map[subject][]*capacity.SavingsPlan{}
	for i := range p.snapshot.SavingsPlans {
		plan := &p.snapshot.SavingsPlans[i]
		s, covers := p.planSubject(plan)
		switch {
		case !covers || !p.counts(plan.Account) || !p.enabled(s.kind, s.family):
		case p.hasEnded(plan.End):
			p.ended[p.name(s)] = true
		default:
			pools[s] = append(pools[s], plan)
		}
	}
	stale := cmp.Or(p.inventoryDoubt(capacity.ComputeSavingsPlan), p.utilizationDoubt())
	for s, plans := range pools {
		p.list(p.judgePlans(s, distinctPlans(plans), stale))
	}
}

func (p *pass) planSubject(plan *capacity.SavingsPlan) (s subject, covers bool) {
	if plan.Kind == capacity.EC2InstanceSavingsPlan {
		return subject{kind: plan.Kind, family: plan.Family}, plan.Region == p.Region && capacity.FamilyOf(plan.Family+".large") != ""
	}
	return subject{kind: plan.Kind}, plan.Kind == capacity.ComputeSavingsPlan
}

// distinctPlans fixes the order, which floating-point sums depend on, and keeps
// the copy with the least headroom of a plan that is listed twice.
func distinctPlans(plans []*capacity.SavingsPlan) []*capacity.SavingsPlan {
	usage := func(plan *capacity.SavingsPlan) capacity.Usage {
		if plan.Usage == nil {
			return capacity.Usage{UtilizationPercent: math.Inf(-1), RemainingDollarsPerHour: math.Inf(1)}
		}
		return *plan.Usage
	}
	slices.SortFunc(plans, func(a, b *capacity.SavingsPlan) int {
		if order := cmp.Compare(a.ID, b.ID); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(usage(a).RemainingDollarsPerHour, usage(b).RemainingDollarsPerHour),
			cmp.Compare(usage(b).UtilizationPercent, usage(a).UtilizationPercent),
			cmp.Compare(a.CommitmentDollarsPerHour, b.CommitmentDollarsPerHour), a.End.Compare(b.End))
	})
	return slices.CompactFunc(plans, func(a, b *capacity.SavingsPlan) bool { return a.ID != "" && a.ID == b.ID })
}

func (p *pass) judgePlans(s subject, plans []*capacity.SavingsPlan, stale string) *candidate {
	c := &candidate{OverlayDecision: p.describe(s)}
	c.Commitments = make([]Commitment, len(plans))
	for i, plan := range plans {
		c.Commitments[i] = Commitment{plan.ID, plan.End.UTC()}
	}
	sortCommitments(c.Commitments)
	figures, doubt := poolPlans(plans)
	if c.doubt = cmp.Or(stale, doubt); c.doubt != "" {
		return c
	}
	c.Plans, c.utilization = &figures, round(figures.UtilizationPercent)

	threshold, remaining := p.threshold(s.family), round(figures.RemainingDollarsPerHour)
	used, least := brief(c.utilization, threshold), round(p.Damping.MinRemainingDollarsPerHour)
	switch {
	case c.utilization >= threshold:
		c.Message = fmt.Sprintf("%s%% is used, at or above the %s%% threshold", used, number(threshold))
	case remaining <= 0:
		c.Message = fmt.Sprintf("nothing remains of the commitment, at %s%% used", used)
	case remaining < least:
		c.Message = fmt.Sprintf("$%s/h is idle, less than damping.minRemainingDollarsPerHour (%s)", dollars(remaining, least), number(least))
	default:
		c.passes = true
		c.Message = fmt.Sprintf("$%s/h is idle and %s%% is used, below the %s%% threshold", dollars(remaining, 0), used, number(threshold))
	}
	return c
}

// poolPlans adds plans up, or says why they cannot be.
func poolPlans(plans []*capacity.SavingsPlan) (pool PlanFigures, doubt string) {
	var used float64
	var unweighted *capacity.SavingsPlan
	for _, plan := range plans {
		if plan.Usage == nil {
			return pool, fmt.Sprintf("the utilization of plan %q is not reported; the source must report it, no older than maxAge.usage", plan.ID)
		}
		if err := plan.Usage.Validate(); err != nil {
			return pool, fmt.Sprintf("plan %q: %v; the source must report it, no older than maxAge.usage", plan.ID, err)
		}
		commitment := commitmentOf(plan)
		if commitment == 0 {
			unweighted = plan
		}
		pool.CommitmentDollarsPerHour += commitment
		pool.RemainingDollarsPerHour += plan.Usage.RemainingDollarsPerHour
		used += commitment * plan.Usage.UtilizationPercent
	}
	pool.CommitmentDollarsPerHour = round(pool.CommitmentDollarsPerHour)
	switch {
	case len(plans) == 1:
		pool.UtilizationPercent = plans[0].Usage.UtilizationPercent
		return pool, ""
	case unweighted == nil:
		pool.UtilizationPercent = round(used / pool.CommitmentDollarsPerHour)
	case round(pool.RemainingDollarsPerHour) <= 0:
		// Whatever the weights, a pool with nothing left is fully used.
		pool.UtilizationPercent, pool.CommitmentDollarsPerHour = 100, 0
	default:
		return pool, fmt.Sprintf("the commitment of plan %q is not reported and cannot be derived, so the pool cannot be held to utilizationThreshold; the source must report it", unweighted.ID)
	}
	pool.RemainingDollarsPerHour = round(pool.RemainingDollarsPerHour)
	if sum := pool.UtilizationPercent + pool.RemainingDollarsPerHour + pool.CommitmentDollarsPerHour; math.IsNaN(sum) || math.IsInf(sum, 0) {
		return pool, "the plans' figures do not add up to a number; correct them in the source"
	}
	return pool, ""
}

// commitmentOf returns the reported commitment, else the one that the usage implies, else zero.
func commitmentOf(plan *capacity.SavingsPlan) float64 {
	derived := plan.Usage.RemainingDollarsPerHour / (1 - round(plan.Usage.UtilizationPercent)/100)
	for _, commitment := range []float64{plan.CommitmentDollarsPerHour, derived} {
		if round(commitment) > 0 && !math.IsInf(commitment, 1) {
			return commitment
		}
	}
	return 0
}
