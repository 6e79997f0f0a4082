package advise

import (
	"fmt"

	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
)

// claim is the node that a pool would ask for, for an attempt.
type claim struct {
	pool    *pool
	attempt *attempt
	wanted  selection
	// refusal is set if the pool turns the pod away whatever the instance type.
	refusal *obstacle
	// takes says whether the pool has a node for the pod, ordinary whether the
	// provider then drops exotic types, and spot whether spot is left.
	takes, ordinary, spot verdict
	rivals                rivals
}

func (c *cluster) newClaim(p *pool, a *attempt) *claim {
	cl := &claim{pool: p, attempt: a, wanted: c.selects(a.requirements), refusal: refusal(p, a), rivals: noRivals()}
	if cl.refusal != nil {
		return cl
	}
	holds := make([]verdict, len(c.machines))
	for i, m := range c.machines {
		holds[i] = min(m.holds(a.requests), p.room[i])
	}
	open := func(i int) verdict {
		return min(p.allows[i], cl.wanted.has(c.offerings[i]), holds[c.offerings[i].machine])
	}
	machines := make([]verdict, len(c.machines))
	for i, o := range c.offerings {
		machines[o.machine] = max(machines[o.machine], open(i))
	}
	if cl.refusal = c.tooFewValues(p, machines); cl.refusal != nil {
		return cl
	}
	filtered := !p.requirements.HasMinValues() && !a.requests.accelerated()
	for i, m := range c.machines {
		cl.takes = max(cl.takes, machines[i])
		if filtered {
			cl.ordinary = max(cl.ordinary, min(machines[i], m.exotic.not()))
		}
	}
	for i, o := range c.offerings {
		if v := min(open(i), c.passesExoticFilter(cl, o)); v != no {
			if o.capacityType == v1.CapacityTypeSpot {
				cl.spot = max(cl.spot, v)
			}
			cl.rivals.meet(o, c.machines[o.machine], v, p.pricedBy[i])
		}
	}
	if p.assumed {
		// The pools that were not given may allow nothing but the capacity.
		cl.ordinary, cl.spot, cl.rivals.exist = min(cl.ordinary, maybe), min(cl.spot, maybe), min(cl.rivals.exist, maybe)
	}
	return cl
}

func (c *cluster) passesExoticFilter(cl *claim, o offering) verdict {
	return min(cl.ordinary, c.machines[o.machine].exotic).not()
}

func refusal(p *pool, a *attempt) *obstacle {
	if why := p.inactive(); why != "" {
		return &obstacle{
			code: PoolInactive, objects: objectsOf(p),
			cause: fmt.Sprintf("%s %s, so it launches nothing for pending pods.", p, why),
			fix:   "Allow the capacity in a NodePool that is ready and sets no replicas.",
		}
	}
	if r := p.refuses(a.requirements); r != nil {
		return &obstacle{
			code: WorkloadRuledOut, objects: objectsOf(p),
			cause: fmt.Sprintf("The pod's %s asks for %s, which %s, where the capacity is allowed, does not offer.", a.origins[r.Key], spell(r), p),
			fix:   "Loosen that constraint, or allow the capacity in a NodePool that meets it.",
		}
	}
	for _, taint := range p.taints() {
		if (scheduling.Taints{taint}).Tolerates(a.tolerations) != nil {
			return &obstacle{
				code: WorkloadRuledOut, objects: objectsOf(p),
				cause: fmt.Sprintf("The pod does not tolerate the taint %s of %s, where the capacity is allowed.", taint.ToString(), p),
				fix:   "Add the toleration, or allow the capacity in a NodePool without the taint.",
			}
		}
	}
	return nil
}

// tooFewValues refuses a pod that narrows the instance types below the pool's minValues.
func (c *cluster) tooFewValues(p *pool, machines []verdict) *obstacle {
	for _, key := range blameOrder(within(p.requirements, ofMachine)) {
		least := p.requirements[key].MinValues
		if least == nil {
			continue
		}
		values, open := map[string]bool{}, false
		for i, m := range c.machines {
			if machines[i] != no && !m.standIn {
				known := allowed(m.labels, key)
				open = open || known == nil
				for _, value := range known {
					values[value] = true
				}
			}
		}
		if !open && len(values) > 0 && len(values) < *least {
			return &obstacle{
				code: MinValues, objects: objectsOf(p),
				cause: fmt.Sprintf("%s sets minValues %d on %s, but only %d would be left for the pod, so it launches nothing.", p, *least, key, len(values)),
				fix:   "Remove minValues, or allow more instance types.",
			}
		}
	}
	return nil
}
