package advise

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
)

// Where prices are not known, an overlay's share of the on-demand price decides.
// AWS advertises spot at up to 90% off, and the cheapest spot offering that fits
// is usually at least 70% off.
const (
	shareBelowAnySpot   = 0.1
	shareAboveUsualSpot = 0.3
)

// rivals are what Karve's offerings compete with in a launch: spot, and
// on-demand at a price that is not Karve's.
type rivals struct {
	exist        verdict
	cheapest     offering
	cheapestCost float64

	// The rest serves where prices are not known. Overlays multiply no rival's
	// price by less than leastFactor, and no spot price by more than mostSpotFactor.
	leastFactor, mostSpotFactor float64
	// fewestCores is the size of the smallest that certainly exists.
	fewestCores float64
	// free certainly prices one at zero, and cutsSpot lowers a spot price.
	free, cutsSpot *priceOverlay
}

func noRivals() rivals {
	return rivals{cheapestCost: math.Inf(1), leastFactor: 1, fewestCores: math.Inf(1)}
}

// meet notes an offering that is left for the launch. by may set its price, or is nil.
func (r *rivals) meet(o offering, m *machine, left verdict, by *priceOverlay) {
	spot := o.capacityType == v1.CapacityTypeSpot
	if !spot && (o.capacityType != v1.CapacityTypeOnDemand || (by != nil && by.decision != nil)) {
		return
	}
	r.exist = max(r.exist, left)
	if cost := cost(o, by); cost < r.cheapestCost {
		r.cheapest, r.cheapestCost = o, cost
	}
	least, most := factors(o, by)
	r.leastFactor = min(r.leastFactor, least)
	if spot {
		r.mostSpotFactor = max(r.mostSpotFactor, most)
		if most < 1 {
			r.cutsSpot = cmp.Or(r.cutsSpot, by)
		}
	}
	if left == yes {
		r.fewestCores = min(r.fewestCores, m.capacity.least[cpu])
		if most == 0 {
			r.free = cmp.Or(r.free, by)
		}
	}
}

// cost is NaN if the offering's price is not known.
func cost(o offering, by *priceOverlay) float64 {
	if by == nil || math.IsNaN(o.dollarsPerHour) {
		return o.dollarsPerHour
	}
	return cloudprovider.AdjustedPrice(o.dollarsPerHour, by.price)
}

// factors bound what an overlay multiplies the offering's price by.
func factors(o offering, by *priceOverlay) (least, most float64) {
	if by == nil {
		return 1, 1
	}
	switch factor := round(cloudprovider.AdjustedPrice(1, by.price)); {
	case strings.HasSuffix(by.price, "%"):
		least, most = factor, factor
	case strings.HasPrefix(by.price, "+"):
		least, most = 1, math.Inf(1)
	case strings.HasPrefix(by.price, "-"):
		least, most = 0, 1
	case factor > 0:
		least, most = 0, math.Inf(1)
	}
	if min(by.stands, by.selection.has(o)) != yes {
		return min(least, 1), max(most, 1)
	}
	return least, most
}

// undercuts says whether the offering is cheaper than all its rivals. by sets
// its price: the overlay in question, or a heavier one of Karve's.
func (cl *claim) undercuts(o offering, m *machine, t, by *priceOverlay) verdict {
	if by.decision == nil {
		by = t
	}
	r := cl.rivals
	share := round(cloudprovider.AdjustedPrice(1, by.price))
	switch ours := cost(o, by); {
	case r.exist == no:
		return yes
	case !math.IsNaN(ours) && !math.IsInf(r.cheapestCost, 1):
		return max(certain(ours < r.cheapestCost), r.exist.not())
	case r.free != nil:
		return r.exist.not()
	case share > 0 && !strings.HasSuffix(by.price, "%"):
		return maybe
	}
	// Prices go by size, so a large type can lose to a small one at any discount. Few have under two vCPUs.
	bySize := share * m.capacity.least[cpu] / max(2, r.fewestCores)
	wins := r.leastFactor > 0 && share <= round(shareBelowAnySpot*r.leastFactor) && bySize <= shareAboveUsualSpot*r.leastFactor
	return between(wins, cl.spot != yes || share <= round(shareAboveUsualSpot*r.mostSpotFactor))
}

func (c *cluster) tooDear(t *priceOverlay, cl *claim) obstacle {
	o := obstacle{
		code: DiscountTooSmall, objects: objectsOf(cl.pool),
		cause: fmt.Sprintf("On-demand wins in %s only if it is cheaper than every spot offering that fits, and %s is less than spot's usual 70%% off.", cl.pool, t.price),
		fix:   "Deepen the discount under prices in Karve's configuration, or add a heavier NodePool that allows only this capacity.",
	}
	r := cl.rivals
	// A discount that would lose to any spot price is the cause by itself.
	if by := cmp.Or(r.free, r.cutsSpot); by != nil && round(cloudprovider.AdjustedPrice(1, t.price)) <= shareAboveUsualSpot {
		o.objects = append(o.objects, by.object())
		o.cause = fmt.Sprintf("At %s the overlay loses in %s to offerings that NodeOverlay %s prices at %s.", t.price, cl.pool, by.name, by.price)
		o.fix = fmt.Sprintf("Raise the price in NodeOverlay %s, or add a heavier NodePool that allows only this capacity.", by.name)
	}
	if !math.IsInf(r.cheapestCost, 1) {
		o.cause = fmt.Sprintf("At %s the overlay loses in %s to %s %s at $%.4f/h, for a pod of %g vCPU.",
			t.price, cl.pool, r.cheapest.capacityType, c.machines[r.cheapest.machine].name, r.cheapestCost, cl.attempt.requests[cpu])
	}
	return o
}
