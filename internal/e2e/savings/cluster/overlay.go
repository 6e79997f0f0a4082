package cluster

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/karve/karve/decision"
)

func listPrices() []float64 {
	prices := make([]float64, len(Types))
	for i, t := range Types {
		prices[i] = t.OnDemand
	}
	return prices
}

// SetOverlays reprices on-demand offerings by the decisions that should exist.
// The heaviest overlay that selects an offering sets its price.
func (c *Cluster) SetOverlays(decisions []decision.OverlayDecision) error {
	c.settled = false
	lightestFirst := slices.SortedFunc(slices.Values(decisions), func(a, b decision.OverlayDecision) int { return a.Weight - b.Weight })
	for _, pool := range c.pools {
		pool.onDemand = listPrices()
		for _, d := range lightestFirst {
			if !d.ShouldExist {
				continue
			}
			if err := pool.reprice(d); err != nil {
				return fmt.Errorf("overlay %s: %w", d.Name, err)
			}
		}
	}
	return nil
}

func (p *Pool) reprice(d decision.OverlayDecision) error {
	figure, relative := strings.CutSuffix(d.Price, "%")
	amount, err := strconv.ParseFloat(figure, 64)
	if err != nil {
		return err
	}
	for _, t := range p.Types {
		selected := true
		for _, r := range d.Requirements {
			value, known := p.label(t, r.Key)
			if !known || r.Operator != decision.In {
				return fmt.Errorf("the model does not know the requirement %s %s", r.Key, r.Operator)
			}
			selected = selected && slices.Contains(r.Values, value)
		}
		switch {
		case !selected:
		case relative:
			p.onDemand[t.Index] = t.OnDemand * (1 + amount/100)
		default:
			p.onDemand[t.Index] = amount
		}
	}
	return nil
}

// label returns a label of the type's on-demand offering in the pool.
func (p *Pool) label(t *Type, key string) (value string, known bool) {
	switch key {
	case "karpenter.sh/capacity-type":
		return "on-demand", true
	case "karpenter.sh/nodepool":
		return p.Name, true
	case "topology.kubernetes.io/region":
		return Region, true
	case "kubernetes.io/os":
		return "linux", true
	case "node.kubernetes.io/instance-type":
		return t.Name, true
	case "karpenter.k8s.aws/instance-family":
		return t.Family, true
	case "karpenter.k8s.aws/instance-size":
		return t.Size, true
	default:
		return "", false
	}
}
