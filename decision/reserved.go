package decision

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/karve/karve/capacity"
	"github.com/karve/karve/internal/billing"
	"github.com/karve/karve/internal/label"
)

// holding is the RIs behind one overlay, and the pools that they are in.
type holding struct {
	pools   []*billing.Pool
	members []*capacity.ReservedInstance
}

// listReserved lists one candidate for each type with RIs, and one for each
// family with size-flexible RIs.
func (p *pass) listReserved() {
	ris := p.liveReserved()
	if len(ris) == 0 {
		return
	}
	running, malformed := p.running()
	pools, _ := billing.Apply(ris, running)

	holdings := map[subject]*holding{}
	for _, pool := range pools {
		for i := range pool.Members {
			ri := &pool.Members[i]
			for _, s := range reservedSubjects(pool.Key, ri) {
				h := holdings[s]
				if h == nil {
					h = &holding{}
					holdings[s] = h
				}
				if !slices.Contains(h.pools, pool) {
					h.pools = append(h.pools, pool)
				}
				h.members = append(h.members, ri)
			}
		}
	}
	stale := cmp.Or(p.inventoryDoubt(capacity.ReservedInstances), p.runningDoubt())
	for s, h := range holdings {
		c := p.judgeReserved(s, h)
		c.doubt = cmp.Or(stale, malformed[""], malformed[s.family], c.doubt)
		p.list(c)
	}
}

// reservedSubjects returns the overlays that an RI calls for.
func reservedSubjects(pool billing.Key, ri *capacity.ReservedInstance) []subject {
	if pool.Tenancy != capacity.DefaultTenancy || pool.Platform == capacity.OtherPlatform {
		return nil
	}
	subjects := []subject{
		{capacity.ReservedInstances, pool.Family, ri.InstanceType, pool.Platform},
		{capacity.ReservedInstances, pool.Family, "", pool.Platform},
	}
	if pool.Scope != billing.Flexible {
		return subjects[:1]
	}
	return subjects
}

// liveReserved returns the RIs that count. Taking a malformed one as "at least
// none", or the smaller of two copies, can only make less look idle.
func (p *pass) liveReserved() []capacity.ReservedInstance {
	var live []capacity.ReservedInstance
	index := make(map[string]int, len(p.snapshot.ReservedInstances))
	for _, ri := range p.snapshot.ReservedInstances {
		family := capacity.FamilyOf(ri.InstanceType)
		if ri.Region != p.Region || family == "" || !p.counts(ri.Account) || !p.enabled(capacity.ReservedInstances, family) {
			continue
		}
		if ri.Validate() != nil {
			ri = capacity.ReservedInstance{ID: ri.ID, InstanceType: ri.InstanceType, Region: ri.Region, CountIsLowerBound: true}
		}
		i, repeated := index[ri.ID]
		switch {
		case p.hasEnded(ri.End):
			for _, s := range reservedSubjects(billing.KeyOf(ri), &ri) {
				p.ended[p.name(s)] = true
			}
		case !repeated || ri.ID == "":
			index[ri.ID] = len(live)
			live = append(live, ri)
		case cmp.Or(cmp.Compare(ri.Count, live[i].Count), cmp.Compare(fmt.Sprint(ri), fmt.Sprint(live[i]))) < 0:
			live[i] = ri
		}
	}
	return live
}

// running returns the instances that count. A malformed entry could be using
// any RI of its family, so it also returns a doubt by family, or under "" for all.
func (p *pass) running() (running []capacity.InstanceCount, malformed map[string]string) {
	malformed = map[string]string{}
	running = make([]capacity.InstanceCount, 0, len(p.snapshot.Running))
	for _, count := range p.snapshot.Running {
		if region := capacity.RegionOf(count.Zone); (region != "" && region != p.Region) || !p.counts(count.Account) {
			continue
		}
		if err := count.Validate(); err != nil {
			family := capacity.FamilyOf(count.InstanceType)
			malformed[family] = max(malformed[family], fmt.Sprintf("running instances are malformed (%v); correct them in the source", err))
			continue
		}
		running = append(running, count)
	}
	return running, malformed
}

// tally is what the pools behind an overlay come to.
type tally struct {
	RIFigures
	// The rest describes the pools that pass.
	passing     int
	idle        int
	utilization float64
	regional    bool
	zones       []string
}

