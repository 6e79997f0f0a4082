// Package billing works out which Reserved Instances are in use, by AWS's rules.
//
// Where the input leaves a doubt, it errs towards "in use": an RI that wrongly
// looks idle costs money, while one that wrongly looks busy only stays unclaimed.
package billing

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/karve/karve/capacity"
)

// Scope says which instances a pool can cover. AWS applies them in this order.
type Scope int

// The scopes of a pool.
const (
	Zonal    Scope = iota // one type in one zone
	Regional              // one type in any zone
	Flexible              // any size of a family in any zone
)

// Class is what must match between an RI and an instance, beside type and place.
type Class struct {
	Platform capacity.Platform
	Tenancy  capacity.Tenancy
}

var (
	linuxClass   = Class{capacity.Linux, capacity.DefaultTenancy}
	windowsClass = Class{capacity.Windows, capacity.DefaultTenancy}
)

func classOf(platform capacity.Platform, tenancy capacity.Tenancy) Class {
	if platform == "" || platform == capacity.UnknownPlatform {
		platform = capacity.Linux
	}
	return Class{platform, cmp.Or(tenancy, capacity.DefaultTenancy)}
}

// Key identifies a pool. RIs of unknown platform pool with Linux.
type Key struct {
	Scope  Scope
	Family string
	// InstanceType is empty for a Flexible pool, and Zone for all but a Zonal one.
	InstanceType, Zone string
	Class
}

// KeyOf returns the pool that an RI belongs to.
func KeyOf(ri capacity.ReservedInstance) Key {
	key := Key{Regional, capacity.FamilyOf(ri.InstanceType), ri.InstanceType, ri.Zone, classOf(ri.Platform, ri.Tenancy)}
	switch {
	case ri.Zone != "":
		key.Scope = Zonal
	case SizeFlexible(ri):
		key.Scope, key.InstanceType = Flexible, ""
	}
	return key
}

// Pool is a set of RIs that can stand in for each other.
type Pool struct {
	Key
	Members []capacity.ReservedInstance
	// Bought and Used are in normalized units.
	Bought, Used float64
	// Excess is the units of instances that the pool could cover but had no room for.
	Excess float64
	// Assumed says that the pool was taken to be full because it is not known
	// how much of it a running instance of another size uses.
	Assumed bool
}

// Idle returns how many whole instances of a type the pool could still cover.
func (p *Pool) Idle(instanceType string) int {
	return int(math.Floor((p.Bought - p.Used) / weight(instanceType)))
}

// poolsOf groups RIs, in the order in which they are applied.
func poolsOf(ris []capacity.ReservedInstance) []*Pool {
	byKey := map[Key]*Pool{}
	for _, ri := range ris {
		key := KeyOf(ri)
		pool := byKey[key]
		if pool == nil {
			pool = &Pool{Key: key}
			byKey[key] = pool
		}
		pool.Members = append(pool.Members, ri)
		pool.Bought += float64(ri.Count) * weight(ri.InstanceType)
	}
	// Linux goes last: its RIs of unknown platform take any instance, and must
	// not leave a Windows RI looking idle by taking that RI's own.
	turn := func(p *Pool) int {
		if p.Class == linuxClass {
			return 1
		}
		return 0
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b *Pool) int {
		return cmp.Or(cmp.Compare(a.Family, b.Family), cmp.Compare(turn(a), turn(b)), cmp.Compare(a.Scope, b.Scope),
			cmp.Compare(a.InstanceType, b.InstanceType), cmp.Compare(a.Zone, b.Zone),
			cmp.Compare(a.Platform, b.Platform), cmp.Compare(a.Tenancy, b.Tenancy))
	})
}
