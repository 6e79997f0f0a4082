package decision_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"

	"github.com/karve/karve/capacity"
	"github.com/karve/karve/decision"
	"github.com/karve/karve/source/fake"
)

const (
	west        = "us-west-2"
	computeName = "cost-aware-compute-sp-global"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

type (
	facts     = []fake.Fact
	decisions = []decision.OverlayDecision
	tweak     = func(*decision.Config)
)

func newEngine(t require.TestingT, tweaks ...tweak) *decision.DecisionEngine {
	cfg := decision.DefaultConfig()
	cfg.Region = west
	for _, change := range tweaks {
		if change != nil {
			change(&cfg)
		}
	}
	engine, err := decision.NewDecisionEngine(cfg)
	require.NoError(t, err)
	return engine
}

// snapshotAt skips the fake's validation, so that malformed facts reach the engine.
func snapshotAt(now time.Time, stated ...fake.Fact) capacity.Snapshot {
	s := capacity.Snapshot{AsOf: capacity.AllAt(now)}
	for _, fact := range stated {
		fact(&s)
	}
	return s
}

// outcomes gives each decision as "action Reason", by its name without the default prefix.
func outcomes(all decisions) map[string]string {
	got := map[string]string{}
	for _, d := range all {
		got[strings.TrimPrefix(d.Name, "cost-aware-")] = fmt.Sprint(d.Action, " ", d.Reason)
	}
	return got
}

// selection gives requirements as "key=a,b", without the keys' domains.
func selection(d decision.OverlayDecision) string {
	var parts []string
	for _, r := range d.Requirements {
		operator := strings.Replace(string(r.Operator), "In", "=", 1)
		parts = append(parts, r.Key[strings.LastIndex(r.Key, "/")+1:]+operator+strings.Join(r.Values, ","))
	}
	return strings.Join(parts, " ")
}

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func lastRI(change func(*capacity.ReservedInstance)) fake.Fact {
	return func(s *capacity.Snapshot) { change(&s.ReservedInstances[len(s.ReservedInstances)-1]) }
}

func lastPlan(change func(*capacity.SavingsPlan)) fake.Fact {
	return func(s *capacity.Snapshot) { change(&s.SavingsPlans[len(s.SavingsPlans)-1]) }
}

func lastRunning(change func(*capacity.InstanceCount)) fake.Fact {
	return func(s *capacity.Snapshot) { change(&s.Running[len(s.Running)-1]) }
}
