package fleet

import (
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/karve/karve/capacity"
)

// Large returns the same organization on every call. Each step of scale adds 5
// accounts, 20 Savings Plans, 100 RI purchases and 5,000 instances, half of them
// spot, spread evenly over two regions, three zones and 150 instance types.
// That is a hard case for counting: few instances are alike.
func Large(scale int) Organization {
	random := rand.New(rand.NewPCG(1, 1))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	family := func() string {
		return pick("c", "m", "r") + pick("5", "5a", "5d", "6i", "6a", "6g", "7i", "7a", "7g", "8g")
	}
	size := func() string { return pick(".large", ".xlarge", ".2xlarge", ".4xlarge", ".8xlarge") }

	o := Organization{Regions: []string{"us-west-2", "us-east-1"}, AgeSeconds: 60}
	for i := range 5 * scale {
		o.Accounts = append(o.Accounts, strconv.Itoa(111111111111+i))
	}
	for i := range 20 * scale {
		commitment, used := float64(1+random.IntN(50)), []float64{100, 100, 97, 60, 30}[random.IntN(5)]
		plan := capacity.SavingsPlan{
			Kind: capacity.ComputeSavingsPlan, Account: pick(o.Accounts...), CommitmentDollarsPerHour: commitment,
			Usage: &capacity.Usage{UtilizationPercent: used, RemainingDollarsPerHour: commitment * (100 - used) / 100},
		}
		if plan.ID = fmt.Sprintf("arn:aws:savingsplans::%s:savingsplan/%08x", plan.Account, i); i%4 != 0 {
			plan.Kind, plan.Region, plan.Family = capacity.EC2InstanceSavingsPlan, pick(o.Regions...), family()
		}
		o.Plans = append(o.Plans, plan)
	}
	for i := range 100 * scale {
		ri := capacity.ReservedInstance{
			ID: fmt.Sprintf("ri-%d", i), Account: pick(o.Accounts...), Region: pick(o.Regions...), Count: 1 + random.IntN(20),
			InstanceType: pick("c5", "c6i", "c7i", "c8g", "m5d", "m6g", "m7g", "r5a", "r6a", "r7a") + size(),
		}
		if zone := pick("", "", "a", "b"); zone != "" {
			ri.Zone = ri.Region + zone
		}
		o.RIs = append(o.RIs, ri)
	}
	for range 2500 * scale {
		for _, list := range []*[]capacity.InstanceCount{&o.OnDemand, &o.Spot} {
			*list = append(*list, capacity.InstanceCount{
				Account: pick(o.Accounts...), Zone: pick(o.Regions...) + pick("a", "b", "c"), InstanceType: family() + size(), Count: 1,
			})
		}
	}
	return o
}
