package reconcile_test

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	promtest "github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"

	"github.com/karve/karve/source/fake"
)

func (h *host) value(series string) float64 {
	h.Helper()
	lines := h.series(series + " ")
	require.Len(h, lines, 1, series)
	value, err := strconv.ParseFloat(strings.Fields(lines[0])[1], 64)
	require.NoError(h, err)
	return value
}

func metrics(w *world) {
	const lastSuccess, ri = "karve_last_successful_pass_timestamp_seconds", "cost-aware-ri-c5-xlarge"
	h := w.host(idleCompute, idleM5, fake.RIs(5, "c5.xlarge", "us-west-2a"), fake.Running(2, "c5.xlarge", "us-west-2a"), fake.Stale(4*time.Minute))
	require.Empty(w, h.series(lastSuccess), "a standby has made no pass")
	w.foreign(m5, 77)
	h.pass("create "+compute, "create "+ri)
	h.exports(
		`karve_utilization_percent{kind="computeSavingsPlan",overlay="`+compute+`"} 80`,
		`karve_remaining_dollars_per_hour{kind="computeSavingsPlan",overlay="`+compute+`"} 20`,
		`karve_utilization_percent{kind="reservedInstance",overlay="`+ri+`"} 40`,
		`karve_idle_reserved_instances{kind="reservedInstance",overlay="`+ri+`"} 3`,
		`karve_overlay_exists{overlay="`+ri+`"} 1`,
		"karve_pass_duration_seconds_count 1", "karve_source_duration_seconds_count 1", "karve_pass_errors_total 0",
	)
	require.Len(w, h.series("karve_data_age_seconds"), 4)
	succeeded := h.value(lastSuccess)
	require.InDelta(w, w.now().Unix(), succeeded, patience.Seconds())
	h.metricsAreDocumented()

	h.facts.Set(idleCompute, fake.Stale(4*time.Minute))
	h.pass("delete " + ri)
	h.pass()
	require.NotRegexp(w, "c5|m5", h.series("karve_"), "what has vanished has no series")

	succeeded = h.value(lastSuccess)
	h.facts.Fail(errDown)
	w.advance(time.Hour)
	h.fails("update " + compute)
	h.exports("karve_source_errors_total 1", "karve_pass_errors_total 1",
		`karve_overlay_decision{kind="computeSavingsPlan",overlay="`+compute+`",reason="Held"} 1`)
	require.Empty(w, h.series("karve_utilization_percent"), "unknown is not zero")
	require.Equal(w, succeeded, h.value(lastSuccess))
	require.InDelta(w, 64*60, h.value(`karve_data_age_seconds{part="utilization"}`), patience.Seconds())
}

// metricsAreDocumented holds the manual and the alert rules to the names that are exported.
// It checks the metrics of NodePools if the host sizes them, and otherwise the rest.
func (h *host) metricsAreDocumented() {
	faults, err := promtest.GatherAndLint(h.registry)
	require.NoError(h, err)
	require.Empty(h, faults)

	notChecked := func(name string) bool { return strings.HasPrefix(name, "karve_nodepool_") != h.options.SizeNodePools }
	var exported []string
	for _, line := range h.series("# TYPE") {
		exported = append(exported, strings.Fields(line)[2])
	}
	named := func(path string) []string {
		text, err := os.ReadFile(path)
		require.NoError(h, err)
		names := regexp.MustCompile(`karve_\w+`).FindAllString(strings.ReplaceAll(string(text), "_seconds_count", "_seconds"), -1)
		return slices.DeleteFunc(names, notChecked)
	}
	exported = slices.DeleteFunc(exported, notChecked)
	require.Subset(h, exported, named("../../deploy/alerts.yaml"))
	require.Subset(h, exported, named("../../docs/operating.md"))
	require.Subset(h, named("../../docs/operating.md"), exported)
}
