package cluster

import (
	"math"
	"slices"
)

// claim is a NodeClaim: a node that is planned, whose type is still open.
type claim struct {
	pool *Pool
	// largest is the largest type that the pool's limit allowed.
	largest        *Type
	pods, milliCPU int
	// below, if not zero, rules out the types that could cost as much or more.
	// Consolidation sets it, and then launches spot wherever the pool allows it.
	below float64
}

// open starts a claim in the heaviest pool that has room for the pod. Charged
// holds, for each pool, the vCPUs to add to those that it uses.
func (c *Cluster) open(milliCPU int, charged func(*Pool) int) claim {
	for _, pool := range c.pools {
		var largest *Type
		room := pool.LimitCPU - pool.usedCPU - charged(pool)
		for _, t := range pool.Types {
			if t.CPU <= room && (largest == nil || t.CPU > largest.CPU) {
				largest = t
			}
		}
		if largest != nil && largest.AllocatableMilliCPU() >= milliCPU {
			return claim{pool: pool, largest: largest}
		}
	}
	panic("no pool takes the pod")
}

// claimsFor packs pods into new nodes as Karpenter's scheduler does, with no regard to price.
func (c *Cluster) claimsFor(pods podCounts) []*claim {
	var claims []*claim
	// Each claim is charged to the limit at the largest type that it could become.
	charged := func(pool *Pool) (cpu int) {
		for _, claim := range claims {
			if claim.pool == pool {
				cpu += claim.largest.CPU
			}
		}
		return cpu
	}
	for size, count := range pods {
		milliCPU := PodMilliCPU[size]
		for range count {
			slices.SortStableFunc(claims, func(a, b *claim) int { return a.pods - b.pods })
			i := slices.IndexFunc(claims, func(claim *claim) bool { return claim.milliCPU+milliCPU <= claim.largest.AllocatableMilliCPU() })
			if i < 0 {
				opened := c.open(milliCPU, charged)
				i, claims = len(claims), append(claims, &opened)
			}
			claims[i].pods++
			claims[i].milliCPU += milliCPU
		}
	}
	return claims
}

func (c *claim) allows(t *Type) bool {
	return t.CPU <= c.largest.CPU && t.AllocatableMilliCPU() >= c.milliCPU && (c.below == 0 || c.pool.price(t, c.pool.Spot) < c.below)
}

// cheapest returns the types that tie for the lowest price, and that price.
func (c *claim) cheapest(spot bool) (types []*Type, price float64) {
	price = math.Inf(1)
	for _, t := range c.pool.Types {
		switch p := c.pool.price(t, spot); {
		case !c.allows(t) || p > price:
		case p < price:
			types, price = append(types[:0], t), p
		default:
			types = append(types, t)
		}
	}
	return types, price
}

// choices is what the AWS provider asks EC2 for first: spot, unless an
// on-demand offering is cheaper than every spot one.
func (c *claim) choices() (types []*Type, spot bool) {
	onDemand, onDemandPrice := c.cheapest(false)
	if c.pool.Spot {
		if types, price := c.cheapest(true); price <= onDemandPrice || c.below > 0 {
			return types, true
		}
	}
	return onDemand, false
}
