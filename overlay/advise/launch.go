package advise

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
)

// outcome is how far an overlay gets. Unless the verdict is yes, the obstacle
// says what stops it or is not known.
type outcome struct {
	verdict verdict
	obstacle
	// passed counts the steps that it got through.
	passed int
}

// step is one filter that an offering must pass.
type step struct {
	passes func(i int, o offering) verdict
	// stops explains a no for all the offerings that came so far, and doubts a maybe.
	stops  func(left []int) obstacle
	doubts func() string
}

// follow takes an overlay's offerings through the scheduler and the launch
// filters, supposing that the claim's pool is the one that gets the pod.
func (c *cluster) follow(t *priceOverlay, cl *claim) outcome {
	left := slices.Clone(t.offerings)
	verdicts := slices.Repeat([]verdict{yes}, len(left))
	result := outcome{verdict: yes}
	for _, s := range slices.Concat(c.schedulerSteps(t, cl), c.launchSteps(t, cl)) {
		best, kept := no, 0
		before := slices.Clone(left)
		for n, i := range before {
			if v := min(verdicts[n], s.passes(i, c.offerings[i])); v != no {
				left[kept], verdicts[kept], best = i, v, max(best, v)
				kept++
			}
		}
		left = left[:kept]
		switch {
		case best == no:
			return outcome{no, s.stops(before), result.passed}
		case best < result.verdict:
			result.verdict, result.obstacle = maybe, cannotTell(s.doubts(), objectsOf(cl.pool)...)
		}
		result.passed++
	}
	return result
}

// schedulerStepCount is how many steps an overlay has passed once its pool could take the pod.
const schedulerStepCount = 5

func (c *cluster) schedulerSteps(t *priceOverlay, cl *claim) []step {
	p, a := cl.pool, cl.attempt
	compatible := certain(a.requirements.Intersects(within(t.requirements, ofMachine, ofOffer)) == nil)
	steps := [schedulerStepCount]step{{
		passes: func(i int, o offering) verdict { return min(p.allows[i], t.selection.has(o)) },
		stops:  func([]int) obstacle { return c.exclusion(t, []*pool{p}) },
		doubts: func() string {
			return fmt.Sprintf("whether %s allows %s: %s", p, subject(t), c.unsettled(t, p.requirements, t.requirements))
		},
	}, {
		passes: func(_ int, o offering) verdict { return min(compatible, cl.wanted.has(o)) },
		stops:  func(left []int) obstacle { return c.ruledOut(t, a, left) },
		doubts: func() string {
			return fmt.Sprintf("whether the pod's constraints allow %s: %s", subject(t), c.unsettled(t, a.requirements))
		},
	}, {
		passes: func(int, offering) verdict { return certain(cl.refusal == nil) },
		stops:  func([]int) obstacle { return *cl.refusal },
	}, {
		passes: func(_ int, o offering) verdict { return c.machines[o.machine].holds(a.requests) },
		stops: func([]int) obstacle {
			return obstacle{
				code:  WorkloadTooLarge,
				cause: fmt.Sprintf("The pod's requests do not fit on %s.", subject(t)),
				fix:   "Lower its requests, or leave this capacity to other pods.",
			}
		},
		doubts: func() string { return "whether the pod fits on " + subject(t) },
	}, {
		passes: func(_ int, o offering) verdict { return p.room[o.machine] },
		stops: func([]int) obstacle {
			return obstacle{
				code: PoolAtLimit, objects: objectsOf(p),
				cause: fmt.Sprintf("The limits of %s leave no room for another such node (%s).", p, p.limitsLeft()),
				fix:   "Raise spec.limits, or allow the capacity in another NodePool.",
			}
		},
		doubts: func() string {
			return fmt.Sprintf("whether %s fits in the limits of %s (%s)", subject(t), p, p.limitsLeft())
		},
	}}
	return steps[:]
}

