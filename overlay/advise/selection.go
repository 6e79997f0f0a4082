package advise

import (
	"fmt"
	"slices"
	"strings"

	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
)

// checkSelection finds the pools that may launch what an overlay selects, or says why none does.
func (c *cluster) checkSelection(t *priceOverlay) {
	applying := slices.DeleteFunc(slices.Clone(c.pools), func(p *pool) bool { return t.appliesTo(p) == no })
	allMissing := c.checkNamedPools(t)
	switch {
	case allMissing:
	case len(applying) == 0:
		var labels []string
		for _, key := range blameOrder(within(t.requirements, ofPool)) {
			labels = append(labels, spell(t.requirements[key]))
		}
		c.block(t, Error, obstacle{
			code:  MatchesNothing,
			cause: fmt.Sprintf("The overlay requires %s, which no NodePool's name and template labels meet. A NodePool's requirements do not count.", strings.Join(labels, " and ")),
			fix:   "Put the label in spec.template.metadata.labels of a NodePool, or take it out of requirements in Karve's configuration.",
		})
	case !slices.ContainsFunc(t.offerings, func(i int) bool { return c.offerings[i].available != no }):
		severity := Error
		// What is left of size-flexible RIs may be less than the family's smallest size.
		if figures := t.decision.RIs; figures != nil && figures.Idle == 0 {
			severity = Info
		}
		c.block(t, severity, obstacle{
			code:  MatchesNothing,
			cause: "No available offering meets all of the overlay's requirements, although Karpenter reports it as valid.",
			fix:   "Check region and requirements in Karve's configuration, and that the node class has a subnet where the type is sold.",
		})
	default:
		t.pools = slices.DeleteFunc(slices.Clone(applying), func(p *pool) bool { return c.offered(t, p, nil) == no })
		if len(t.pools) == 0 {
			severity, o := Error, c.exclusion(t, applying)
			if o.code == TypeNotAllowed && c.usableInOtherSizes(t, applying) {
				severity, o.cause = Warning, o.cause+" The RIs are size-flexible, and other sizes are allowed."
			}
			c.block(t, severity, o)
			return
		}
		c.checkZones(t)
		c.checkZeroPrice(t)
	}
}

// usableInOtherSizes reports whether a pool allows what the family's other-sizes overlay selects for the same RIs.
func (c *cluster) usableInOtherSizes(t *priceOverlay, pools []*pool) bool {
	d := t.decision
	return d.InstanceType != "" && !t.requirements.Has(keyZone) && slices.ContainsFunc(c.targets, func(other *priceOverlay) bool {
		o := other.decision
		return o.Kind == d.Kind && o.Family == d.Family && o.Platform == d.Platform && o.InstanceType == "" &&
			slices.ContainsFunc(pools, func(p *pool) bool { return c.offered(other, p, nil) != no })
	})
}

// checkNamedPools reports the pools that the overlay names and that do not exist.
func (c *cluster) checkNamedPools(t *priceOverlay) (allMissing bool) {
	named := allowed(t.requirements, v1.NodePoolLabelKey)
	missing := slices.DeleteFunc(slices.Clone(named), func(name string) bool {
		return slices.ContainsFunc(c.pools, func(p *pool) bool { return p.assumed || p.Name == name })
	})
	if len(missing) == 0 {
		return false
	}
	o := obstacle{
		code:  UnknownNodePool,
		cause: fmt.Sprintf("nodePools names %s, but there is no such NodePool.", some(missing, ", ")),
		fix:   "Correct nodePools in Karve's configuration, or create the NodePool.",
	}
	for _, name := range missing {
		o.objects = append(o.objects, Object{Kind: "NodePool", Name: name})
	}
	if allMissing = len(missing) == len(named); allMissing {
		c.block(t, Error, o)
	} else {
		c.findings.add(Warning, t.decision, o)
	}
	return allMissing
}

// offered says whether the pool allows an offering of the overlay that also meets more.
func (c *cluster) offered(t *priceOverlay, p *pool, more scheduling.Requirements) (best verdict) {
	if p.requirements.Intersects(within(t.requirements, ofMachine, ofOffer)) != nil {
		return no
	}
	wanted := c.selects(more)
	for _, i := range t.offerings {
		best = max(best, min(p.allows[i], t.selection.has(c.offerings[i]), wanted.has(c.offerings[i])))
	}
	return best
}

