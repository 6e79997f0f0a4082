package karve_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/karve/karve/decision"
	"github.com/karve/karve/overlay"
	"github.com/karve/karve/source"
	"github.com/karve/karve/source/fake"
	"github.com/karve/karve/source/file"
	"github.com/karve/karve/source/lumina"
)

func Example() {
	cfg := decision.DefaultConfig()
	cfg.Region = "us-west-2"
	engine, err := decision.NewDecisionEngine(cfg)
	if err != nil {
		log.Fatal(err)
	}
	src := fake.New(fake.ComputePlan(87.5, 12.5)) // 87.5% used, $12.50/h idle
	snapshot, err := src.Snapshot(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	decisions := engine.Decide(snapshot, nil, time.Now())
	overlays, err := overlay.Build(decisions)
	if err != nil {
		log.Fatal(err)
	}
	for _, o := range overlays {
		fmt.Println(o.Name, *o.Spec.PriceAdjustment)
	}
	// Output: cost-aware-compute-sp-global -90%
}

// Lumina's metrics, with the exact RIs that Lumina cannot give.
func Example_luminaWithAnInventory() {
	metrics, err := lumina.New("http://prometheus:9090", lumina.Options{Region: "us-west-2"})
	if err != nil {
		log.Fatal(err)
	}
	src := source.WithReservedInstances(metrics, file.NewInventory("ris.json", "us-west-2", "111111111111"))

	snapshot, err := src.Snapshot(context.Background())
	fmt.Println(snapshot.Warnings, err)
}
