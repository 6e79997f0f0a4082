package advise

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/karpenter/pkg/apis/v1alpha1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karve/karve/decision"
	"github.com/karve/karve/overlay"
)

// priceOverlay is an overlay that sets prices: one of Karve's, or a foreign one.
type priceOverlay struct {
	manifest     *v1alpha1.NodeOverlay
	name         string
	weight       int32
	price        string
	requirements scheduling.Requirements
	// decision is nil for a foreign overlay.
	decision *decision.OverlayDecision
	// nameTaken says that a foreign overlay has the name of this one of Karve's.
	nameTaken bool

	selection selection
	// offerings are the indexes of those that it may select.
	offerings []int
	// stands says whether Karpenter keeps it, given the others.
	stands verdict

	// blocked is set if nothing at all can benefit from it.
	blocked *obstacle
	// pools are those that may launch what it selects.
	pools []*pool
	// used is the best verdict of any workload that was given.
	used verdict
}

// readOverlays returns the overlays that set prices, in the order in which Karpenter applies them.
func readOverlays(decisions []decision.OverlayDecision, live []*v1alpha1.NodeOverlay, opts []overlay.Option) ([]*priceOverlay, error) {
	built, err := overlay.Build(decisions, opts...)
	errs := []error{err}
	var overlays []*priceOverlay
	read := func(object *v1alpha1.NodeOverlay) *priceOverlay {
		o, err := readOverlay(object)
		if err != nil {
			errs = append(errs, fmt.Errorf("NodeOverlay %q: %w", object.Name, err))
		}
		return o
	}

	decided := map[string]*priceOverlay{}
	for _, object := range built {
		o := read(object)
		o.decision = &decisions[slices.IndexFunc(decisions, func(d decision.OverlayDecision) bool { return d.ShouldExist && d.Name == o.name })]
		decided[o.name], overlays = o, append(overlays, o)
	}
	// Karpenter's validation logs, and must not reach the global logger.
	quiet := logr.NewContext(context.Background(), logr.Discard())
	seen := map[string]bool{}
	for _, object := range live {
		if object == nil || object.DeletionTimestamp != nil || len(overlay.Previous([]*v1alpha1.NodeOverlay{object}, opts...)) > 0 {
			continue
		}
		if seen[object.Name] {
			errs = append(errs, fmt.Errorf("NodeOverlay %q: is given more than once", object.Name))
		}
		seen[object.Name] = true
		if ours := decided[object.Name]; ours != nil {
			ours.nameTaken = true
		}
		if o := read(object); o.price != "" && object.RuntimeValidate(quiet) == nil {
			overlays = append(overlays, o)
		}
	}
	slices.SortStableFunc(overlays, func(a, b *priceOverlay) int {
		return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(b.name, a.name))
	})
	return overlays, errors.Join(errs...)
}

var (
	absolutePrice   = regexp.MustCompile(`^\d{1,300}(\.\d+)?$`)
	priceAdjustment = regexp.MustCompile(`^[+-]\d{0,300}\.?\d{1,300}%?$`)
)

func readOverlay(object *v1alpha1.NodeOverlay) (*priceOverlay, error) {
	spec := object.Spec
	o := &priceOverlay{
		name: object.Name, weight: ptr.Deref(spec.Weight, 0), price: ptr.Deref(cmp.Or(spec.Price, spec.PriceAdjustment), ""),
		manifest: object, requirements: scheduling.Requirements{}, stands: yes,
	}
	var errs []error
	for _, r := range spec.Requirements {
		errs = append(errs, require(o.requirements, r.Key, r.Operator, nil, r.Values...))
	}
	// Karpenter's arithmetic panics on a price that it cannot parse.
	_, parseErr := strconv.ParseFloat(strings.TrimSuffix(o.price, "%"), 64)
	switch {
	case spec.Price != nil && spec.PriceAdjustment != nil:
		errs = append(errs, errors.New("has both price and priceAdjustment"))
	case spec.Price != nil && (parseErr != nil || !absolutePrice.MatchString(o.price)):
		errs = append(errs, fmt.Errorf("price %q is not an unsigned decimal", o.price))
	case spec.PriceAdjustment != nil && (parseErr != nil || !priceAdjustment.MatchString(o.price)):
		errs = append(errs, fmt.Errorf("priceAdjustment %q is not a signed amount or percentage", o.price))
	}
	return o, errors.Join(errs...)
}

func targetsOf(overlays []*priceOverlay) []*priceOverlay {
	targets := slices.DeleteFunc(slices.Clone(overlays), func(o *priceOverlay) bool { return o.decision == nil })
	slices.SortFunc(targets, func(a, b *priceOverlay) int { return cmp.Compare(a.name, b.name) })
	return targets
}

func (o *priceOverlay) resolve(c *catalog) {
	o.selection = c.selects(o.requirements)
	for i, offering := range c.offerings {
		if o.selection.has(offering) != no {
			o.offerings = append(o.offerings, i)
		}
	}
}

// appliesTo matches the pool's name and template labels. Its requirements play no part.
func (o *priceOverlay) appliesTo(p *pool) verdict {
	part := within(o.requirements, ofPool)
	if p.assumed {
		return between(len(part) == 0, true)
	}
	return certain(p.labels.IsCompatible(part))
}

func (o *priceOverlay) object() Object { return Object{Kind: "NodeOverlay", Name: o.name} }

