package file_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/karve/karve/capacity"
	"github.com/karve/karve/decision"
	"github.com/karve/karve/source"
	"github.com/karve/karve/source/fake"
	"github.com/karve/karve/source/file"
)

// A saved snapshot replays an incident: decide as of the time that it was saved.
func ExampleParse() {
	saved := []byte(`
asOf: 2026-03-01T12:00:00Z
savingsPlans:
  - {kind: compute, utilizationPercent: 87.5, remainingDollarsPerHour: 12.5}
`)
	cfg := decision.DefaultConfig()
	cfg.Region = "us-west-2"
	engine, err := decision.NewDecisionEngine(cfg)
	if err != nil {
		log.Fatal(err)
	}

	then := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	snapshot, err := file.Parse(saved, then)
	if err != nil {
		log.Fatal(err)
	}
	for _, d := range engine.Decide(snapshot, nil, then) {
		fmt.Println(d.Name, d.ShouldExist)
	}
	// Output: cost-aware-compute-sp-global true
}

func ExampleNewInventory() {
	base := fake.New() // Usually Lumina.

	inventory := file.NewInventory("testdata/aws.json", "us-west-2", "111122223333")
	src := source.WithReservedInstances(base, inventory)

	snapshot, err := src.Snapshot(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	for _, ri := range snapshot.ReservedInstances {
		fmt.Println(ri.Count, ri.InstanceType, ri.Platform)
	}
	// Output:
	// 12 c5.xlarge linux
	// 2 m5.large other
}

func ExampleMarshal() {
	data, err := file.Marshal(capacity.Snapshot{
		AsOf:    capacity.AsOf{Running: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)},
		Running: []capacity.InstanceCount{{InstanceType: "c5.xlarge", Zone: "us-west-2a", Count: 2}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(data))
	// Output:
	// {
	//   "version": 1,
	//   "asOf": {
	//     "savingsPlans": "unknown",
	//     "utilization": "unknown",
	//     "reservedInstances": "unknown",
	//     "running": "2026-03-01T12:00:00Z"
	//   },
	//   "running": [
	//     {"instanceType":"c5.xlarge","zone":"us-west-2a","count":2}
	//   ]
	// }
}
