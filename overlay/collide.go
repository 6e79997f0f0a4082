package overlay

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/apis/v1alpha1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karve/karve/internal/label"
)

// indistinct are the labels for which one offering can match two different
// values. Every type claims both tenancies, and an offering in a zone with no
// subnet has no zone ID, so that it matches any.
var indistinct = []string{label.Tenancy, label.ZoneID}

var categoryAndGeneration = regexp.MustCompile(`^([a-z]+)([0-9]+)`)

// MayCollide reports whether Karpenter may drop one of two overlays because of
// the other: they have equal weight, both set a price, and they may share an
// offering. It is false if either is nil.
//
// It knows no NodePools or instance types, and errs only towards true. It does
// know what a name implies: m5.large is of family m5, size large, category m
// and generation 5, so it shares nothing with "family In [c5]". It may still
// share with "family NotIn [m5]", because in a NodePool whose template labels
// name another family, Karpenter takes it to have none.
func MayCollide(a, b *v1alpha1.NodeOverlay) bool {
	if !setsPrice(a) || !setsPrice(b) || ptr.Deref(a.Spec.Weight, 0) != ptr.Deref(b.Spec.Weight, 0) {
		return false
	}
	both, other := selection(a), selection(b)
	if both.Intersects(other) != nil {
		return false
	}
	both.Add(other.Values()...)
	if types := both.Get(corev1.LabelInstanceTypeStable); types.Operator() == corev1.NodeSelectorOpIn {
		return slices.ContainsFunc(types.Values(), func(name string) bool { return admitsType(both, name) })
	}
	if families := both.Get(label.Family); families.Operator() == corev1.NodeSelectorOpIn {
		return slices.ContainsFunc(families.Values(), func(name string) bool { return admitsFamily(both, name) })
	}
	return true
}

func setsPrice(overlay *v1alpha1.NodeOverlay) bool {
	return overlay != nil && (overlay.Spec.Price != nil || overlay.Spec.PriceAdjustment != nil)
}

// selection leaves out what cannot keep two overlays apart.
func selection(overlay *v1alpha1.NodeOverlay) scheduling.Requirements {
	requirements := scheduling.NewRequirements()
	for _, r := range overlay.Spec.Requirements {
		if !slices.Contains(indistinct, r.Key) && wellFormed(r) {
			// Karpenter rewrites the values that it is given.
			requirements.Add(scheduling.NewRequirement(r.Key, r.Operator, slices.Clone(r.Values)...))
		}
	}
	return requirements
}

// wellFormed is false for a comparison that would make Karpenter's code panic.
func wellFormed(r v1alpha1.NodeSelectorRequirement) bool {
	switch r.Operator {
	case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt, karpv1.NodeSelectorOpGte, karpv1.NodeSelectorOpLte:
		return len(r.Values) == 1
	default:
		return true
	}
}

func admitsType(r scheduling.Requirements, instanceType string) bool {
	family, size, named := strings.Cut(instanceType, ".")
	return !named || (admits(r, label.Family, family) && admits(r, label.Size, size) && admitsFamily(r, family))
}

func admitsFamily(r scheduling.Requirements, family string) bool {
	parts := categoryAndGeneration.FindStringSubmatch(family)
	return parts == nil || (admits(r, label.Category, parts[1]) && admits(r, label.Generation, parts[2]))
}

// admits reports whether r matches a label that has the value, or that a NodePool has blanked.
func admits(r scheduling.Requirements, key, value string) bool {
	requirement := r.Get(key)
	operator := requirement.Operator()
	return requirement.Has(value) || operator == corev1.NodeSelectorOpNotIn || operator == corev1.NodeSelectorOpDoesNotExist
}
