package limit

import (
	"slices"
	"time"
)

// historySpan bounds what is remembered. A reading that is older cannot raise a limit.
const historySpan = time.Hour

// history is what a pool has used, oldest first, with a sample for each change. It is never edited in place.
type history []sample

type sample struct {
	at  time.Time
	cpu int64
}

// with returns the history once the pool has been seen to use cpu.
func (h history) with(now time.Time, cpu int64) history {
	if len(h) > 0 && h[len(h)-1].at.After(now) {
		h = nil // The clock went back.
	}
	h = h[max(0, h.last(now.Add(-historySpan))):]
	if len(h) > 0 && h[len(h)-1].cpu == cpu {
		return h
	}
	return append(slices.Clip(h), sample{now, cpu})
}

// last returns the index of the sample in force at t, or -1.
func (h history) last(t time.Time) int {
	i := len(h) - 1
	for i >= 0 && h[i].at.After(t) {
		i--
	}
	return i
}

// since returns the least and the most that was used from t on, and whether the history reaches back to t.
func (h history) since(t time.Time) (least, most int64, complete bool) {
	first := h.last(t)
	least = mostCPU
	for _, s := range h[max(0, first):] {
		least, most = min(least, s.cpu), max(most, s.cpu)
	}
	return least, most, first >= 0
}
