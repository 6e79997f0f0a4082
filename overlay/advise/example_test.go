package advise_test

import (
	"context"
	"fmt"
	"log"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karve/karve/decision"
	"github.com/karve/karve/overlay/advise"
	"github.com/karve/karve/source/fake"
)

func Example() {
	cfg := decision.DefaultConfig()
	cfg.Region = "us-west-2"
	engine, err := decision.NewDecisionEngine(cfg)
	if err != nil {
		log.Fatal(err)
	}
	snapshot, err := fake.New(fake.EC2InstancePlan("m5", "us-west-2", 50, 4)).Snapshot(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	decisions := engine.Decide(snapshot, nil, time.Now())

	pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	pool.Spec.Template.Spec.Requirements = []karpv1.NodeSelectorRequirementWithMinValues{
		{Key: "karpenter.k8s.aws/instance-generation", Operator: "Gte", Values: []string{"6"}},
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web"}}

	report, err := advise.Check(advise.Input{
		Decisions: decisions,
		NodePools: []*karpv1.NodePool{pool},
		Workloads: []metav1.Object{pod},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range report.Findings {
		fmt.Printf("%s %s, $%.2f/h\n%s\n", f.Severity, f.Code, f.IdleDollarsPerHour, f.Cause)
	}
	fmt.Println(report.Workloads[0], "gets", report.Workloads[0].Overlays[0].Answer)
	// Output:
	// error TypeNotAllowed, $4.00/h
	// No NodePool allows family m5: default requires karpenter.k8s.aws/instance-generation Gte [6].
	// Pod web gets no
}
