// Package limit gives Karve a quantity: it sizes the CPU limit of on-demand
// NodePools to what Savings Plans or Reserved Instances (RIs) pay for.
//
// An overlay says which nodes to prefer but not how many, so a burst overshoots
// the commitment. A heavier NodePool with a limit takes only so many. [Size] is
// pure and links no Kubernetes code; package reconcile can apply its result.
//
// It needs a source whose readings follow the fleet and are truly dated. A file
// that never changes would report the same room again after it has been filled.
package limit

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/karve/karve/capacity"
	"github.com/karve/karve/decision"
)

const (
	// mostCPU keeps sums of vCPUs exact, far above any real pool.
	mostCPU = 1_000_000_000
	// longestName is that of a label value, which an overlay selects a pool by.
	longestName = 63
)

// Pool is a NodePool that launches only on-demand nodes which one commitment can cover.
type Pool struct {
	Name string
	// Kind and Family name the commitment: all Compute Savings Plans (no family),
	// a family's EC2 Instance plans, or a family's size-flexible RIs.
	Kind   capacity.Kind
	Family string
	// DollarsPerCPUHour is what a vCPU of the pool's dearest type takes from a
	// plan. Too high a figure fills the plan in more steps, and too low a one
	// overshoots it. RIs do not need it.
	DollarsPerCPUHour float64
	// Share is the part of the idle capacity, and of an excess, that is this
	// pool's. Across clusters, a commitment's shares should add up to 1 at most.
	// Zero means 1. Within one call, shares that add up to more are scaled down.
	Share float64
	// MaxCPU is the owner's maximum.
	MaxCPU int64
	// LimitCPU is spec.limits.cpu, or [math.MaxInt64] if there is none.
	LimitCPU int64
	// UsedCPU and Nodes are status.resources.cpu and status.resources.nodes.
	UsedCPU, Nodes int64
}

// Validate reports everything that is wrong with the pool.
func (p Pool) Validate() error {
	var faults []string
	fault := func(format string, args ...any) { faults = append(faults, fmt.Sprintf(format, args...)) }
	if p.Name == "" || len(p.Name) > longestName {
		fault("the name must have 1 to %d characters", longestName)
	}
	switch p.Kind {
	case capacity.ComputeSavingsPlan:
		if p.Family != "" {
			fault("a Compute plan covers every family; leave family %q out", p.Family)
		}
	case capacity.EC2InstanceSavingsPlan, capacity.ReservedInstances:
		if capacity.FamilyOf(p.Family+".large") == "" {
			fault("family %q is not one instance family, such as m5", p.Family)
		}
	default:
		fault("kind %q is not one of %s, %s and %s", p.Kind, capacity.ComputeSavingsPlan, capacity.EC2InstanceSavingsPlan, capacity.ReservedInstances)
	}
	isPlan := p.Kind == capacity.ComputeSavingsPlan || p.Kind == capacity.EC2InstanceSavingsPlan
	if rate := p.DollarsPerCPUHour; isPlan && (!finite(rate) || rate <= 0) {
		fault("dollars per CPU hour is %v; give the plan's rate for one vCPU, such as 0.035", rate)
	}
	if !finite(p.Share) || p.Share < 0 || p.Share > 1 {
		fault("share %v is not between 0 and 1", p.Share)
	}
	if p.MaxCPU < 0 || p.MaxCPU > mostCPU {
		fault("the maximum of %d vCPUs is not between 0 and %d", p.MaxCPU, mostCPU)
	}
	if p.LimitCPU < 0 || p.UsedCPU < 0 || p.UsedCPU > mostCPU {
		fault("a limit of %d vCPUs with %d used is out of range", p.LimitCPU, p.UsedCPU)
	}
	if len(faults) == 0 {
		return nil
	}
	return errors.New(strings.Join(faults, "; "))
}

// Limit says what a pool's spec.limits.cpu should be, and why.
// It also carries the memory of [Size], so keep it in memory, and do not store it.
type Limit struct {
	NodePool string
	CPU      int64
	Reason   Reason
	// Message explains the limit to a person. Its wording may change.
	Message string

	history history
	// overSince dates the first of an unbroken run of readings that showed, or could hide, an excess.
	overSince time.Time
	// favoured says that the commitment's overlay names the pool.
	favoured bool
}

// Reason is the code for why a limit is what it is.
type Reason string

// The reasons. Only Fitted ever raises a limit.
const (
	// Fitted means that the limit is what the pool uses plus its share of what is idle.
	Fitted Reason = "Fitted"
	// Waiting means that one more reading is needed.
	Waiting Reason = "Waiting"
	// Shedding means that the commitment is exceeded, and the limit is below what the pool uses.
	Shedding Reason = "Shedding"
	// Unknown means that data is missing or old. The pool keeps its nodes and gets no more.
	Unknown Reason = "Unknown"
	// Gone means that there is no such commitment, and the limit is zero.
	Gone Reason = "Gone"
	// Invalid means that the pool is malformed, and its limit is not raised.
	Invalid Reason = "Invalid"
)

// Capped is the reason of an overlay decision that [Size] has overruled.
// Such an overlay may or may not exist, and the decision has no Since.
const Capped decision.Reason = "Capped"

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
