package savings

import (
	"cmp"
	"slices"

	"github.com/karve/karve/capacity"
	"github.com/karve/karve/internal/billing"
)

// usage is one line of an hour's on-demand usage. Rates are dollars for each
// unit of quantity, and a plan's rate is zero where the plan does not apply.
type usage struct {
	// instanceType is empty for what is not an instance.
	instanceType                        string
	quantity                            float64
	onDemand, computeRate, instanceRate float64
}

// commitments is what was bought, in one account and region.
type commitments struct {
	reserved []capacity.ReservedInstance
	plans    []capacity.SavingsPlan
}

// hourBill is what AWS makes of one hour's usage.
type hourBill struct {
	onDemandDollars float64
	// unusedDollars has an entry for each plan.
	unusedDollars []float64
}

// bill applies RIs, then EC2 Instance plans, then Compute plans. Only the
// hour's totals matter, not when in the hour an instance ran.
func (c commitments) bill(lines []usage) hourBill {
	lines = slices.Clone(lines)
	c.applyReserved(lines)
	b := hourBill{unusedDollars: make([]float64, len(c.plans))}
	for _, kind := range []capacity.Kind{capacity.EC2InstanceSavingsPlan, capacity.ComputeSavingsPlan} {
		for i, plan := range c.plans {
			if plan.Kind == kind {
				b.unusedDollars[i] = applyPlan(plan, lines)
			}
		}
	}
	for _, line := range lines {
		b.onDemandDollars += line.quantity * line.onDemand
	}
	return b
}

// applyReserved counts in instance-seconds, of which an RI covers 3600 an hour.
func (c commitments) applyReserved(lines []usage) {
	if len(c.reserved) == 0 {
		return
	}
	const seconds = 3600
	ris := slices.Clone(c.reserved)
	for i := range ris {
		ris[i].Count *= seconds
	}
	running := make([]capacity.InstanceCount, len(lines))
	for i, line := range lines {
		if line.instanceType != "" {
			running[i] = capacity.InstanceCount{Zone: ris[0].Region, InstanceType: line.instanceType, Count: int(line.quantity*seconds + 0.5)}
		}
	}
	_, covered := billing.Apply(ris, running)
	for i := range lines {
		lines[i].quantity = max(0, lines[i].quantity-covered[i]/seconds)
	}
}

// applyPlan covers the largest discounts first, and of equal ones the lower rate. It returns what is unused.
func applyPlan(plan capacity.SavingsPlan, lines []usage) float64 {
	rate := func(line usage) float64 {
		switch {
		case plan.Kind == capacity.ComputeSavingsPlan:
			return line.computeRate
		case capacity.FamilyOf(line.instanceType) == plan.Family:
			return line.instanceRate
		default:
			return 0
		}
	}
	// Rounded, so that discounts which are equal on paper tie.
	millionthsPaid := func(line usage) int { return int(rate(line)/line.onDemand*1e6 + 0.5) }
	slices.SortFunc(lines, func(a, b usage) int {
		return cmp.Or(millionthsPaid(a)-millionthsPaid(b), cmp.Compare(rate(a), rate(b)))
	})
	left := plan.CommitmentDollarsPerHour
	for i, line := range lines {
		if r := rate(line); r > 0 {
			spent := min(left, line.quantity*r)
			lines[i].quantity -= spent / r
			left -= spent
		}
	}
	return left
}
