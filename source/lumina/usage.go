package lumina

import (
	"cmp"
	"slices"
	"time"

	"github.com/karve/karve/capacity"
)

// fleetView is the instances that one copy's utilization rests on.
type fleetView struct {
	// at is its oldest listing, or zero if one has never succeeded.
	at time.Time
	// scopes is how many accounts and regions it watches.
	scopes int
}

func (v *view) fleetViews() (views map[origin]fleetView, allScopes int) {
	views = map[origin]fleetView{}
	for s, copies := range v.health[instanceFeed] {
		if !v.counts(s) {
			continue
		}
		allScopes++
		for o, f := range copies {
			at := cmp.Or(f.at, v.sampled)
			if f.neverSucceeded() {
				at = time.Time{}
			}
			if view := views[o]; view.scopes > 0 && view.at.Before(at) {
				at = view.at
			}
			views[o] = fleetView{at, views[o].scopes + 1}
		}
	}
	return views, allScopes
}

// settleUsage gives each plan the usage of the best copy, and dates them all.
func (v *view) settleUsage(plans []*plan) time.Time {
	asOf := v.asOf(instanceFeed, v.health[instanceFeed])
	views, allScopes := v.fleetViews()
	pools := map[capacity.SavingsPlan][]*plan{}
	for _, p := range plans {
		key := capacity.SavingsPlan{Kind: p.Kind, Region: p.Region, Family: p.Family}
		pools[key] = append(pools[key], p)
	}
	reported := false
	for _, pool := range pools {
		totals := poolTotals(pool)
		for _, p := range pool {
			o, found := p.bestCopy(views, totals)
			if !found {
				v.doubts.add(noUsage, p.ID)
				continue
			}
			usage, _ := p.reports[o].usage()
			// No instance that Lumina sees can use such a plan, so its zero means nothing.
			if p.Region != "" && usage.UtilizationPercent == 0 && !v.watches(p.Region) {
				v.doubts.add(unwatched, p.Region)
				continue
			}
			p.Usage, reported = &usage, true
			if view, dated := views[o]; !dated {
				v.doubts.add(noAge, scope{account: p.Account}.String())
				asOf.add(v.sampled)
			} else if asOf.add(view.at); view.scopes < allScopes {
				v.doubts.add(partialFleet, p.ID)
			}
		}
	}
	if len(plans) > 0 && !reported {
		return time.Time{}
	}
	return asOf.at
}

// poolTotals sums a pool's usage in each copy that reports all its plans.
func poolTotals(pool []*plan) map[origin]capacity.Usage {
	totals, counts := map[origin]capacity.Usage{}, map[origin]int{}
	for _, p := range pool {
		for o, r := range p.reports {
			if u, ok := r.usage(); ok {
				u.UtilizationPercent += totals[o].UtilizationPercent
				u.RemainingDollarsPerHour += totals[o].RemainingDollarsPerHour
				totals[o], counts[o] = u, counts[o]+1
			}
		}
	}
	for o, count := range counts {
		if count < len(pool) {
			delete(totals, o)
		}
	}
	return totals
}

// bestCopy prefers the copy that watches the most, then the freshest, then the
// one with the least headroom. Copies fill a pool's plans in different orders,
// so headroom is that of the whole pool wherever it can be.
func (p *plan) bestCopy(views map[origin]fleetView, totals map[origin]capacity.Usage) (best origin, found bool) {
	var copies []origin
	var widest fleetView
	for o, r := range p.reports {
		if _, ok := r.usage(); ok {
			copies = append(copies, o)
			if view := views[o]; cmp.Or(cmp.Compare(view.scopes, widest.scopes), view.at.Compare(widest.at)) > 0 {
				widest = view
			}
		}
	}
	copies = slices.DeleteFunc(copies, func(o origin) bool {
		return views[o].scopes < widest.scopes || widest.at.Sub(views[o].at) > equallyFresh
	})
	if len(copies) == 0 {
		return "", false
	}
	pooled := !slices.ContainsFunc(copies, func(o origin) bool { _, whole := totals[o]; return !whole })
	headroom := func(o origin) capacity.Usage {
		if pooled {
			return totals[o]
		}
		u, _ := p.reports[o].usage()
		return u
	}
	return slices.MinFunc(copies, func(a, b origin) int {
		x, y := headroom(a), headroom(b)
		return cmp.Or(cmp.Compare(x.RemainingDollarsPerHour, y.RemainingDollarsPerHour), cmp.Compare(y.UtilizationPercent, x.UtilizationPercent), cmp.Compare(a, b))
	}), true
}