// block reports that nothing can benefit from one of Karve's overlays. The first cause counts.
func (c *cluster) block(t *priceOverlay, severity Severity, o obstacle) {
	t.blocked = cmp.Or(t.blocked, &o)
	c.findings.add(severity, t.decision, o)
}

// checkOverlays settles which overlay prices each offering, as Karpenter's controller does.
func (c *cluster) checkOverlays() {
	for i, o := range c.overlays {
		if o.nameTaken {
			o.stands = no
			c.block(o, Error, obstacle{
				code: OverlayConflict, objects: []Object{o.object()},
				cause: fmt.Sprintf("NodeOverlay %s exists without Karve's %s label, so Karve will not write its own.", o.name, overlay.OwnerLabel),
				fix:   "Delete that overlay, change namePrefix, or if it is Karve's give the owner that it carries.",
			})
		}
		for _, earlier := range c.overlays[:i] {
			if earlier.weight == o.weight && earlier.name != o.name && o.stands != no {
				c.checkConflict(earlier, o)
			}
		}
	}
	for _, p := range c.pools {
		p.pricedBy = make([]*priceOverlay, len(c.offerings))
		for _, o := range slices.Backward(c.overlays) {
			if o.stands != no && o.appliesTo(p) != no {
				for _, i := range o.offerings {
					p.pricedBy[i] = o
				}
			}
		}
	}
	for _, t := range c.targets {
		for _, foreign := range c.overlays {
			if foreign.decision == nil && foreign.weight != t.weight {
				c.checkWeights(t, foreign)
			}
		}
	}
}

// overlap says whether other selects some of the offerings of o that count, and all of them.
func (c *cluster) overlap(o, other *priceOverlay, counts func(p *pool, i int) verdict) (part verdict, whole bool) {
	if o.requirements.Intersects(other.requirements) != nil {
		return no, false
	}
	whole = true
	for _, p := range c.pools {
		applies, otherApplies := min(o.stands, o.appliesTo(p)), min(other.stands, other.appliesTo(p))
		for _, i := range o.offerings {
			if ours := min(applies, o.selection.has(c.offerings[i]), counts(p, i)); ours != no {
				theirs := min(otherApplies, other.selection.has(c.offerings[i]))
				part, whole = max(part, min(ours, theirs)), whole && theirs == yes
			}
		}
	}
	return part, whole && part == yes
}

// checkConflict drops the loser if the two share an offering, even one that no pool allows.
func (c *cluster) checkConflict(winner, loser *priceOverlay) {
	shared, _ := c.overlap(loser, winner, func(_ *pool, i int) verdict { return c.offerings[i].exists })
	loser.stands = min(loser.stands, shared.not())
	ours, other := loser, winner
	if loser.decision == nil {
		ours, other = winner, loser
	}
	if ours.decision == nil || (shared == no && (other.decision != nil || !overlay.MayCollide(ours.manifest, other.manifest))) {
		return
	}
	o := obstacle{
		code: OverlayConflict, objects: []Object{other.object()},
		cause: fmt.Sprintf("NodeOverlay %s has the same weight (%d)", other.name, other.weight),
		fix:   "Limit that overlay to spot or to other types, or give the higher weight to the one whose price should apply.",
	}
	switch {
	case shared != yes:
		o.cause += " and may share an offering. Karve's reconciler withholds its overlay rather than risk that Karpenter drops one."
	case ours == loser:
		o.cause += " and shares an offering, so Karpenter drops the whole of Karve's overlay, whose name sorts first."
		c.block(ours, Error, o)
		return
	default:
		o.cause += " and shares an offering, so Karpenter would drop the whole of it. Karve's reconciler withholds its own instead."
	}
	c.findings.add(Warning, ours.decision, o)
}

// checkWeights reports where the heavier of two overlays hides the other.
func (c *cluster) checkWeights(t, foreign *priceOverlay) {
	shared, whole := c.overlap(t, foreign, func(p *pool, i int) verdict { return p.allows[i] })
	switch {
	case shared == no:
	case shared == maybe:
		c.findings.add(Info, t.decision, cannotTell(fmt.Sprintf(
			"whether NodeOverlay %s (weight %d) shares an offering; if so, only the heavier sets its price", foreign.name, foreign.weight), foreign.object()))
	case foreign.weight < t.weight:
		c.findings.add(Warning, t.decision, obstacle{
			code: HidesForeignOverlay, objects: []Object{foreign.object()},
			cause: fmt.Sprintf("NodeOverlay %s (weight %d) is lighter, so its price (%s) is ignored on the offerings that both select. Adjustments do not stack.",
				foreign.name, foreign.weight, foreign.price),
			fix: "If its price must hold, leave its offerings out with requirements in Karve's configuration. If not, limit it to spot.",
		})
	case whole:
		c.block(t, Error, outweighed(foreign, "all"))
	default:
		c.findings.add(Warning, t.decision, outweighed(foreign, "some"))
	}
}

func outweighed(foreign *priceOverlay, extent string) obstacle {
	return obstacle{
		code: Outweighed, objects: []Object{foreign.object()},
		cause: fmt.Sprintf("NodeOverlay %s (weight %d) is heavier, so its price (%s) replaces Karve's on %s of the offerings.", foreign.name, foreign.weight, foreign.price, extent),
		fix:   "Limit that overlay to spot or to other types, or raise weights in Karve's configuration above it.",
	}
}
