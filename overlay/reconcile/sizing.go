package reconcile

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/apis"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karve/karve/capacity"
	"github.com/karve/karve/decision"
	"github.com/karve/karve/limit"
)

// Resize is one request to change a NodePool's spec.limits.cpu.
type Resize struct {
	NodePool string
	CPU      int64
	// Err is nil if the write succeeded.
	Err error
}

var poolVersion = schema.GroupVersion{Group: apis.Group, Version: "v1"}

// sizer is the host's decider followed by limit.Size, so that what is logged
// and remembered is what is applied. With no pools it changes nothing.
type sizer struct {
	decision.Decider
	// pools are those of the last list that succeeded.
	pools  []cappedPool
	limits []limit.Limit
	// stale says that the last list failed. Then, and when observing, the last limits are taken as applied.
	stale, observing bool
}

func (z *sizer) Decide(s capacity.Snapshot, previous []decision.OverlayDecision, now time.Time) []decision.OverlayDecision {
	pools := make([]limit.Pool, len(z.pools))
	for i, p := range z.pools {
		pools[i] = p.Pool
		if j := slices.IndexFunc(z.limits, func(l limit.Limit) bool { return l.NodePool == p.Name }); j >= 0 && (z.observing || z.stale) {
			pools[i].LimitCPU = z.limits[j].CPU
		}
	}
	limits, decisions := limit.Size(s, z.Decider.Decide(s, previous, now), pools, z.limits, now)
	for i, p := range z.pools {
		if p.fault != nil {
			limits[i].Message = p.fault.Error()
		}
	}
	z.limits = limits
	return decisions
}

func (z *sizer) refresh(ctx context.Context, c cluster, mode Mode) error {
	pools, err := c.listPools(ctx)
	if err == nil {
		z.pools = pools
		if z.stale {
			z.limits = nil // What the pools used meanwhile is not known.
		}
	}
	z.stale, z.observing = err != nil, mode == Observe
	return err
}

func (c cluster) listPools(ctx context.Context) ([]cappedPool, error) {
	items, err := c.listItems(ctx, poolVersion.WithKind("NodePoolList"))
	if err != nil {
		return nil, fmt.Errorf("listing NodePools, without which overlays are only deleted: %w", err)
	}
	var pools []cappedPool
	for _, item := range items {
		if !optsIn(&item) {
			continue
		}
		var pool karpv1.NodePool
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &pool); err != nil {
			return nil, fmt.Errorf("reading NodePool %q: %w", item.GetName(), err)
		}
		pools = append(pools, readPool(&pool))
	}
	return pools, nil
}

// due returns the limits that differ from those of their NodePools, by index.
func (z *sizer) due() []int {
	var due []int
	for i, l := range z.limits {
		if l.Reason != limit.Invalid && !z.pools[i].hasLimit(l.CPU) {
			due = append(due, i)
		}
	}
	return due
}

// apply sends the limits that are due, until ctx ends.
func (z *sizer) apply(ctx context.Context, c cluster) []Resize {
	var resizes []Resize
	for _, i := range z.due() {
		if ctx.Err() != nil {
			break
		}
		r := Resize{NodePool: z.limits[i].NodePool, CPU: z.limits[i].CPU}
		if err := c.setLimit(ctx, z.pools[i].listed, r.CPU); err != nil {
			r.Err = fmt.Errorf("could not set the CPU limit of NodePool %q: %w", r.NodePool, err)
		}
		resizes = append(resizes, r)
	}
	return resizes
}

// setLimit changes a NodePool only if that is still exactly the one that was
// listed: its owner may just have lowered the maximum, or opted out.
func (c cluster) setLimit(ctx context.Context, listed *karpv1.NodePool, cpu int64) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	var object unstructured.Unstructured
	object.SetGroupVersionKind(poolVersion.WithKind("NodePool"))
	object.SetName(listed.Name)
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"resourceVersion":%q},"spec":{"limits":{"cpu":"%d"}}}`, listed.UID, listed.ResourceVersion, cpu)
	return c.writer.Patch(ctx, &object, client.RawPatch(types.MergePatchType, patch), fieldManager)
}
