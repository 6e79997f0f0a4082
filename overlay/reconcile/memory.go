package reconcile

import (
	"maps"
	"slices"
	"time"

	"sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	"github.com/karve/karve/decision"
	"github.com/karve/karve/overlay"
)

// memory is what was decided and what exists. They differ after a failed write,
// an edit by hand, a restart or a change of mode.
type memory struct {
	owner   string
	decided map[string]decision.OverlayDecision
	// live holds the owned overlays of the last list, with later writes applied.
	live   map[string]*v1alpha1.NodeOverlay
	listed bool
}

func (m *memory) see(all []*v1alpha1.NodeOverlay) {
	m.live, m.listed = map[string]*v1alpha1.NodeOverlay{}, true
	for _, o := range all {
		if o.Labels[overlay.OwnerLabel] == m.owner {
			m.live[o.Name] = o
		}
	}
}

func (m *memory) owned() []*v1alpha1.NodeOverlay { return byKey(m.live) }

// recall returns the previous decisions for the decider. Observe mode takes its
// own as applied, so that it shows the holds and damping that apply mode would.
func (m *memory) recall(mode Mode, now time.Time) []decision.OverlayDecision {
	standing := slices.DeleteFunc(m.owned(), func(o *v1alpha1.NodeOverlay) bool { return expired(o, now) })
	previous := map[string]decision.OverlayDecision{}
	for _, d := range overlay.Previous(standing, overlay.WithOwner(m.owner)) {
		previous[d.Name] = d
	}
	for name, d := range m.decided {
		stored, exists := previous[name]
		switch {
		case mode == Observe || !d.ShouldExist:
			// In particular, an overlay that a delete failed to remove gets no hold.
		case !exists:
			d = absent(d)
		case stored.Reason == decision.Held && (d.Reason != decision.Held || stored.Since.Before(d.Since)):
			// Another replica began the hold while this one was not the leader.
			d.Reason, d.Since = stored.Reason, stored.Since
		}
		previous[name] = d
	}
	return byKey(previous)
}

// absent restates a decision whose overlay should exist but does not. Nothing
// is left to hold, but fresh data need not sit out the create delay again.
func absent(d decision.OverlayDecision) decision.OverlayDecision {
	d.ShouldExist, d.Action, d.Message = false, decision.Delete, "the overlay is not in the cluster"
	d.Reason, d.Since = decision.Waiting, time.Unix(0, 0).UTC()
	return d
}

// remember also notes each overlay that the decisions leave out as unwanted.
// Otherwise one that outlasts its delete would be read back as new, and held.
func (m *memory) remember(decisions []decision.OverlayDecision) {
	m.decided = make(map[string]decision.OverlayDecision, len(decisions))
	for name := range m.live {
		m.decided[name] = decision.OverlayDecision{Name: name, Action: decision.Delete, Reason: decision.Gone}
	}
	for _, d := range decisions {
		if !m.decided[d.Name].ShouldExist {
			m.decided[d.Name] = d
		}
	}
}

func byKey[T any](m map[string]T) []T {
	var values []T
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}
