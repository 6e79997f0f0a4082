package reprice_test

import (
	"context"
	"fmt"
	"log"

	"github.com/karve/karve/decision"
	"github.com/karve/karve/overlay/reprice"
	"github.com/karve/karve/source/fake"
)

func Example() {
	cfg := decision.DefaultConfig()
	cfg.Region = "us-east-1"
	engine, err := decision.NewDecisionEngine(cfg)
	if err != nil {
		log.Fatal(err)
	}
	prices := new(reprice.Prices)
	poller, err := reprice.NewPoller(prices, fake.New(fake.ComputePlan(87.5, 12.5)), engine, reprice.Options{
		OnChange: func() { fmt.Println("prices changed") },
	})
	if err != nil {
		log.Fatal(err)
	}
	// A fork also adds the poller to its manager, which runs Start.
	if err := poller.Pass(context.Background()); err != nil {
		log.Fatal(err)
	}

	instanceTypes := list(instanceType("m5.large"))
	for i, o := range prices.Apply(pool, instanceTypes)[0].Offerings {
		fmt.Printf("%s in %s: %.2f, was %.2f\n", o.CapacityType(), o.Zone(), o.Price, instanceTypes[0].Offerings[i].Price)
	}
	// Output:
	// prices changed
	// on-demand in a: 0.10, was 1.00
	// on-demand in b: 0.10, was 1.00
	// spot in a: 0.40, was 0.40
}