// blame returns the requirement that leaves none of the offerings, or nil if some may be left.
func (c *cluster) blame(t *priceOverlay, offerings []int, requirements scheduling.Requirements) *scheduling.Requirement {
	part := within(requirements, ofMachine, ofOffer)
	offerings = slices.Clone(offerings)
	for _, key := range blameOrder(part) {
		one := only(part[key])
		selected := c.selects(one)
		offerings = slices.DeleteFunc(offerings, func(i int) bool { return min(c.offerings[i].available, selected.has(c.offerings[i])) == no })
		if len(offerings) == 0 || t.requirements.Intersects(one) != nil {
			return part[key]
		}
	}
	return nil
}

// exclusion says why none of the pools allows what the overlay selects. The
// pool that comes closest gives the code.
func (c *cluster) exclusion(t *priceOverlay, pools []*pool) obstacle {
	var closest int
	var reasons []string
	for _, p := range pools {
		if r := c.blame(t, t.offerings, p.requirements); r != nil {
			closest = max(closest, slices.Index(exclusions, exclusionOf(r.Key)))
			reasons = append(reasons, p.Name+" requires "+spell(r))
		}
	}
	o := obstacle{code: exclusions[closest], objects: objectsOf(pools...)}
	what := strings.Join(allowed(t.requirements, keyOS), " or ")
	switch o.code {
	case NoOnDemandPool:
		what = "on-demand capacity"
	case TypeNotAllowed:
		what = subject(t)
	case ZoneNotAllowed:
		where := allowed(t.requirements, keyZone)
		if where == nil {
			where = allowed(t.requirements, keyRegion)
		}
		what = strings.TrimSuffix(subject(t)+" in "+some(where, " or "), " in ")
	}
	if what == "" {
		what = "the operating system of the instance types"
	}
	among := "No NodePool"
	if len(pools) < len(c.pools) {
		among = "No NodePool that the overlay applies to"
	}
	o.cause = fmt.Sprintf("%s allows %s: %s.", among, what, some(reasons, "; "))
	o.fix = fmt.Sprintf("Widen that requirement, or add a NodePool that allows %s.", what)
	return o
}

// subject names what an overlay is for.
func subject(t *priceOverlay) string {
	types, families := allowed(t.requirements, keyType), allowed(t.requirements, keyFamily)
	switch {
	case types != nil:
		return some(types, " or ")
	case families != nil && t.requirements.Has(keySize):
		return "the sizes of " + some(families, " or ") + " that are paid for"
	case families != nil:
		return "family " + some(families, " or ")
	default:
		return "a type that the overlay selects"
	}
}

// checkZones reports zonal RIs that are out of reach although those of another zone are not.
func (c *cluster) checkZones(t *priceOverlay) {
	closed := slices.DeleteFunc(allowed(t.requirements, keyZone), func(zone string) bool {
		return slices.ContainsFunc(t.pools, func(p *pool) bool { return c.offered(t, p, only(in(keyZone, zone))) != no })
	})
	if len(closed) > 0 && t.decision.RIs != nil {
		c.findings.add(Warning, t.decision, obstacle{
			code: ZoneNotAllowed, objects: objectsOf(t.pools...),
			cause: fmt.Sprintf("No NodePool can launch %s in %s, so the part of the RIs that is tied there stays idle.", subject(t), some(closed, " or ")),
			fix:   "Allow the zone in a NodePool and its node class, or make the RIs regional.",
		})
	}
}

func (c *cluster) checkZeroPrice(t *priceOverlay) {
	if cloudprovider.AdjustedPrice(1, t.price) > 0 {
		return
	}
	types := map[string]bool{}
	for _, p := range t.pools {
		for _, i := range t.offerings {
			if m := c.machines[c.offerings[i].machine]; p.allows[i] != no && !m.standIn {
				types[m.name] = true
			}
		}
	}
	o := obstacle{code: ZeroPrice, fix: "Use a percentage, such as -90%, under prices in Karve's configuration."}
	if len(types) > 1 {
		o.cause = fmt.Sprintf("At %s every size costs the same, so a small pod can get the largest node, and consolidation never replaces it.", t.price)
		c.findings.add(Warning, t.decision, o)
		return
	}
	o.cause = fmt.Sprintf("At %s even the smallest pod gets this type, and consolidation never replaces it.", t.price)
	c.findings.add(Info, t.decision, o)
}
