package advise

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// maxProbeCores keeps the probe for a very large type within sizes that are known to exist.
const maxProbeCores = 32

// probe returns a pod that suits the overlay in the pool: it tolerates the
// pool's taints, and asks for half of the smallest type's vCPUs. It also returns
// the accelerators that a pod meant for that type would ask for.
func (c *cluster) probe(t *priceOverlay, p *pool) (a *attempt, accelerators amounts) {
	var smallest *machine
	var best verdict
	for _, i := range t.offerings {
		m, v := c.machines[c.offerings[i].machine], min(p.allows[i], t.selection.has(c.offerings[i]))
		if v > best || (v == best && v != no && slices.Compare(m.allocatable.least[:], smallest.allocatable.least[:]) < 0) {
			smallest, best = m, v
		}
	}
	a = &attempt{tolerations: p.tolerations()}
	if os := smallest.labels[keyOS]; os != nil {
		a.requirements = only(os)
		if both := t.requirements.Get(keyOS).Intersection(p.requirements.Get(keyOS)); both.Has(string(corev1.Linux)) {
			a.requirements = only(in(keyOS, string(corev1.Linux)))
		}
	}
	a.requests[cpu] = min(smallest.capacity.least[cpu]/2, maxProbeCores)
	a.requests[memory] = max(0, min(a.requests[cpu]*gibibyte, smallest.allocatable.least[memory]/2))
	copy(accelerators[nvidiaGPU:], smallest.capacity.least[nvidiaGPU:])
	return a, accelerators
}

// firstTaker returns the claim of a pool that cannot use the overlay and may take the pod before p.
func (c *cluster) firstTaker(t *priceOverlay, p *pool, a *attempt) (doubtful *claim) {
	for _, earlier := range c.pools[:slices.Index(c.pools, p)] {
		cl := c.newClaim(earlier, a)
		usable := slices.Contains(t.pools, earlier) && c.follow(t, cl).passed >= schedulerStepCount
		switch {
		case cl.takes == yes && usable:
			return doubtful
		case cl.takes == yes:
			return cl
		case cl.takes == maybe && !usable && doubtful == nil:
			doubtful = cl
		}
	}
	return doubtful
}

// tryPool says whether a pod that suits the overlay gets to it through the pool.
func (c *cluster) tryPool(t *priceOverlay, p *pool) (*claim, outcome) {
	a, accelerators := c.probe(t, p)
	cl := c.newClaim(p, a)
	result := c.follow(t, cl)
	if result.verdict == no {
		return cl, result
	}
	meant := *a
	copy(meant.requests[nvidiaGPU:], accelerators[nvidiaGPU:])
	switch first := c.firstTaker(t, p, &meant); {
	case first == nil:
	case first.takes == yes:
		result = outcome{verdict: no, obstacle: takenFirst(first.pool, p)}
	case result.verdict == yes:
		result = outcome{verdict: maybe, obstacle: mayTakeFirst(first.pool)}
	}
	return cl, result
}

func mayTakeFirst(p *pool) obstacle {
	return cannotTell(fmt.Sprintf("whether %s, which is tried first, has a type for the pods", p), objectsOf(p)...)
}

// checkPools reports what defeats the overlay in each pool that allows its capacity.
func (c *cluster) checkPools(t *priceOverlay) {
	if t.blocked != nil {
		return
	}
	results := make([]outcome, len(t.pools))
	var open []*pool
	for n, p := range t.pools {
		var cl *claim
		if cl, results[n] = c.tryPool(t, p); results[n].verdict == yes {
			open = append(open, p)
		}
		if results[n].verdict != no && cl.spot == yes && p.replacesNodes() {
			c.findings.add(Info, t.decision, obstacle{
				code: ReturnsToSpot, objects: objectsOf(p),
				cause: fmt.Sprintf("%s also allows spot, so once an overlay goes, consolidation moves the nodes that it attracted to spot and frees the capacity again.", p),
				fix:   "Expect it, or hold the nodes: use a heavier on-demand NodePool with limits, or slow it with consolidateAfter or a disruption budget.",
			})
		}
	}
	for n, p := range t.pools {
		// Another way in makes some obstacles harmless.
		harmless := len(open) > 0 || t.used == yes
		switch result := results[n]; result.code {
		case "", Outweighed:
			continue
		case CannotTell:
			if harmless || p.assumed {
				continue
			}
			harmless = true
		case PoolAtLimit:
			harmless = slices.ContainsFunc(open, p.sharesPodsWith)
		case SpotPoolFirst:
			harmless = harmless && len(p.taints()) > 0
		case MinValues, DiscountTooSmall:
			harmless = slices.ContainsFunc(open, func(other *pool) bool { return other.weight() > p.weight() && p.sharesPodsWith(other) })
		}
		if harmless {
			c.findings.add(Info, t.decision, results[n].obstacle)
		} else {
			c.findings.add(Warning, t.decision, results[n].obstacle)
		}
	}
}
