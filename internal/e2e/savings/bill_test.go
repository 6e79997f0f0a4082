package savings

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/karve/karve/capacity"
)

// The usage and the on-demand charges are the scenarios of "Understanding how
// Savings Plans apply to your usage" in AWS's Savings Plans User Guide.
func TestBillFollowsAWSExamples(t *testing.T) {
	lines := []usage{
		{"r5.4xlarge", 4, 1.00, 0.70, 0.60},
		{"m5.24xlarge", 1, 10.00, 8.20, 7.80},
		{"", 400, 0.04, 0.03, 0},                 // Fargate vCPU
		{"", 1600, 0.004, 0.003, 0},              // Fargate GB
		{"", 1_500_000, 0.000015, 0.00001275, 0}, // Lambda GB-seconds
		{"", 1, 0.20, 0.20, 0},                   // Lambda requests
	}
	compute := func(dollars float64) capacity.SavingsPlan {
		return capacity.SavingsPlan{Kind: capacity.ComputeSavingsPlan, CommitmentDollarsPerHour: dollars}
	}
	r5 := capacity.SavingsPlan{Kind: capacity.EC2InstanceSavingsPlan, Family: "r5", CommitmentDollarsPerHour: 3}
	twoRIs := []capacity.ReservedInstance{{InstanceType: "r5.4xlarge", Region: "us-east-1", Count: 2}}
	for _, tc := range []struct {
		name   string
		bought commitments
		want   hourBill
	}{
		{"nothing bought", commitments{}, hourBill{59.10, []float64{}}},
		{"S1: a plan covers all", commitments{plans: []capacity.SavingsPlan{compute(50)}}, hourBill{0, []float64{2.875}}},
		{"S2: a plan covers some", commitments{plans: []capacity.SavingsPlan{compute(2)}}, hourBill{56.24, []float64{0}}},
		{"S3: across products", commitments{plans: []capacity.SavingsPlan{compute(19.60)}}, hourBill{32.70, []float64{0}}},
		{"S4: RIs go first", commitments{twoRIs, []capacity.SavingsPlan{compute(18.20)}}, hourBill{32.70, []float64{0}}},
		{"S5: EC2 Instance plans go before Compute", commitments{plans: []capacity.SavingsPlan{compute(16.80), r5}}, hourBill{32.70, []float64{0, 0.60}}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if diff := cmp.Diff(tc.want, tc.bought.bill(lines), cmp.AllowUnexported(hourBill{}), cmpopts.EquateApprox(0, 0.005)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestRIsCoverSecondsOfAnySize(t *testing.T) {
	bought := commitments{reserved: []capacity.ReservedInstance{{InstanceType: "m5.xlarge", Region: "us-east-1", Count: 1}}}
	for _, tc := range []struct {
		name string
		line usage
		want float64
	}{
		{"one of twice the size for half an hour", usage{instanceType: "m5.2xlarge", quantity: 0.5, onDemand: 0.384}, 0},
		{"one of twice the size for an hour", usage{instanceType: "m5.2xlarge", quantity: 1, onDemand: 0.384}, 0.192},
		{"another family", usage{instanceType: "c5.xlarge", quantity: 1, onDemand: 0.17}, 0.17},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if diff := cmp.Diff(tc.want, bought.bill([]usage{tc.line}).onDemandDollars, cmpopts.EquateApprox(0, 1e-9)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
