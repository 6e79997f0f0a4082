package reconcile_test

import (
	"context"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	"github.com/karve/karve/capacity"
	"github.com/karve/karve/decision"
	"github.com/karve/karve/overlay"
	"github.com/karve/karve/overlay/reconcile"
	"github.com/karve/karve/source"
)

func failedCreate(w *world) {
	h := w.host(idleCompute)
	h.config.Damping.CreateDelay = time.Hour
	h.restart()
	h.pass()
	w.advance(time.Hour)
	h.refuse("create " + compute)
	h.fails("create " + compute)
	require.Equal(w, decision.Create, h.fails("create " + compute).Decisions[0].Action, "the delay is served once")

	h.refuse()
	h.facts.Fail(errDown)
	require.Empty(w, h.fails().Decisions, "there is nothing to hold")
}

func failedDelete(w *world) {
	for _, cause := range []func(*host){
		func(h *host) { h.facts.Set(fullCompute) },
		func(h *host) { h.mode = reconcile.Off },
		func(h *host) { h.policy = func([]decision.OverlayDecision) []decision.OverlayDecision { return nil } },
	} {
		h := w.host(idleCompute)
		h.pass("create " + compute)
		cause(h)
		h.refuse("delete " + compute)
		h.fails("delete " + compute)

		// The overlay is still there, but gets no hold.
		h.mode, h.policy = reconcile.Apply, nil
		h.facts.Fail(errDown)
		h.fails("delete " + compute)
		h.refuse()
		h.fails("delete " + compute)
		w.has()
	}
}

func failedList(w *world) {
	h := w.host(idleCompute)
	h.pass("create " + compute)

	// A new host that cannot list must not start from nothing.
	h.restart()
	h.facts.Fail(errDown)
	h.refuse("list")
	require.Empty(w, h.fails().Decisions)
	h.refuse()
	h.fails("update " + compute)

	// Nor may it lose the hold.
	h.refuse("list")
	w.advance(5 * time.Minute)
	require.Equal(w, decision.Held, h.fails().Decisions[0].Reason)
	h.refuse()
	h.fails()
	h.facts.Fail(nil)
	h.pass("update " + compute)

	// A hold runs from when the data went, even if it could not be written down.
	h.facts.Fail(errDown)
	h.refuse("list")
	h.fails()
	w.advance(10 * time.Minute)
	h.fails()
	h.fails()
	h.refuse()
	h.fails("delete " + compute)
}

func tamperedHold(w *world) {
	h := w.host(idleCompute, idleM5)
	h.pass("create "+compute, "create "+m5)
	h.facts.Fail(errDown)
	h.fails("update "+compute, "update "+m5)
	since := w.heldSince(compute)

	w.advance(5 * time.Minute)
	w.edit(compute, func(o *v1alpha1.NodeOverlay) { delete(o.Annotations, overlay.HeldSinceAnnotation) })
	w.remove(m5)
	h.fails("update " + compute)
	require.Equal(w, since, w.heldSince(compute))
	w.has(compute)
}

func holdOfAnotherReplica(w *world) {
	first, second := w.host(idleCompute), w.host()
	first.pass("create " + compute)
	first.facts.Fail(errDown)
	second.facts.Fail(errDown)
	second.fails("update " + compute)
	w.advance(10 * time.Minute)
	first.fails("delete " + compute)
}

func observe(w *world) {
	h := w.host(idleCompute)
	h.mode = reconcile.Observe
	require.Len(w, h.pass().Changes.Create, 1)
	require.Contains(w, h.log.String(), "Overlay would be written")
	h.pass()
	require.Empty(w, h.log.String())
	h.exports(`karve_mode{mode="observe"} 1`, `karve_mode{mode="apply"} 0`,
		`karve_overlay_decision{kind="computeSavingsPlan",overlay="`+compute+`",reason="Idle"} 1`)

	// It shows the hold that apply mode would make, but that hold creates nothing.
	h.facts.Fail(errDown)
	require.Equal(w, decision.Held, h.fails().Decisions[0].Reason)
	h.mode = reconcile.Apply
	h.fails()
	h.facts.Fail(nil)
	h.pass("create " + compute)

	// A hold that began while observing is not begun again.
	h.mode = reconcile.Observe
	require.Equal(w, []string{"Unmanaged " + compute}, problems(h.pass()))
	h.facts.Fail(errDown)
	h.fails()
	w.advance(10 * time.Minute)
	h.fails()
	h.fails()
	h.mode = reconcile.Apply
	h.fails("delete " + compute)
}

func off(w *world) {
	h := w.host(idleCompute, idleM5)
	h.pass("create "+compute, "create "+m5)
	h.mode = reconcile.Off
	h.facts.Fail(errDown)
	h.pass("delete "+compute, "delete "+m5)
	require.Empty(w, h.series("karve_overlay_decision"))
	require.Empty(w, h.series("karve_data_age"))

	h.mode = reconcile.Apply
	h.fails()
	h.facts.Fail(nil)
	h.pass("create "+compute, "create "+m5)

	h.mode, h.source = reconcile.Off, source.Func(func(context.Context) (capacity.Snapshot, error) {
		w.Error("the source was called")
		return capacity.Snapshot{}, nil
	})
	h.restart()
	h.pass("delete "+compute, "delete "+m5)
}

func unknownMode(w *world) {
	h := w.host(idleCompute)
	h.mode = "of"
	result, err := h.try()
	require.ErrorContains(w, err, `"of" is not apply, observe or off`)
	require.Equal(w, reconcile.Observe, result.Mode)
}
