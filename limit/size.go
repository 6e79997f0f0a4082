package limit

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/karve/karve/capacity"
	"github.com/karve/karve/decision"
)

const (
	// settling is how long a node may be in its pool and not yet be listed as running, or the reverse.
	settling = 2 * time.Minute
	// patience is how long readings must show an excess. A node and its replacement overlap for less.
	patience = 4 * time.Minute
	// shedPart is the least part of a pool that goes at a time.
	shedPart = 0.05
	// fullDollarsPerHour is the precision of a decision's figures. Less than this is nothing.
	fullDollarsPerHour = 1e-6
	// unitsPerCPU holds for nearly every family. Burstable ones have fewer, and so fill in more steps.
	unitsPerCPU = 2
)

// Size returns a limit for each pool, in order, and the decisions to apply in
// place of those given. It does no I/O, reads no clock and changes no argument.
//
// Decisions are the engine's for the snapshot, and those returned are its next
// previous ones. Previous is the last limits, or nil. Call Size about once a
// minute: a reading is minutes old, and previous is how Size knows what a pool
// used at the time, so that its launches since then are not counted twice.
// Those of other pools are not seen, so pools that share a commitment can
// overshoot it when they fill at the same time, and then shed.
//
// No limit is above the pool's maximum. The first of these that applies settles it:
//
//  1. The pool fails [Pool.Validate]: [Invalid], and the limit is not raised.
//  2. The commitment is gone, or absent from the inventory: [Gone], and zero.
//  3. Its figures are missing or old: [Unknown], and no more than the pool uses.
//  4. RIs are exceeded, or a plan is full, which hides any excess. At first:
//     [Waiting], and no more than the pool used. If a reading four minutes later
//     agrees: [Shedding], and below that by the pool's share of the known excess,
//     an average node or 5%, whichever is most.
//  5. Otherwise: [Fitted], to what the pool used at the reading plus its share
//     of what is idle. A plan is left a sliver short of full, so that it stays
//     readable. Until previous reaches back to the reading, or if that is dated
//     minutes after now, the reason is [Waiting] and the limit is not raised.
//
// A commitment that has a pool loses its usual overlays, which would overshoot
// in other pools. It gets one that names only its pools and prices them at zero,
// with the reason [Capped]: consolidation then moves spot nodes into the room
// that a burst left, and replaces none of a pool's own. A pool that is over its
// limit is not named, so that the excess can drain, nor is one whose LimitCPU is
// above both this limit and the previous one. While figures are missing, the
// overlay lasts only as long as the engine holds it.
func Size(s capacity.Snapshot, decisions []decision.OverlayDecision, pools []Pool, previous []Limit, now time.Time) ([]Limit, []decision.OverlayDecision) {
	limits := make([]Limit, len(pools))
	before := make([]Limit, len(pools))
	for i, pool := range pools {
		if j := slices.IndexFunc(previous, func(l Limit) bool { return l.NodePool == pool.Name }); j >= 0 {
			before[i] = previous[j]
		}
		if err := pool.Validate(); err != nil {
			limits[i] = Limit{NodePool: pool.Name, CPU: pool.LimitCPU, Reason: Invalid, Message: err.Error()}
			if pool.MaxCPU >= 0 {
				limits[i].CPU = min(pool.LimitCPU, pool.MaxCPU)
			}
			continue
		}
		pool.Share = shareOf(pool, pools)
		limits[i] = pool.size(s.AsOf, decisions, before[i], now)
	}
	return limits, revise(decisions, pools, limits, before)
}

func shareOf(pool Pool, pools []Pool) float64 {
	var total float64
	for _, other := range pools {
		if other.Kind == pool.Kind && other.Family == pool.Family && other.Validate() == nil {
			total += cmp.Or(other.Share, 1)
		}
	}
	return cmp.Or(pool.Share, 1) / max(1, total)
}

// follows reports whether the decision is the one for the whole of the pool's commitment.
func (p Pool) follows(d decision.OverlayDecision) bool {
	return d.Kind == p.Kind && d.Family == p.Family && d.InstanceType == "" && d.Reason != decision.Gone
}

