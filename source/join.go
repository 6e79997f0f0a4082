package source

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/karve/karve/capacity"
)

// ReservedInstancesWarning starts a warning that is only about a source's list
// of RIs. [WithReservedInstances] drops such warnings along with that list.
const ReservedInstancesWarning = "Reserved Instances: "

// WithReservedInstances returns a source with the RIs of the inventories and
// everything else of base. Use it to give Lumina the quantities that it lacks,
// with one inventory for each account.
//
// An error of base is returned. If an inventory fails, the RIs are unknown, a
// warning says why, and the other parts go on. An RI that two inventories list
// counts once. A warning also says when the RIs that base sees suggest that the
// inventories are out of date. With no inventory, it returns base.
func WithReservedInstances(base CapacitySource, inventories ...CapacitySource) CapacitySource {
	if base == nil || slices.Contains(inventories, nil) {
		return Func(func(context.Context) (capacity.Snapshot, error) {
			return capacity.Snapshot{}, fmt.Errorf("%w: WithReservedInstances was given a nil source", ErrMisconfigured)
		})
	}
	if len(inventories) == 0 {
		return base
	}
	inventories = slices.Clone(inventories)
	return Func(func(ctx context.Context) (capacity.Snapshot, error) {
		s, err := base.Snapshot(ctx)
		if err != nil {
			return capacity.Snapshot{}, err
		}
		exact := readInventories(ctx, inventories)
		if err := ctx.Err(); err != nil {
			return capacity.Snapshot{}, fmt.Errorf("reading the RI inventory: %w", err)
		}
		s.Warnings = append(slices.DeleteFunc(slices.Clone(s.Warnings), func(w string) bool {
			return strings.HasPrefix(w, ReservedInstancesWarning)
		}), exact.Warnings...)
		if !s.AsOf.ReservedInstances.IsZero() && !exact.AsOf.ReservedInstances.IsZero() {
			s.Warnings = append(s.Warnings, outOfDate(s.ReservedInstances, exact.ReservedInstances, s.AsOf.ReservedInstances)...)
		}
		s.ReservedInstances, s.AsOf.ReservedInstances = exact.ReservedInstances, exact.AsOf.ReservedInstances
		return s, nil
	})
}

// readInventories merges the RIs of several sources, dated by the oldest.
func readInventories(ctx context.Context, inventories []CapacitySource) capacity.Snapshot {
	var all capacity.Snapshot
	var dates []time.Time
	index := map[string]int{}
	for _, inventory := range inventories {
		s, err := inventory.Snapshot(ctx)
		if err != nil {
			s = capacity.Snapshot{Warnings: []string{fmt.Sprintf("no RI overlay can be decided until the RI inventory is readable: %v", err)}}
		}
		dates = append(dates, s.AsOf.ReservedInstances)
		for _, ri := range s.ReservedInstances {
			i, repeated := index[ri.ID]
			if !repeated || ri.ID == "" {
				index[ri.ID] = len(all.ReservedInstances)
				all.ReservedInstances = append(all.ReservedInstances, ri)
			} else if first := &all.ReservedInstances[i]; ri.Count != first.Count || ri.InstanceType != first.InstanceType || ri.Zone != first.Zone {
				s.Warnings = append(s.Warnings, fmt.Sprintf("two RI inventories disagree about %q, so RIs are unknown; save both again, or give each purchase its own id", ri.ID))
				dates = append(dates, time.Time{})
			}
		}
		for _, warning := range s.Warnings {
			if !slices.Contains(all.Warnings, warning) {
				all.Warnings = append(all.Warnings, warning)
			}
		}
	}
	all.AsOf.ReservedInstances = slices.MinFunc(dates, time.Time.Compare)
	return all
}

// outOfDate compares the RIs that a source saw at a time with an inventory's.
func outOfDate(seen, inventory []capacity.ReservedInstance, at time.Time) []string {
	type tally struct {
		seen, listed int
		atLeast      bool
	}
	tallies := map[string]tally{}
	name := func(ri capacity.ReservedInstance) string {
		return ri.InstanceType + " in " + max(ri.Zone, ri.Region)
	}
	// Lumina lists one region only, so its silence about another says nothing.
	listedRegions, seenRegions := map[string]bool{}, map[string]bool{}
	for _, ri := range inventory {
		listedRegions[ri.Region] = true
	}
	for _, ri := range seen {
		if len(inventory) == 0 || listedRegions[ri.Region] {
			t := tallies[name(ri)]
			t.seen, t.atLeast = t.seen+ri.Count, t.atLeast || ri.CountIsLowerBound
			tallies[name(ri)], seenRegions[ri.Region] = t, true
		}
	}
	for _, ri := range inventory {
		if (len(seen) == 0 || seenRegions[ri.Region]) && (ri.End.IsZero() || ri.End.After(at)) {
			t := tallies[name(ri)]
			t.listed += ri.Count
			tallies[name(ri)] = t
		}
	}
	var differences []string
	for _, key := range slices.Sorted(maps.Keys(tallies)) {
		if t := tallies[key]; t.atLeast && t.listed == 0 && t.seen > 0 {
			differences = append(differences, key+" is seen but not listed")
		} else if !t.atLeast && t.listed != t.seen {
			differences = append(differences, fmt.Sprintf("%s has %d listed and %d seen", key, t.listed, t.seen))
		}
	}
	if len(differences) == 0 {
		return nil
	}
	const shown = 5
	if more := len(differences) - shown; more > 0 {
		differences = append(differences[:shown], fmt.Sprintf("%d more differ", more))
	}
	return []string{"the RI inventory may be out of date: " + strings.Join(differences, "; ") + ". Save it again, for every account"}
}
