package reprice

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
)

// reprice returns a copy of the type with each offering priced by the first
// rule that selects it, or the type itself if there is no such offering.
func reprice(it *cloudprovider.InstanceType, rules []*rule) *cloudprovider.InstanceType {
	if len(rules) == 0 {
		return it
	}
	result := it
	for i, offering := range it.Offerings {
		if offering == nil || offering.IsPriceOverlaid() {
			continue
		}
		first := slices.IndexFunc(rules, func(r *rule) bool { return r.selects(offering) })
		if first < 0 {
			continue
		}
		if result == it {
			result = shallowCopy(it)
		}
		result.Offerings[i] = new(*offering)
		result.Offerings[i].ApplyPriceOverlay(rules[first].price)
	}
	return result
}

func (r *rule) selects(offering *cloudprovider.Offering) bool {
	// Most offerings fail on one of these, and Karpenter's test builds an error for each failure.
	for _, key := range []string{karpv1.CapacityTypeLabelKey, corev1.LabelTopologyZone} {
		wanted, has := r.requirements[key], offering.Requirements[key]
		if wanted != nil && has != nil && wanted.Operator() == corev1.NodeSelectorOpIn && !wanted.HasIntersection(has) {
			return false
		}
	}
	return r.requirements.IsCompatible(offering.Requirements, scheduling.AllowUndefinedWellKnownLabels)
}

// exportedFields are found by reflection because they differ between the
// versions of Karpenter that forks pin.
var exportedFields = slices.DeleteFunc(reflect.VisibleFields(reflect.TypeFor[cloudprovider.InstanceType]()),
	func(f reflect.StructField) bool { return !f.IsExported() })

// shallowCopy gives the copy its own list of offerings. An assignment would
// also copy a lock, and a private cache of the offerings at their old prices.
func shallowCopy(it *cloudprovider.InstanceType) *cloudprovider.InstanceType {
	result := new(cloudprovider.InstanceType)
	from, to := reflect.ValueOf(it).Elem(), reflect.ValueOf(result).Elem()
	for _, field := range exportedFields {
		to.FieldByIndex(field.Index).Set(from.FieldByIndex(field.Index))
	}
	result.Offerings = slices.Clone(it.Offerings)
	if it.IsCapacityOverlayApplied() {
		result.ApplyCapacityOverlay(nil) // The only way to carry the mark over.
	}
	return result
}
