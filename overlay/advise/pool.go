package advise

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"
)

// pool is a NodePool as the scheduler sees it.
type pool struct {
	*v1.NodePool
	// assumed marks the pool that stands in when none is given. It rules nothing out.
	assumed bool
	// labels are what an overlay sees, and requirements what a pod does.
	labels, requirements scheduling.Requirements

	// allows has a verdict for each offering, and room one for each machine.
	allows, room []verdict
	// pricedBy has, for each offering, the heaviest overlay that may select it.
	pricedBy []*priceOverlay
}

// readPools returns at least one pool, in the order in which the scheduler tries them.
func readPools(nodePools []*v1.NodePool) ([]*pool, error) {
	var pools []*pool
	var errs []error
	seen := map[string]bool{}
	for _, nodePool := range nodePools {
		if nodePool == nil {
			continue
		}
		p, err := readPool(nodePool)
		if seen[nodePool.Name] {
			err = errors.New("is given more than once")
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("NodePool %q: %w", nodePool.Name, err))
		}
		seen[nodePool.Name], pools = true, append(pools, p)
	}
	if len(pools) == 0 {
		return []*pool{{NodePool: &v1.NodePool{}, assumed: true}}, nil
	}
	slices.SortFunc(pools, func(a, b *pool) int {
		return cmp.Or(cmp.Compare(b.weight(), a.weight()), cmp.Compare(b.Name, a.Name))
	})
	return pools, errors.Join(errs...)
}

func readPool(nodePool *v1.NodePool) (*pool, error) {
	template := nodePool.Spec.Template
	p := &pool{NodePool: nodePool, labels: scheduling.NewLabelRequirements(template.Labels)}
	p.labels[v1.NodePoolLabelKey] = in(v1.NodePoolLabelKey, nodePool.Name)
	p.requirements = maps.Clone(p.labels)
	p.requirements.Add(in(v1.NodeRegisteredLabelKey, "true"), in(v1.NodeInitializedLabelKey, "true"))
	if ref := template.Spec.NodeClassRef; ref != nil {
		p.requirements.Add(in(v1.NodeClassLabelKey(ref.GroupKind()), ref.Name))
	}
	var errs []error
	for _, r := range template.Spec.Requirements {
		errs = append(errs, require(p.requirements, r.Key, r.Operator, r.MinValues, r.Values...))
	}
	return p, errors.Join(errs...)
}

func (p *pool) resolve(c *catalog) {
	room, full := unlimited(), false
	for name, left := range p.remaining() {
		full = full || left.Sign() < 0 || (name == resources.Node && left.IsZero())
		if i := slices.Index(resourceNames[:], name); i >= 0 {
			room[i] = left.AsApproximateFloat64()
		}
	}
	p.room = make([]verdict, len(c.machines))
	for i, m := range c.machines {
		p.room[i] = min(certain(!full), m.fitsIn(room))
	}

	// The node class settles the OS. A pool that does not rule Linux out is taken to run it.
	otherOS := certain(p.assumed || !p.requirements.Get(keyOS).Has(string(corev1.Linux)))
	selected := c.selects(p.requirements)
	p.allows = make([]verdict, len(c.offerings))
	for i, o := range c.offerings {
		p.allows[i] = min(o.available, selected.has(o))
		if os := c.machines[o.machine].labels[keyOS]; os != nil && !os.Has(string(corev1.Linux)) {
			p.allows[i] = min(p.allows[i], max(maybe, otherOS))
		}
	}
}

func (p *pool) remaining() corev1.ResourceList {
	used := corev1.ResourceList{resources.Node: *resource.NewQuantity(ptr.Deref(p.Status.Nodes, 0), resource.DecimalSI)}
	maps.Copy(used, p.Status.Resources)
	return resources.Subtract(corev1.ResourceList(p.Spec.Limits), used)
}

// limitsLeft spells out what remains of each limit.
func (p *pool) limitsLeft() string {
	var parts []string
	for name, left := range p.remaining() {
		limit := p.Spec.Limits[name]
		parts = append(parts, fmt.Sprintf("%s: %s of %s left", name, left.String(), limit.String()))
	}
	slices.Sort(parts)
	return strings.Join(parts, "; ")
}

func (p *pool) weight() int32 { return ptr.Deref(p.Spec.Weight, 0) }

func (p *pool) taints() scheduling.Taints { return p.Spec.Template.Spec.Taints }

// tolerations are those of a pod that is meant for the pool.
func (p *pool) tolerations() []corev1.Toleration {
	var tolerations []corev1.Toleration
	for _, taint := range p.taints() {
		tolerations = append(tolerations, corev1.Toleration{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
	}
	return tolerations
}

// sharesPodsWith reports whether a pod that is meant for the pool could also go to other.
func (p *pool) sharesPodsWith(other *pool) bool {
	return other.taints().Tolerates(p.tolerations()) == nil && p.requirements.Get(keyOS).HasIntersection(other.requirements.Get(keyOS))
}

func (p *pool) String() string {
	if p.assumed {
		return "any NodePool"
	}
	return "NodePool " + p.Name
}

func objectsOf(pools ...*pool) []Object {
	var objects []Object
	for _, p := range pools {
		if !p.assumed {
			objects = append(objects, Object{Kind: "NodePool", Name: p.Name})
		}
	}
	return objects
}

// inactive says why the scheduler passes the pool over, if it does. A manifest
// has no status, so only a Ready condition that is False counts.
func (p *pool) inactive() string {
	switch {
	case p.DeletionTimestamp != nil:
		return "is being deleted"
	case p.Spec.Replicas != nil:
		return "is static (it sets replicas)"
	}
	for _, condition := range p.Status.Conditions {
		if condition.Type == "Ready" && condition.Status == metav1.ConditionFalse {
			return "is not ready"
		}
	}
	return ""
}

// replacesNodes reports whether consolidation may replace a node that runs pods.
func (p *pool) replacesNodes() bool {
	disruption := p.Spec.Disruption
	blocks := func(b v1.Budget) bool {
		return (b.Nodes == "0" || b.Nodes == "0%") && b.Schedule == nil &&
			(len(b.Reasons) == 0 || slices.Contains(b.Reasons, v1.DisruptionReasonUnderutilized))
	}
	return disruption.ConsolidateAfter.Duration != nil && disruption.ConsolidationPolicy != v1.ConsolidationPolicyWhenEmpty &&
		!slices.ContainsFunc(disruption.Budgets, blocks)
}

// refuses returns the pod's requirement that the pool's own rule out, or nil.
func (p *pool) refuses(requirements scheduling.Requirements) *scheduling.Requirement {
	if p.assumed {
		return nil
	}
	for _, key := range blameOrder(requirements) {
		r := requirements[key]
		// A label of the pool's own must be defined; one of an instance type need not be.
		if scopeOf(key) == ofPool && !p.requirements.IsCompatible(only(r)) || p.requirements.Intersects(only(r)) != nil {
			return r
		}
	}
	return nil
}
