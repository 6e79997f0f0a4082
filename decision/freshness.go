package decision

import (
	"fmt"
	"time"

	"github.com/karve/karve/capacity"
)

// inventoryDoubt says why the list of a kind's commitments cannot be trusted, or "".
func (p *pass) inventoryDoubt(kind capacity.Kind) string {
	if kind == capacity.ReservedInstances {
		return p.staleness("the list of Reserved Instances", p.snapshot.AsOf.ReservedInstances, "maxAge.inventory", p.MaxAge.Inventory)
	}
	return p.staleness("the list of Savings Plans", p.snapshot.AsOf.SavingsPlans, "maxAge.inventory", p.MaxAge.Inventory)
}

func (p *pass) utilizationDoubt() string {
	return p.staleness("Savings Plan utilization", p.snapshot.AsOf.Utilization, "maxAge.usage", p.MaxAge.Usage)
}

func (p *pass) runningDoubt() string {
	if only := p.snapshot.RunningRegion; only != "" && only != p.Region {
		return fmt.Sprintf("running instances are listed for %q only; give the source and the engine the same region", only)
	}
	if p.snapshot.RunningIncomplete {
		return "the list of running instances is incomplete, so the RIs may be in use; see the source's warnings, since assumeReservedInstancesIdle does not apply"
	}
	if p.snapshot.AsOf.Running.IsZero() && len(p.snapshot.Running) == 0 {
		if p.AssumeReservedInstancesIdle {
			return ""
		}
		return "running instances are not reported, so the RIs may be in use; report them, or set assumeReservedInstancesIdle"
	}
	return p.staleness("the list of running instances", p.snapshot.AsOf.Running, "maxAge.usage", p.MaxAge.Usage)
}

func (p *pass) staleness(part string, asOf time.Time, option string, limit time.Duration) string {
	switch age := p.now.Sub(asOf); {
	case asOf.IsZero():
		return fmt.Sprintf("%s is not known; the source must report it in full, no older than %s (%v)", part, option, limit)
	case age > limit:
		return fmt.Sprintf("%s is %v old, more than %s (%v)", part, age.Round(time.Second), option, limit)
	case age < -limit:
		return fmt.Sprintf("%s is dated %v in the future, more than %s (%v); check the clocks", part, age.Abs().Round(time.Second), option, limit)
	default:
		return ""
	}
}