func (p Pool) size(asOf capacity.AsOf, decisions []decision.OverlayDecision, before Limit, now time.Time) Limit {
	l := Limit{NodePool: p.Name, history: before.history.with(now, p.UsedCPU)}
	inventory, usage := asOf.SavingsPlans, asOf.Utilization
	if p.Kind == capacity.ReservedInstances {
		inventory, usage = asOf.ReservedInstances, asOf.Running
	}
	var d decision.OverlayDecision
	i := slices.IndexFunc(decisions, p.follows)
	if i >= 0 {
		d = decisions[i]
	}
	switch room, over, known := p.room(d); {
	case i < 0 && !inventory.IsZero():
		l.Reason, l.Message = Gone, "no "+p.commitment()+" is listed, live and enabled"
	case !known || usage.IsZero():
		l.Reason, l.Message = Unknown, "the use of the "+p.commitment()+" is not known, so the pool gets no more nodes"
		l.CPU, l.favoured = min(p.LimitCPU, p.UsedCPU), d.Reason == decision.Held
	case over:
		l.overSince = before.overSince
		if l.overSince.IsZero() || l.overSince.After(usage) {
			l.overSince = usage
		}
		l.favoured = true
		l.shed(p, -room, usage)
	default:
		l.favoured = true
		l.fit(p, room, usage, now)
	}
	if l.CPU > p.MaxCPU {
		l.CPU, l.Message = p.MaxCPU, l.Message+", but the pool is held to its maximum"
	}
	// A price of zero is safe only under a limit that is in force.
	unheeded := len(before.history) > 0 && p.LimitCPU > max(before.CPU, l.CPU)
	l.favoured = l.favoured && l.CPU > 0 && l.CPU >= p.UsedCPU && !unheeded
	return l
}

func (p Pool) commitment() string {
	switch p.Kind {
	case capacity.ComputeSavingsPlan:
		return "Compute Savings Plan"
	case capacity.EC2InstanceSavingsPlan:
		return "EC2 Instance Savings Plan for " + p.Family
	default:
		return "size-flexible RI for " + p.Family
	}
}

// room returns the pool's share of the idle vCPUs, which is negative for an
// excess that the figures show, and whether there is or may be an excess.
func (p Pool) room(d decision.OverlayDecision) (cpu float64, over, known bool) {
	switch {
	case p.Kind == capacity.ReservedInstances && d.RIs != nil:
		cpu, over = (d.RIs.IdleUnits-d.RIs.ExcessUnits)/unitsPerCPU, d.RIs.ExcessUnits > 0
	case p.Kind != capacity.ReservedInstances && d.Plans != nil:
		remaining := d.Plans.RemainingDollarsPerHour
		if over = remaining < fullDollarsPerHour; !over {
			remaining = max(0, remaining-2*fullDollarsPerHour)
		}
		cpu = remaining / p.DollarsPerCPUHour
	default:
		return 0, false, false
	}
	return max(-mostCPU, min(p.Share*cpu, mostCPU)), over, finite(cpu)
}

// fit moves the limit no further than it must. The reading may be of any moment
// from its date on, so the right limit is only known to lie between two bounds.
func (l *Limit) fit(p Pool, room float64, readAt, now time.Time) {
	idle := int64(room)
	least, most, complete := l.history.since(readAt.Add(-settling))
	l.CPU = min(p.LimitCPU, most+idle)
	if readAt.Sub(now) > settling {
		// Otherwise each launch until then would seem to precede the reading, and earn its room again.
		l.Reason, l.Message = Waiting, "the reading is dated in the future; check the clocks"
		return
	}
	if !complete {
		l.Reason, l.Message = Waiting, "it is not known what the pool used at the time of the reading"
		return
	}
	l.CPU = max(l.CPU, least+idle)
	l.Reason, l.Message = Fitted, fmt.Sprintf("the pool's share of what is idle pays for %d more vCPUs than it used at the time of the reading", idle)
}

func (l *Limit) shed(p Pool, excess float64, readAt time.Time) {
	_, most, _ := l.history.since(readAt.Add(-settling))
	if readAt.Sub(l.overSince) < patience {
		l.CPU = min(p.LimitCPU, most)
		l.Reason, l.Message = Waiting, "nothing is idle; a later reading will tell whether that lasts"
		return
	}
	// Karpenter moves a node only if the excess is as large as it, and some node is no larger than the average.
	var averageNode float64
	if p.Nodes > 0 {
		averageNode = float64(p.UsedCPU) / float64(p.Nodes)
	}
	cpu := min(most, int64(math.Ceil(max(excess, averageNode, shedPart*float64(most)))))
	l.CPU = min(p.LimitCPU, most-cpu)
	l.Reason, l.Message = Shedding, fmt.Sprintf("nothing has been idle since %s, so %d vCPUs are to drain", l.overSince.UTC().Format(time.RFC3339), cpu)
}
