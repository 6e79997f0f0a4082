package overlay

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/karpenter/pkg/apis"
	"sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	"github.com/karve/karve/decision"
)

// Build returns a NodeOverlay for each decision that should exist, in the same
// order. If any of those is invalid or repeats a name, it returns only an
// error. A host applies all that Build returns, and deletes its other overlays.
//
// An overlay carries no figure that changes from pass to pass, so the same
// outcome gives the same objects.
func Build(decisions []decision.OverlayDecision, opts ...Option) ([]*v1alpha1.NodeOverlay, error) {
	o := newOptions(opts)
	errs := []error{o.validate()}
	var overlays []*v1alpha1.NodeOverlay
	seen := map[string]bool{}
	for _, d := range decisions {
		if !d.ShouldExist {
			continue
		}
		if seen[d.Name] {
			errs = append(errs, fmt.Errorf("overlay %q is decided more than once", d.Name))
		}
		seen[d.Name] = true
		errs = append(errs, d.Validate())
		overlays = append(overlays, o.build(d))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, fmt.Errorf("building overlays: %w", err)
	}
	return overlays, nil
}

func (o options) build(d decision.OverlayDecision) *v1alpha1.NodeOverlay {
	overlay := &v1alpha1.NodeOverlay{
		TypeMeta:   metav1.TypeMeta{APIVersion: apis.Group + "/v1alpha1", Kind: "NodeOverlay"},
		ObjectMeta: metav1.ObjectMeta{Name: d.Name, Labels: map[string]string{OwnerLabel: o.owner}},
		Spec:       v1alpha1.NodeOverlaySpec{Weight: new(int32(d.Weight))}, //nolint:gosec // Build refuses a weight above 10000.
	}
	if d.Kind != "" {
		overlay.Labels[KindLabel] = string(d.Kind)
	}
	if d.Reason == decision.Held {
		overlay.Annotations = map[string]string{HeldSinceAnnotation: d.Since.UTC().Format(time.RFC3339Nano)}
	}
	if strings.HasSuffix(d.Price, "%") {
		overlay.Spec.PriceAdjustment = new(d.Price)
	} else {
		overlay.Spec.Price = new(d.Price)
	}
	for _, r := range d.Requirements {
		overlay.Spec.Requirements = append(overlay.Spec.Requirements, v1alpha1.NodeSelectorRequirement{
			Key: r.Key, Operator: corev1.NodeSelectorOperator(r.Operator), Values: slices.Clone(r.Values),
		})
	}
	return overlay
}