func (c *cluster) launchSteps(t *priceOverlay, cl *claim) []step {
	p := cl.pool
	foreign := map[*priceOverlay]verdict{}
	for _, o := range c.overlays {
		if o.decision == nil {
			foreign[o] = min(o.stands, o.appliesTo(p))
		}
	}
	spotAtAnyPrice := min(certain(p.requirements.HasMinValues()), cl.spot)
	return []step{{
		passes: func(i int, o offering) verdict {
			by := p.pricedBy[i]
			return min(t.stands, min(foreign[by], by.selection.has(o)).not())
		},
		stops:  func(left []int) obstacle { return outweighed(p.pricedBy[left[0]], "some") },
		doubts: func() string { return "whether a foreign overlay sets the price instead" },
	}, {
		passes: func(int, offering) verdict { return spotAtAnyPrice.not() },
		stops: func([]int) obstacle {
			return obstacle{
				code: MinValues, objects: objectsOf(p),
				cause: fmt.Sprintf("%s sets minValues, so the provider skips its price filter and launches spot however cheap on-demand looks.", p),
				fix:   "Remove minValues from its requirements, or add a heavier NodePool that allows only on-demand.",
			}
		},
		doubts: func() string { return fmt.Sprintf("whether %s, which sets minValues, has spot to launch instead", p) },
	}, {
		passes: func(_ int, o offering) verdict { return c.passesExoticFilter(cl, o) },
		stops: func([]int) obstacle {
			return obstacle{
				code: ExoticType, objects: objectsOf(p),
				cause: fmt.Sprintf("The provider drops metal, GPU and accelerator types whenever an ordinary type fits, and %s allows ordinary types.", p),
				fix:   "Have pods request the accelerator or select the type, or add a heavier NodePool that allows only such types.",
			}
		},
		doubts: func() string {
			return fmt.Sprintf("whether %s has an ordinary type that fits, for which the provider drops metal, GPU and accelerator types", p)
		},
	}, {
		passes: func(i int, o offering) verdict { return cl.undercuts(o, c.machines[o.machine], t, p.pricedBy[i]) },
		stops:  func([]int) obstacle { return c.tooDear(t, cl) },
		doubts: func() string {
			return fmt.Sprintf("whether %s at %s is cheaper than everything else that %s has for the pod", subject(t), t.price, p)
		},
	}}
}

// ruledOut names the pod's constraint that leaves none of the offerings.
func (c *cluster) ruledOut(t *priceOverlay, a *attempt, left []int) obstacle {
	o := obstacle{code: WorkloadRuledOut, cause: "The pod's constraints rule the capacity out.", fix: "Loosen that constraint if the workload can run on the capacity."}
	if r := c.blame(t, left, a.requirements); r != nil {
		o.cause = fmt.Sprintf("The pod's %s asks for %s.", a.origins[r.Key], spell(r))
	}
	return o
}

// unsettled says what is not known about the overlay's offerings.
func (c *cluster) unsettled(t *priceOverlay, all ...scheduling.Requirements) string {
	var keys []string
	for _, requirements := range all {
		for key, r := range within(requirements, ofMachine, ofOffer) {
			selected := c.selects(only(r))
			if slices.ContainsFunc(t.offerings, func(i int) bool { return c.offerings[i].exists == yes && selected.has(c.offerings[i]) == maybe }) {
				keys = append(keys, key)
			}
		}
	}
	if slices.Sort(keys); len(keys) > 0 {
		return "that depends on " + some(slices.Compact(keys), " and ")
	}
	if !t.requirements.Get(keyOS).Has(string(corev1.Linux)) {
		return "that depends on the node class, unless the NodePool requires " + spell(t.requirements[keyOS])
	}
	return "that depends on which types and sizes EC2 sells"
}

// takenFirst says that p gets the pod before the pool that allows the capacity.
func takenFirst(p, later *pool) obstacle {
	order := fmt.Sprintf("is heavier than %s (%d against %d)", later.Name, p.weight(), later.weight())
	if p.weight() == later.weight() {
		order = fmt.Sprintf("weighs the same as %s and its name sorts later", later.Name)
	}
	o := obstacle{code: OtherPoolFirst, objects: objectsOf(p, later), fix: fmt.Sprintf("Give %s the higher weight, or allow the capacity in %s.", later, p)}
	what := "cannot use the overlay"
	if types := p.requirements.Get(keyCapacityType); types.Has(v1.CapacityTypeSpot) && !types.Has(v1.CapacityTypeOnDemand) {
		o.code, what = SpotPoolFirst, "allows only spot"
	}
	o.cause = fmt.Sprintf("%s %s, so it takes the pods first, and it %s. Price never chooses between NodePools.", p, order, what)
	return o
}
