package reconcile

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karve/karve/capacity"
	"github.com/karve/karve/internal/label"
	"github.com/karve/karve/limit"
)

const limitPrefix = "karve.io/limit-"

// The annotations by which a NodePool opts in to [Options.SizeNodePools]. Each
// gives the field of [limit.Pool] that it is named for. The family is read from
// the NodePool's requirements.
const (
	LimitKindAnnotation              = "karve.io/limit-kind"
	LimitMaxCPUAnnotation            = "karve.io/limit-max-cpu"
	LimitDollarsPerCPUHourAnnotation = "karve.io/limit-dollars-per-cpu-hour"
	LimitShareAnnotation             = "karve.io/limit-share"
)

// cappedPool is a NodePool that has opted in.
type cappedPool struct {
	limit.Pool
	listed *karpv1.NodePool
	// fault is what is wrong with the NodePool, short of what Pool.Validate finds.
	fault error
}

func optsIn(pool metav1.Object) bool {
	isOurs := func(key string) bool { return strings.HasPrefix(key, limitPrefix) }
	return pool.GetDeletionTimestamp() == nil && slices.ContainsFunc(slices.Collect(maps.Keys(pool.GetAnnotations())), isOurs)
}

func readPool(pool *karpv1.NodePool) cappedPool {
	p := cappedPool{Pool: limit.Pool{Name: pool.Name}, listed: pool}
	faults := append(p.readAnnotations(), p.readTemplate()...)

	used, nodes := pool.Status.Resources[corev1.ResourceCPU], pool.Status.Resources["nodes"]
	p.UsedCPU, p.Nodes = used.Value(), nodes.Value()
	if len(faults) > 0 {
		// Size must still know of the pool, or its commitment would get the usual overlay.
		p.fault, p.MaxCPU = errors.New(strings.Join(faults, "; ")), -1
	}
	if cpu, limited := pool.Spec.Limits[corev1.ResourceCPU]; limited {
		p.LimitCPU = cpu.Value()
	} else if p.MaxCPU >= 0 {
		p.LimitCPU = math.MaxInt64
	}
	return p
}

func (p *cappedPool) readAnnotations() (faults []string) {
	annotations := p.listed.Annotations
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		var err error
		value, want := annotations[key], ""
		switch key {
		case LimitKindAnnotation:
			p.Kind = capacity.Kind(value)
		case LimitMaxCPUAnnotation:
			if p.MaxCPU, err = strconv.ParseInt(value, 10, 64); err != nil {
				want = "a whole number of vCPUs"
			}
		case LimitDollarsPerCPUHourAnnotation:
			if p.DollarsPerCPUHour, err = strconv.ParseFloat(value, 64); err != nil {
				want = "a number, such as 0.035"
			}
		case LimitShareAnnotation:
			// To a Pool, zero is the whole.
			if p.Share, err = strconv.ParseFloat(value, 64); err != nil || p.Share == 0 {
				want = "a number above 0 and up to 1"
			}
		default:
			if strings.HasPrefix(key, limitPrefix) {
				faults = append(faults, fmt.Sprintf("annotation %s is not known; after %s comes kind, max-cpu, dollars-per-cpu-hour or share", key, limitPrefix))
			}
		}
		if want != "" {
			faults = append(faults, fmt.Sprintf("annotation %s is %q, not %s", key, value, want))
		}
	}
	required := []string{LimitKindAnnotation, LimitMaxCPUAnnotation}
	if p.Kind == capacity.ComputeSavingsPlan || p.Kind == capacity.EC2InstanceSavingsPlan {
		required = append(required, LimitDollarsPerCPUHourAnnotation)
	}
	for _, key := range required {
		if _, given := annotations[key]; !given {
			faults = append(faults, fmt.Sprintf("annotation %s is missing", key))
		}
	}
	return faults
}

// readTemplate checks that the commitment covers whatever the pool can launch.
func (p *cappedPool) readTemplate() (faults []string) {
	if p.listed.Spec.Replicas != nil {
		faults = append(faults, "a NodePool with spec.replicas takes no CPU limit")
	}
	if !slices.Equal(p.allowed(karpv1.CapacityTypeLabelKey), []string{karpv1.CapacityTypeOnDemand}) {
		faults = append(faults, fmt.Sprintf("it must require %s In [%s]", karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand))
	}
	if p.Kind != capacity.EC2InstanceSavingsPlan && p.Kind != capacity.ReservedInstances {
		return faults
	}
	if p.Kind == capacity.ReservedInstances {
		// Nodes that never use the RIs would leave them idle, and the limit would grow at each reading.
		for _, covered := range [][2]string{{corev1.LabelOSStable, string(corev1.Linux)}, {label.Tenancy, string(capacity.DefaultTenancy)}} {
			if key, value := covered[0], covered[1]; p.rulesOut(key, value) {
				faults = append(faults, fmt.Sprintf("size-flexible RIs cover only %s %s, which it rules out", key, value))
			}
		}
	}
	families := p.allowed(label.Family)
	if len(families) != 1 {
		families = nil
		for _, instanceType := range p.allowed(corev1.LabelInstanceTypeStable) {
			families = append(families, capacity.FamilyOf(instanceType))
		}
	}
	if families = slices.Compact(families); len(families) != 1 {
		return append(faults, fmt.Sprintf("for the kind %s it must require %s In one family", p.Kind, label.Family))
	}
	p.Family = families[0]
	return faults
}

// allowed returns, in order, the values that every In requirement on a label lists. It is empty if there is none.
func (p *cappedPool) allowed(key string) []string {
	var values []string
	first := true
	for _, r := range p.listed.Spec.Template.Spec.Requirements {
		if r.Key != key || r.Operator != corev1.NodeSelectorOpIn {
			continue
		}
		if first {
			values, first = slices.Compact(slices.Sorted(slices.Values(r.Values))), false
		}
		values = slices.DeleteFunc(values, func(value string) bool { return !slices.Contains(r.Values, value) })
	}
	return values
}

// rulesOut reports whether the pool's nodes never have the label's value.
func (p *cappedPool) rulesOut(key, value string) bool {
	template := p.listed.Spec.Template
	if label, set := template.Labels[key]; set && label != value {
		return true
	}
	return slices.ContainsFunc(template.Spec.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues) bool {
		listed := slices.Contains(r.Values, value)
		return r.Key == key && ((r.Operator == corev1.NodeSelectorOpIn && !listed) || (r.Operator == corev1.NodeSelectorOpNotIn && listed))
	})
}

// hasLimit reports whether the NodePool's limit is already cpu, however it is spelled.
func (p *cappedPool) hasLimit(cpu int64) bool {
	listed, limited := p.listed.Spec.Limits[corev1.ResourceCPU]
	return limited && listed.Cmp(*resource.NewQuantity(cpu, resource.DecimalSI)) == 0
}
