package limit_test

import (
	"fmt"
	"log"
	"time"

	"github.com/karve/karve/capacity"
	"github.com/karve/karve/decision"
	"github.com/karve/karve/limit"
)

func Example() {
	cfg := decision.DefaultConfig()
	cfg.Region = "us-west-2"
	engine, err := decision.NewDecisionEngine(cfg)
	if err != nil {
		log.Fatal(err)
	}
	pools := []limit.Pool{{
		Name: "prepaid", Kind: capacity.ComputeSavingsPlan, DollarsPerCPUHour: 0.03,
		MaxCPU: 500, LimitCPU: 64, UsedCPU: 64, Nodes: 4,
	}}

	var decisions []decision.OverlayDecision
	var limits []limit.Limit
	now := time.Date(2026, time.January, 5, 12, 0, 0, 0, time.UTC)
	for range 2 {
		snapshot := capacity.Snapshot{AsOf: capacity.AllAt(now), SavingsPlans: []capacity.SavingsPlan{{
			Kind: capacity.ComputeSavingsPlan, Usage: &capacity.Usage{UtilizationPercent: 90, RemainingDollarsPerHour: 1},
		}}}
		decisions = engine.Decide(snapshot, decisions, now)
		limits, decisions = limit.Size(snapshot, decisions, pools, limits, now)
		fmt.Println(limits[0].CPU, limits[0].Reason)
		now = now.Add(5 * time.Minute)
	}
	fmt.Println(decisions[0].Name, decisions[0].Price, decisions[0].Requirements)
	// Output:
	// 64 Waiting
	// 97 Fitted
	// cost-aware-compute-sp-global 0.00 [{karpenter.sh/capacity-type In [on-demand]} {karpenter.sh/nodepool In [prepaid]}]
}
