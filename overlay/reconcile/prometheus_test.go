package reconcile_test

import (
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/karve/karve/decision"
	"github.com/karve/karve/internal/testutil"
	"github.com/karve/karve/source"
	"github.com/karve/karve/source/lumina"
)

// exposition is Lumina's view of one Compute plan of $100/h.
func exposition(percent int) string {
	return fmt.Sprintf(`lumina_controller_running 1
lumina_data_freshness_seconds{%[1]s,data_type="savings_plans"} 5
lumina_data_freshness_seconds{%[1]s,region="us-west-2",data_type="reserved_instances"} 5
lumina_data_freshness_seconds{%[1]s,region="us-west-2",data_type="ec2_instances"} 5
savings_plan_hourly_commitment{%[1]s,%[2]s,region="all",instance_family="all"} 100
savings_plan_utilization_percent{%[1]s,%[2]s} %[3]d
savings_plan_remaining_capacity{%[1]s,%[2]s} %[4]d
`, `account_id="111111111111",account_name="prod"`, `savings_plan_arn="arn:plan",type="compute"`, percent, 100-percent)
}

// luminaHost reads through a real Prometheus. use returns once the source shows a utilization.
func (w *world) luminaHost() (h *host, store *testutil.Server, use func(percent int)) {
	exporter := testutil.Exposition(exposition(80))
	store = testutil.StartPrometheus(w, exporter)
	src, err := lumina.New(store.URL, lumina.Options{Region: "us-west-2"})
	require.NoError(w, err)
	h = w.host()
	h.source = src
	h.restart()
	return h, store, func(percent int) {
		exporter.Set(exposition(percent))
		require.Eventually(w, func() bool {
			s, err := src.Snapshot(w.Context())
			if err != nil || len(s.SavingsPlans) == 0 {
				return false
			}
			usage := s.SavingsPlans[0].Usage
			return usage != nil && usage.UtilizationPercent == float64(percent) && usage.RemainingDollarsPerHour == float64(100-percent)
		}, patience, 100*time.Millisecond)
	}
}

func thresholdAndSteadyState(w *world) {
	h, _, use := w.luminaHost()
	h.pass("create " + compute)
	use(95)
	h.pass("delete " + compute)
	w.has()
	use(94)
	h.pass("create " + compute)

	created := w.get(compute)
	use(70)
	for range 100 {
		h.pass()
		require.Empty(w, h.log.String())
	}
	w.untouched(created)
}

func prometheusKilled(w *world) {
	h, store, use := w.luminaHost()
	h.pass("create " + compute)

	store.Stop()
	result, err := h.try("update " + compute)
	require.ErrorIs(w, err, source.ErrUnavailable)
	require.Equal(w, decision.Held, result.Decisions[0].Reason)
	held := w.get(compute)
	require.EqualValues(w, 1, held.Generation, "a hold changes no spec")

	w.advance(6 * time.Minute)
	h.restart()
	h.fails()
	w.untouched(held)
	w.advance(4 * time.Minute)
	h.fails("delete " + compute)
	h.fails()

	store.Start()
	use(80)
	h.pass("create " + compute)
	require.Empty(w, w.heldSince(compute))
}

// tenLines runs the manual's first snippet.
func tenLines(w *world) {
	global := ctrlmetrics.Registry
	ctrlmetrics.Registry = prometheus.NewRegistry()
	defer func() { ctrlmetrics.Registry = global }()

	mgr := w.manager(w.user, manager.Options{})
	require.NoError(w, addKarve(mgr, testutil.Serve(w, testutil.NewMock(w, testutil.Exposition(exposition(80))))))
	w.start(mgr)
	w.eventually(func() bool { return len(w.all()) > 0 })
	w.has(compute)
}
