package savings

import (
	"slices"
	"time"

	"github.com/karve/karve/capacity"
	"github.com/karve/karve/decision"
	"github.com/karve/karve/internal/e2e/savings/cluster"
	"github.com/karve/karve/limit"
)

// host runs a policy for one cluster. It sees the reading, and the capped pool's limit and status.
type host struct {
	policy Policy
	engine *decision.DecisionEngine
	// capped is nil if the policy has no such pool.
	capped   *cluster.Pool
	declared limit.Pool

	decidedOn time.Time
	decisions []decision.OverlayDecision
	limits    []limit.Limit
	live      []decision.OverlayDecision

	overlayWrites, limitWrites int
}

// pass is one pass of the host's loop.
func (h *host) pass(s capacity.Snapshot, now time.Time, c *cluster.Cluster) error {
	// Until the next reading, the engine would only say the same again.
	if fresh := !s.AsOf.Utilization.Equal(h.decidedOn); fresh {
		h.decide(s, now)
	} else if h.capped == nil {
		return nil
	}
	wanted := h.decisions
	if h.capped != nil {
		pool := h.declared
		used, nodes := h.capped.Status()
		pool.LimitCPU, pool.UsedCPU, pool.Nodes = int64(h.capped.LimitCPU), int64(used), int64(nodes)
		h.limits, wanted = limit.Size(s, h.decisions, []limit.Pool{pool}, h.limits, now)
		if cpu := h.limits[0].CPU; cpu != pool.LimitCPU {
			h.limitWrites++
			c.SetLimit(h.capped, int(cpu))
		}
	}
	wanted = slices.DeleteFunc(slices.Clone(wanted), func(d decision.OverlayDecision) bool { return !d.ShouldExist })
	writes := writesBetween(h.live, wanted)
	if writes == 0 {
		return nil
	}
	h.live, h.overlayWrites = wanted, h.overlayWrites+writes
	return c.SetOverlays(wanted)
}

func (h *host) decide(s capacity.Snapshot, now time.Time) {
	h.decidedOn = s.AsOf.Utilization
	if h.policy.ownedIsIdle {
		s.Running, s.AsOf.Running = nil, time.Time{}
	}
	h.decisions = h.engine.Decide(s, h.decisions, now)
	if h.policy.ownedIsIdle {
		h.decisions = slices.DeleteFunc(h.decisions, func(d decision.OverlayDecision) bool {
			return d.Kind == capacity.ReservedInstances && d.InstanceType == ""
		})
	}
}

// writesBetween counts the overlays that must be created, changed or deleted.
func writesBetween(live, wanted []decision.OverlayDecision) int {
	writes := len(live)
	for _, d := range wanted {
		switch i := slices.IndexFunc(live, func(l decision.OverlayDecision) bool { return l.Name == d.Name }); {
		case i < 0:
			writes++
		case slices.EqualFunc(live[i].Requirements, d.Requirements, func(a, b decision.Requirement) bool {
			return a.Key == b.Key && slices.Equal(a.Values, b.Values)
		}):
			writes--
		}
	}
	return writes
}
