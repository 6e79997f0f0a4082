// Package advise answers "why is my Savings Plan still idle?".
//
// Karpenter reports an overlay that matches nothing as valid, and ordinary
// NodePool and pod settings defeat overlays silently. [Check] follows each
// overlay through Karpenter's scheduler and the AWS provider's launch filters,
// and says where it stops. It explains, and changes nothing.
//
// It is not a scheduler: it follows one pod at a time to a new node, and leaves
// out existing nodes, pod affinity, topology spread, volumes and DaemonSet overhead.
package advise

import (
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/apis/v1alpha1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karve/karve/decision"
	"github.com/karve/karve/overlay"
)

// Input is what [Check] looks at. Every field may be empty, and nil elements
// are skipped.
type Input struct {
	// Decisions are the engine's. Their overlays are taken to be applied.
	Decisions []decision.OverlayDecision
	// NodePools are all of the cluster's, as the API server returns them: limits
	// are compared with the status, and an unset ConsolidateAfter means Never.
	NodePools []*v1.NodePool
	// Overlays are the cluster's. Karve's own are skipped, since Decisions
	// stand for them.
	Overlays []*v1alpha1.NodeOverlay
	// Workloads are pointers to Pods, Deployments, StatefulSets, Jobs and
	// CronJobs. An object whose controller is listed counts as part of it, and
	// like pods of another controller count as one workload. DaemonSets and
	// ReplicaSets are skipped, as are DaemonSets' pods and whatever has finished.
	Workloads []metav1.Object
	// InstanceTypes are the provider's, before any overlay. A name may repeat, as
	// for a Linux and a Windows node class. A type with no offerings is taken to
	// be sold in every zone, at prices that are not known.
	//
	// With none, Check uses what the names of types and families settle, and
	// reports [CannotTell] for the rest.
	InstanceTypes []*cloudprovider.InstanceType
}

// Check says what stands between the decisions' overlays and a launch. It does
// no I/O, changes no argument, and gives the same report for any order of input,
// except that of two workloads with one name the later counts.
//
// Give it the options that [overlay.Build] gets, so that it knows Karve's own
// overlays. It fails only on an object that is malformed, and names it.
func Check(in Input, opts ...overlay.Option) (Report, error) {
	overlays, overlayErr := readOverlays(in.Decisions, in.Overlays, opts)
	pools, poolErr := readPools(in.NodePools)
	workloads, workloadErr := readWorkloads(in.Workloads)
	if err := errors.Join(overlayErr, poolErr, workloadErr); err != nil {
		return Report{}, fmt.Errorf("checking overlays: %w", err)
	}

	c := newCluster(in.InstanceTypes, overlays, pools, workloads)
	c.checkDecisions(in.Decisions)
	c.checkOverlays()
	for _, t := range c.targets {
		c.checkSelection(t)
	}
	reaches := c.followWorkloads(workloads)
	for _, t := range c.targets {
		c.checkPools(t)
	}
	report := c.checkWorkloads(workloads, reaches)
	report.Findings = c.findings.sorted()
	return report, nil
}

// cluster is the state of one call of Check.
type cluster struct {
	*catalog
	// pools and overlays are in the order in which Karpenter takes them.
	pools    []*pool
	overlays []*priceOverlay
	// targets are Karve's overlays, by name.
	targets  []*priceOverlay
	findings findings
}

func newCluster(types []*cloudprovider.InstanceType, overlays []*priceOverlay, pools []*pool, workloads []*workload) *cluster {
	c := &cluster{pools: pools, overlays: overlays, targets: targetsOf(overlays), findings: findings{}}
	var decided, others []scheduling.Requirements
	for _, o := range overlays {
		if o.decision != nil {
			decided = append(decided, o.requirements)
		} else {
			others = append(others, o.requirements)
		}
	}
	for _, p := range pools {
		others = append(others, p.requirements)
	}
	for _, w := range workloads {
		for _, a := range w.attempts {
			others = append(others, a.requirements)
		}
	}
	c.catalog = newCatalog(types, decided, others)
	for _, o := range overlays {
		o.resolve(c.catalog)
	}
	for _, p := range pools {
		p.resolve(c.catalog)
	}
	return c
}

// checkDecisions reports what keeps the other checks from saying anything.
func (c *cluster) checkDecisions(decisions []decision.OverlayDecision) {
	for i, d := range decisions {
		if d.Reason == decision.Unknown || d.Reason == decision.Waiting {
			c.findings.add(Info, &decisions[i], obstacle{
				code:  NoOverlay,
				cause: "Karve makes no overlay for now: " + d.Message + ".",
				fix:   "Correct the source or change the option that is named, or wait.",
			})
		}
	}
	if !c.pools[0].assumed {
		return
	}
	none := obstacle{
		code:  NoNodePools,
		cause: "No NodePool was given, so there is no telling whether anything can be launched on idle capacity.",
		fix:   "Give the cluster's NodePools too, as kubectl get nodepools -o yaml prints them.",
	}
	for _, t := range c.targets {
		c.findings.add(Info, t.decision, none)
	}
}
