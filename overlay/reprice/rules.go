package reprice

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/apis/v1alpha1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karve/karve/internal/label"
)

// rule is an overlay, ready to match.
type rule struct {
	// rank is the place in Karpenter's order, in which the first match wins.
	rank         int
	price        string
	requirements scheduling.Requirements
}

// ruleSet never changes once compiled. Nil is the empty one.
type ruleSet struct {
	specs []v1alpha1.NodeOverlaySpec
	// keys are all the labels that the rules test.
	keys []string
	// A rule is filed under the types that it lists, or else the families, so
	// that a type is tested against a few rules and not all.
	byType, byFamily map[string][]*rule
	unfiled          []*rule
}

func compile(overlays []*v1alpha1.NodeOverlay) *ruleSet {
	if len(overlays) == 0 {
		return nil
	}
	var list v1alpha1.NodeOverlayList
	for _, o := range overlays {
		list.Items = append(list.Items, *o)
	}
	list.OrderByWeight()

	s := &ruleSet{byType: map[string][]*rule{}, byFamily: map[string][]*rule{}}
	keys := sets.New[string]()
	for rank, o := range list.Items {
		r := &rule{rank: rank, price: *cmp.Or(o.Spec.Price, o.Spec.PriceAdjustment), requirements: scheduling.NewRequirements()}
		for _, requirement := range o.Spec.Requirements {
			r.requirements.Add(scheduling.NewRequirement(requirement.Key, requirement.Operator, requirement.Values...))
		}
		maps.Copy(keys, r.requirements.Keys())
		s.specs = append(s.specs, o.Spec)
		if !r.file(s.byType, corev1.LabelInstanceTypeStable) && !r.file(s.byFamily, label.Family) {
			s.unfiled = append(s.unfiled, r)
		}
	}
	s.keys = keys.UnsortedList()
	return s
}

// file adds r under each value that it lists for key, and reports whether it lists any.
func (r *rule) file(index map[string][]*rule, key string) bool {
	requirement := r.requirements.Get(key)
	if requirement.Operator() != corev1.NodeSelectorOpIn {
		return false
	}
	for _, value := range requirement.Values() {
		index[value] = append(index[value], r)
	}
	return true
}

func (s *ruleSet) equal(other *ruleSet) bool {
	if s == nil || other == nil {
		return s == other
	}
	return equality.Semantic.DeepEqual(s.specs, other.specs)
}

// matcher finds the rules for the types of one NodePool. It reuses its buffers.
type matcher struct {
	*ruleSet
	pool   scheduling.Requirements
	labels scheduling.Requirements
	found  []*rule
}

func newMatcher(rules *ruleSet, nodePool *karpv1.NodePool) *matcher {
	// As in Karpenter, a pool's name and template labels count, and its requirements do not.
	pool := scheduling.NewLabelRequirements(nodePool.Spec.Template.Labels)
	pool.Add(scheduling.NewRequirement(karpv1.NodePoolLabelKey, corev1.NodeSelectorOpIn, nodePool.Name))
	return &matcher{ruleSet: rules, pool: pool, labels: scheduling.NewRequirements()}
}

// selecting returns the rules that select the type, in order. The next call overwrites them.
func (m *matcher) selecting(it *cloudprovider.InstanceType) []*rule {
	// Reading the labels of every type would be most of the cost, so go by its name:
	// that is its instance-type label, and the AWS provider cuts the family from it.
	m.found = append(append(m.found[:0], m.unfiled...), m.byType[it.Name]...)
	if family, _, named := strings.Cut(it.Name, "."); named && !m.pool.Has(label.Family) {
		m.found = append(m.found, m.byFamily[family]...)
	} else {
		for _, rules := range m.byFamily {
			m.found = append(m.found, rules...)
		}
	}
	if len(m.found) == 0 {
		return nil
	}
	slices.SortFunc(m.found, func(a, b *rule) int { return cmp.Compare(a.rank, b.rank) })

	clear(m.labels)
	for _, key := range m.keys {
		if label := m.label(it, key); label != nil {
			m.labels[key] = label
		}
	}
	return slices.DeleteFunc(slices.Compact(m.found), func(r *rule) bool { return !m.labels.IsCompatible(r.requirements) })
}

// label is what the type and the pool together say of key, or nil if neither names it.
func (m *matcher) label(it *cloudprovider.InstanceType, key string) *scheduling.Requirement {
	own, pools := it.Requirements[key], m.pool[key]
	if own != nil && pools != nil {
		return own.Intersection(pools)
	}
	return cmp.Or(own, pools)
}
