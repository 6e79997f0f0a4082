package billing

import (
	"slices"

	"github.com/karve/karve/capacity"
)

// Apply applies valid RIs to valid running instances of the same region, shared
// across accounts. It returns the pools, whose figures do not depend on the
// order of the input, and for each entry of running how many of its instances
// are covered.
//
// Zonal RIs go first, then regional ones. Each covers its buyer's instances
// before other accounts', and a size-flexible one covers the smallest first.
func Apply(ris []capacity.ReservedInstance, running []capacity.InstanceCount) (pools []*Pool, covered []float64) {
	pools = poolsOf(ris)
	fleet := demandFor(pools, running)
	for _, pool := range pools {
		pool.apply(fleet[pool.Family])
	}
	for _, pool := range pools {
		pool.settleDoubt(fleet[pool.Family])
	}
	covered = make([]float64, len(running))
	for _, types := range fleet {
		for _, t := range types {
			for _, row := range t.rows {
				covered[row.index] = max(covered[row.index], float64(running[row.index].Count)-row.left/t.weight)
			}
		}
	}
	return pools, covered
}

// typeDemand is the running instances of one type.
type typeDemand struct {
	name   string
	weight float64
	sized  bool
	rows   []demand
}

type demand struct {
	*capacity.InstanceCount
	index int
	class Class
	// left is the normalized units that no RI covers yet.
	left float64
}

// demandFor groups the instances that some pool could cover by family, and
// within it by type, smallest first.
func demandFor(pools []*Pool, running []capacity.InstanceCount) map[string][]*typeDemand {
	fleet := map[string][]*typeDemand{}
	hasWindows := map[string]bool{}
	for _, pool := range pools {
		hasWindows[pool.Family] = hasWindows[pool.Family] || pool.Class == windowsClass
	}
	byType := map[string]*typeDemand{}
	for i := range running {
		count := &running[i]
		t, seen := byType[count.InstanceType]
		if !seen {
			family := capacity.FamilyOf(count.InstanceType)
			if _, reserved := hasWindows[family]; reserved {
				_, sized := Units(count.InstanceType)
				t = &typeDemand{name: count.InstanceType, weight: weight(count.InstanceType), sized: sized}
				fleet[family] = append(fleet[family], t)
			}
			byType[count.InstanceType] = t
		}
		if t == nil {
			continue
		}
		row := demand{count, i, classOf(count.Platform, count.Tenancy), float64(count.Count) * t.weight}
		t.rows = append(t.rows, row)
		// An instance of unknown platform could be using either kind of RI.
		if count.Platform == capacity.UnknownPlatform && hasWindows[capacity.FamilyOf(t.name)] {
			row.class.Platform = capacity.Windows
			t.rows = append(t.rows, row)
		}
	}
	for _, types := range fleet {
		slices.SortFunc(types, func(a, b *typeDemand) int { return CompareSizes(a.name, b.name) })
	}
	return fleet
}

// budget is the units that RIs have left, in all and by buyer.
type budget struct {
	total   float64
	byBuyer map[string]float64
}

func (b *budget) add(ri capacity.ReservedInstance) {
	if b.byBuyer == nil {
		b.byBuyer = map[string]float64{}
	}
	units := float64(ri.Count) * weight(ri.InstanceType)
	b.total += units
	b.byBuyer[ri.Account] += units
}

// spend covers the buyers' own instances, then everyone's.
func (b *budget) spend(types []*typeDemand, matches func(*demand) bool) {
	for _, ownOnly := range []bool{true, false} {
		for _, t := range types {
			for i := 0; i < len(t.rows) && b.total > 0; i++ {
				row := &t.rows[i]
				if row.left == 0 || !matches(row) {
					continue
				}
				units := min(row.left, b.total)
				if ownOnly {
					units = min(units, b.byBuyer[row.Account])
					b.byBuyer[row.Account] -= units
				}
				row.left -= units
				b.total -= units
			}
		}
	}
}

// takesAnyClass reports whether every platform and tenancy counts as using the RI.
func takesAnyClass(ri capacity.ReservedInstance) bool {
	return ri.Platform == capacity.UnknownPlatform && classOf(ri.Platform, ri.Tenancy) == linuxClass
}

func (p *Pool) apply(family []*typeDemand) {
	types := slices.DeleteFunc(slices.Clone(family), func(t *typeDemand) bool {
		return t.name != p.InstanceType && (p.Scope != Flexible || !t.sized)
	})
	var exact, open budget
	for _, ri := range p.Members {
		if takesAnyClass(ri) {
			open.add(ri)
		} else {
			exact.add(ri)
		}
	}
	placed := func(row *demand) bool { return p.Scope != Zonal || row.Zone == p.Zone }
	sameClass := func(row *demand) bool { return row.class == p.Class && placed(row) }
	exact.spend(types, sameClass)
	// Other classes first, which leaves the most Linux for the pools to come.
	open.spend(types, func(row *demand) bool { return row.class != p.Class && placed(row) })
	open.spend(types, sameClass)
	p.Used = p.Bought - exact.total - open.total

	for _, t := range types {
		for i := range t.rows {
			row := &t.rows[i]
			if sameClass(row) {
				p.Excess += row.left
			}
			// Instances with no zone may be here, and may as well be using another pool.
			if p.Scope == Zonal && row.Zone == p.Members[0].Region && (row.class == p.Class || open.byBuyer != nil) {
				p.Used = min(p.Bought, p.Used+row.left)
			}
		}
	}
}

// settleDoubt fills a pool that an uncovered instance may be using at an unknown rate.
func (p *Pool) settleDoubt(family []*typeDemand) {
	if p.Used == p.Bought || !mayFlex(p.Members[0]) {
		return
	}
	anyClass := slices.ContainsFunc(p.Members, takesAnyClass)
	for _, t := range family {
		for _, row := range t.rows {
			if row.left > 0 && (anyClass || row.class == p.Class) {
				p.Used, p.Assumed = p.Bought, true
				return
			}
		}
	}
}
