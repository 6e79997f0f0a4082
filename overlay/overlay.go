// Package overlay turns decisions into Karpenter's NodeOverlays, and back.
//
// It is pure: nothing here talks to a cluster. Package reconcile does that.
package overlay

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/karpenter/pkg/apis/v1alpha1"
)

// The metadata of an overlay that Karve builds.
const (
	// OwnerLabel names who manages the overlay. Karve touches only its own.
	OwnerLabel = "app.kubernetes.io/managed-by"
	// DefaultOwner is the value of OwnerLabel unless [WithOwner] changes it.
	DefaultOwner = "karve"
	// KindLabel holds the overlay's capacity.Kind.
	KindLabel = "karve.io/kind"
	// HeldSinceAnnotation holds, in RFC 3339, since when the overlay has been
	// kept on missing or old data. It is absent otherwise.
	HeldSinceAnnotation = "karve.io/held-since"
	// ValidUntilAnnotation holds, in RFC 3339, when the overlay may be swept away
	// because its host has stopped renewing it. Package reconcile sets it.
	ValidUntilAnnotation = "karve.io/valid-until"
)

// Option changes how overlays are built and recognized. Give every function of
// this package the same options.
type Option func(*options)

// WithOwner sets the value of [OwnerLabel], so that several hosts can share a cluster.
func WithOwner(owner string) Option { return func(o *options) { o.owner = owner } }

type options struct{ owner string }

func newOptions(opts []Option) options {
	o := options{owner: DefaultOwner}
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	return o
}

func (o options) validate() error {
	if o.owner == "" {
		return fmt.Errorf("the owner is empty: give a label value such as %q", DefaultOwner)
	}
	if problems := validation.IsValidLabelValue(o.owner); len(problems) > 0 {
		return fmt.Errorf("owner %q is not a label value: %s", o.owner, strings.Join(problems, "; "))
	}
	return nil
}

// owns is false for an empty owner, which would otherwise match every unlabelled overlay.
func (o options) owns(overlay *v1alpha1.NodeOverlay) bool {
	return overlay != nil && o.owner != "" && overlay.Labels[OwnerLabel] == o.owner
}
