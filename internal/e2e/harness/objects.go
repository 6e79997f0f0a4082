package harness

import (
	"strings"

	awsapis "github.com/aws/karpenter-provider-aws/pkg/apis"
	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/apis/v1alpha1"
)

// Karpenter's capacity types.
const (
	OnDemand = karpv1.CapacityTypeOnDemand
	Spot     = karpv1.CapacityTypeSpot
	Reserved = karpv1.CapacityTypeReserved
)

const windowsNodeClass = "windows"

// PoolOption edits a NodePool.
type PoolOption = func(*karpv1.NodePool)

// NodePool allows spot and on-demand in the categories c, m and r, consolidates
// at once and has no limit on disruption, unless options say otherwise.
func NodePool(name string, opts ...PoolOption) *karpv1.NodePool {
	pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}}
	pool.Spec.Template.Spec.NodeClassRef = &karpv1.NodeClassReference{Group: awsapis.Group, Kind: "EC2NodeClass", Name: "default"}
	pool.Spec.Disruption = karpv1.Disruption{
		ConsolidationPolicy: karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized,
		ConsolidateAfter:    karpv1.MustParseNillableDuration("0s"),
		Budgets:             []karpv1.Budget{{Nodes: "100%"}},
	}
	CapacityTypes(Spot, OnDemand)(pool)
	Require(awsv1.LabelInstanceCategory, "c", "m", "r")(pool)
	for _, opt := range opts {
		opt(pool)
	}
	return pool
}

// Require replaces the pool's requirement on a label: In the values, or Exists if there are none.
func Require(key string, values ...string) PoolOption {
	return func(pool *karpv1.NodePool) {
		r := requirement(pool, key)
		r.Operator, r.Values = corev1.NodeSelectorOpExists, values
		if len(values) > 0 {
			r.Operator = corev1.NodeSelectorOpIn
		}
	}
}

// CapacityTypes sets the capacity types that the pool allows.
func CapacityTypes(values ...string) PoolOption {
	return Require(karpv1.CapacityTypeLabelKey, values...)
}

// MinValues asks for at least n values of a label in every launch.
func MinValues(key string, n int) PoolOption {
	return func(pool *karpv1.NodePool) { requirement(pool, key).MinValues = &n }
}

// Weight sets the pool's weight.
func Weight(weight int32) PoolOption {
	return func(pool *karpv1.NodePool) { pool.Spec.Weight = &weight }
}

// CPULimit caps the pool's vCPUs.
func CPULimit(vCPUs int) PoolOption {
	return func(pool *karpv1.NodePool) {
		pool.Spec.Limits = karpv1.Limits{corev1.ResourceCPU: *resource.NewQuantity(int64(vCPUs), resource.DecimalSI)}
	}
}

// Labels sets the labels of the pool's template.
func Labels(labels map[string]string) PoolOption {
	return func(pool *karpv1.NodePool) { pool.Spec.Template.Labels = labels }
}

// Taint adds a NoSchedule taint.
func Taint(key string) PoolOption {
	return func(pool *karpv1.NodePool) {
		pool.Spec.Template.Spec.Taints = append(pool.Spec.Template.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
}

// Windows gives the pool a Windows node class. Prices stay those of Linux, as in the AWS provider.
func Windows(pool *karpv1.NodePool) {
	pool.Spec.Template.Spec.NodeClassRef.Name = windowsNodeClass
	Require(corev1.LabelOSStable, string(corev1.Windows))(pool)
}

func requirement(pool *karpv1.NodePool, key string) *karpv1.NodeSelectorRequirementWithMinValues {
	spec := &pool.Spec.Template.Spec
	for i := range spec.Requirements {
		if spec.Requirements[i].Key == key {
			return &spec.Requirements[i]
		}
	}
	spec.Requirements = append(spec.Requirements, karpv1.NodeSelectorRequirementWithMinValues{Key: key, Operator: corev1.NodeSelectorOpExists})
	return &spec.Requirements[len(spec.Requirements)-1]
}

// PodOption edits a pod.
type PodOption = func(*corev1.Pod)

// Pod requests CPU and memory, such as "1" and "1Gi". A cluster copies it and
// names the copy if it has no name, so one pod can be given many times.
func Pod(cpu, memory string, opts ...PodOption) *corev1.Pod {
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{
		Name: "app",
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory),
		}},
	}}}}
	for _, opt := range opts {
		opt(pod)
	}
	return pod
}

// Select adds to the pod's node selector.
func Select(key, value string) PodOption {
	return func(pod *corev1.Pod) {
		if pod.Spec.NodeSelector == nil {
			pod.Spec.NodeSelector = map[string]string{}
		}
		pod.Spec.NodeSelector[key] = value
	}
}

// Tolerate lets the pod on nodes with that taint.
func Tolerate(key string) PodOption {
	return func(pod *corev1.Pod) {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
}

// Alone keeps the pod from sharing a node with another such pod, by a host port.
func Alone(pod *corev1.Pod) {
	pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 8080, ContainerPort: 8080, Protocol: corev1.ProtocolTCP}}
}

// Overlay is one that Karve did not build. A price with a sign is an adjustment.
func Overlay(name string, weight int32, price string, requirements ...v1alpha1.NodeSelectorRequirement) *v1alpha1.NodeOverlay {
	o := &v1alpha1.NodeOverlay{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.NodeOverlaySpec{Weight: &weight, Requirements: requirements},
	}
	if strings.ContainsAny(price, "+-") {
		o.Spec.PriceAdjustment = &price
	} else {
		o.Spec.Price = &price
	}
	return o
}

// In is a requirement for [Overlay].
func In(key string, values ...string) v1alpha1.NodeSelectorRequirement {
	return v1alpha1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
}