func (p *pass) tally(s subject, h *holding, unit string) tally {
	t := tally{utilization: math.Inf(1)}
	for _, ri := range h.members {
		t.Count += ri.Count
		t.CountIsLowerBound = t.CountIsLowerBound || ri.CountIsLowerBound
	}
	var bought, used, excess float64
	for _, pool := range h.pools {
		bought, used = bought+pool.Bought, used+pool.Used
		// What a zonal pool cannot cover goes on to the regional one, which comes last.
		if pool.Scope != billing.Zonal {
			excess = 0
		}
		excess += pool.Excess
		idle := pool.Idle(unit)
		t.Idle += idle
		whole := idle > 0 || (s.otherSizes() && len(billing.SizesWithin(s.family, pool.Bought-pool.Used)) > 0)
		utilization := round(100 * pool.Used / pool.Bought)
		if !whole || utilization >= p.threshold(s.family) {
			continue
		}
		t.passing, t.idle, t.utilization = t.passing+1, t.idle+idle, min(t.utilization, utilization)
		if pool.Scope == billing.Zonal {
			t.zones = append(t.zones, pool.Zone)
		} else {
			t.regional = true
		}
	}
	if bought > 0 {
		t.UtilizationPercent = round(100 * used / bought)
	}
	if _, known := billing.Units(unit); known {
		t.IdleUnits, t.ExcessUnits = bought-used, excess
	}
	return t
}

func (p *pass) judgeReserved(s subject, h *holding) *candidate {
	unit := s.instanceType
	if s.otherSizes() {
		unit = smallestType(h.members)
	}
	t := p.tally(s, h, unit)

	var within []Requirement
	idle := fmt.Sprintf("%d more %s would be covered", t.idle, unit)
	switch {
	case t.passing == 0:
	case s.otherSizes():
		sizes := billing.SizesWithin(s.family, t.IdleUnits)
		within = append(within, in(label.Size, sizes...))
		idle = fmt.Sprintf("%s normalized units are idle, enough for a %s.%s or smaller", number(t.IdleUnits), s.family, largestVirtual(sizes))
	case !t.regional:
		within = append(within, in(label.Zone, t.zones...))
		idle += " in " + strings.Join(t.zones, ", ")
	}

	c := &candidate{OverlayDecision: p.describe(s, within...), utilization: t.utilization}
	c.RIs, c.Commitments = &t.RIFigures, make([]Commitment, len(h.members))
	for i, ri := range h.members {
		c.Commitments[i] = Commitment{ri.ID, ri.End.UTC()}
	}
	sortCommitments(c.Commitments)

	threshold, least := p.threshold(s.family), p.Damping.MinIdleReservedInstances
	switch {
	case t.passing > 0 && t.idle < least:
		c.Message = fmt.Sprintf("%s, fewer than damping.minIdleReservedInstances (%d)", idle, least)
	case t.passing > 0:
		c.passes = true
		c.Message = fmt.Sprintf("%s; %s%% is used, below the %s%% threshold", idle, brief(t.utilization, threshold), number(threshold))
		if p.snapshot.AsOf.Running.IsZero() {
			c.Message = idle + ", as assumeReservedInstancesIdle takes them to be unused"
		}
	case slices.ContainsFunc(h.members, func(ri *capacity.ReservedInstance) bool { return ri.Count == 0 }):
		c.doubt = "it is not known how many of these RIs are in this region; see the source's warnings, or supply an RI inventory"
	default:
		c.Message = whyFull(h, t, unit, threshold)
	}
	return c
}

func whyFull(h *holding, t tally, unit string, threshold float64) string {
	var why string
	switch {
	case slices.ContainsFunc(h.pools, func(pool *billing.Pool) bool { return pool.Assumed }):
		why = "the RIs are taken to be in use, because it is not known how much of them a running instance of another size uses"
	case t.UtilizationPercent == 100:
		why = "running instances use every RI"
	case t.UtilizationPercent >= threshold:
		why = fmt.Sprintf("%s%% is used, at or above the %s%% threshold", brief(t.UtilizationPercent, threshold), number(threshold))
	default:
		why = fmt.Sprintf("no pool below the %s%% threshold has a whole %s idle, and a part-covered launch costs more than spot", number(threshold), unit)
	}
	if t.CountIsLowerBound {
		why += "; more may be owned than the source can tell"
	}
	return why
}

func smallestType(ris []*capacity.ReservedInstance) string {
	return slices.MinFunc(ris, func(a, b *capacity.ReservedInstance) int {
		return billing.CompareSizes(a.InstanceType, b.InstanceType)
	}).InstanceType
}

func largestVirtual(sizes []string) string {
	for _, size := range slices.Backward(sizes) {
		if !strings.HasPrefix(size, "metal") {
			return size
		}
	}
	return ""
}
