package advise

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"
)

// workload is some pods with one spec.
type workload struct {
	Object
	replicas int
	spec     *corev1.PodSpec
	// owners are the objects that it may be a part of, the outermost first.
	owners []Object
	// cores is what all the replicas request.
	cores    float64
	attempts []*attempt
}

// readWorkloads counts each pod once, and returns the most requested CPU first.
func readWorkloads(objects []metav1.Object) ([]*workload, error) {
	var errs []error
	listed := map[Object]*workload{}
	for i, object := range objects {
		w, err := workloadOf(object)
		if err == nil && w != nil {
			if w.Name == "" {
				w.Name = fmt.Sprintf("%s#%d", object.GetGenerateName(), i+1)
			}
			if err = w.prepare(); err != nil {
				err = fmt.Errorf("%s %q: %w", w.Kind, w.Name, err)
			}
			listed[identity(w.Object)] = w
		}
		errs = append(errs, err)
	}

	whole := map[Object]*workload{}
	for _, key := range slices.SortedFunc(maps.Keys(listed), compareObjects) {
		w := listed[key]
		switch {
		case w.replicas == 0 && (w.Kind == "Pod" || w.Kind == "Job"):
		case slices.ContainsFunc(w.owners, func(owner Object) bool { return listed[identity(owner)] != nil }):
		case w.Kind != "Pod" || len(w.owners) == 0:
			whole[key] = w
		default:
			// Only the Job is certain: its name merely looks like a CronJob's.
			w.Object = w.owners[0]
			if w.Kind == "CronJob" {
				w.Object = w.owners[len(w.owners)-1]
			}
			if siblings := whole[identity(w.Object)]; siblings != nil {
				siblings.replicas, siblings.cores = siblings.replicas+1, round(siblings.cores+w.cores)
			} else {
				whole[identity(w.Object)] = w
			}
		}
	}
	return slices.SortedFunc(maps.Values(whole), func(a, b *workload) int {
		return cmp.Or(cmp.Compare(b.cores, a.cores), compareObjects(a.Object, b.Object))
	}), errors.Join(errs...)
}

func identity(o Object) Object {
	o.Namespace = cmp.Or(o.Namespace, metav1.NamespaceDefault)
	return o
}

// workloadOf returns nil for an object whose pods never call for a node of their own.
func workloadOf(object metav1.Object) (*workload, error) {
	if v := reflect.ValueOf(object); !v.IsValid() || (v.Kind() == reflect.Pointer && v.IsNil()) {
		return nil, nil
	}
	w := &workload{Object: Object{Namespace: object.GetNamespace(), Name: object.GetName()}, owners: ownersOf(object)}
	switch o := object.(type) {
	case *corev1.Pod:
		if slices.ContainsFunc(w.owners, func(owner Object) bool { return owner.Kind == "DaemonSet" || owner.Kind == "Node" }) {
			return nil, nil
		}
		w.Kind, w.spec = "Pod", &o.Spec
		if o.Status.Phase != corev1.PodSucceeded && o.Status.Phase != corev1.PodFailed && o.DeletionTimestamp == nil {
			w.replicas = 1
		}
	case *appsv1.Deployment:
		w.Kind, w.spec, w.replicas = "Deployment", &o.Spec.Template.Spec, int(ptr.Deref(o.Spec.Replicas, 1))
	case *appsv1.StatefulSet:
		w.Kind, w.spec, w.replicas = "StatefulSet", &o.Spec.Template.Spec, int(ptr.Deref(o.Spec.Replicas, 1))
	case *batchv1.Job:
		w.Kind, w.spec = "Job", &o.Spec.Template.Spec
		if !slices.ContainsFunc(o.Status.Conditions, endsJob) {
			w.replicas = parallelism(&o.Spec)
		}
	case *batchv1.CronJob:
		w.Kind, w.spec = "CronJob", &o.Spec.JobTemplate.Spec.Template.Spec
		if !ptr.Deref(o.Spec.Suspend, false) {
			w.replicas = parallelism(&o.Spec.JobTemplate.Spec)
		}
	case *appsv1.DaemonSet, *appsv1.ReplicaSet:
		return nil, nil
	default:
		return nil, fmt.Errorf("workload %q is a %T, not a Pod, Deployment, StatefulSet, Job or CronJob", object.GetName(), object)
	}
	return w, nil
}

func endsJob(c batchv1.JobCondition) bool {
	return (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue
}

func parallelism(job *batchv1.JobSpec) int {
	if ptr.Deref(job.Suspend, false) {
		return 0
	}
	pods := ptr.Deref(job.Parallelism, 1)
	return int(min(pods, ptr.Deref(job.Completions, pods)))
}

// A CronJob names each Job after itself and the minute at which it is due.
var scheduledJob = regexp.MustCompile(`^(.+)-\d{8,}$`)

// ownersOf returns an object's controller, after that one's own where its name tells.
func ownersOf(object metav1.Object) []Object {
	refs := object.GetOwnerReferences()
	if len(refs) == 0 {
		return nil
	}
	ref := cmp.Or(metav1.GetControllerOfNoCopy(object), &refs[0])
	owner := Object{Kind: ref.Kind, Namespace: object.GetNamespace(), Name: ref.Name}
	hash := object.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey]
	if name, ok := strings.CutSuffix(ref.Name, "-"+hash); ok && ref.Kind == "ReplicaSet" {
		return []Object{{Kind: "Deployment", Namespace: owner.Namespace, Name: name}, owner}
	}
	if parts := scheduledJob.FindStringSubmatch(ref.Name); parts != nil && ref.Kind == "Job" {
		return []Object{{Kind: "CronJob", Namespace: owner.Namespace, Name: parts[1]}, owner}
	}
	return []Object{owner}
}

// prepare lists the scheduler's attempts. It takes the first required term and
// the heaviest preference as binding. Failing that it drops terms down to the
// last, then preferences, and at last tolerates PreferNoSchedule.
func (w *workload) prepare() error {
	requests := requestsOf(w.spec)
	if w.replicas < 0 || slices.Min(requests[:]) < 0 {
		return errors.New("its replicas and requests must not be negative")
	}
	w.cores = round(requests[cpu] * float64(w.replicas))

	affinity := ptr.Deref(ptr.Deref(w.spec.Affinity, corev1.Affinity{}).NodeAffinity, corev1.NodeAffinity{})
	terms := ptr.Deref(affinity.RequiredDuringSchedulingIgnoredDuringExecution, corev1.NodeSelector{}).NodeSelectorTerms
	if len(terms) == 0 {
		terms = []corev1.NodeSelectorTerm{{}}
	}
	preferences := slices.Clone(affinity.PreferredDuringSchedulingIgnoredDuringExecution)
	slices.SortStableFunc(preferences, func(a, b corev1.PreferredSchedulingTerm) int { return cmp.Compare(b.Weight, a.Weight) })
	preferences = append(preferences, corev1.PreferredSchedulingTerm{})

	var selector []corev1.NodeSelectorRequirement
	for key, value := range w.spec.NodeSelector {
		selector = append(selector, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}})
	}
	for n := range len(terms) + len(preferences) - 1 {
		term := min(n, len(terms)-1)
		required := "required node affinity"
		if len(terms) > 1 {
			required += fmt.Sprintf(" (term %d of %d; Karpenter uses the first that it can)", term+1, len(terms))
		}
		a := &attempt{requirements: scheduling.Requirements{}, origins: map[string]string{}, tolerations: w.spec.Tolerations, requests: requests}
		if err := errors.Join(a.constrain("nodeSelector", selector), a.constrain(required, terms[term].MatchExpressions),
			a.constrain("preferred node affinity (which Karpenter meets if it can)", preferences[n-term].Preference.MatchExpressions)); err != nil {
			return err
		}
		w.attempts = append(w.attempts, a)
	}
	last := *w.attempts[len(w.attempts)-1]
	last.tolerations = append(slices.Clip(last.tolerations), corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectPreferNoSchedule})
	w.attempts = append(w.attempts, &last)
	return nil
}

func (a *attempt) constrain(origin string, expressions []corev1.NodeSelectorRequirement) error {
	part := scheduling.Requirements{}
	for _, e := range expressions {
		if err := require(part, e.Key, e.Operator, nil, e.Values...); err != nil {
			return fmt.Errorf("%s: %w", origin, err)
		}
	}
	for key, r := range part {
		a.origins[key] = strings.TrimPrefix(a.origins[key]+" with its "+origin, " with its ")
		a.requirements.Add(r)
	}
	return nil
}

// requestsOf lets a limit stand for a missing request, as the API server does
// when it creates the pod.
func requestsOf(spec *corev1.PodSpec) amounts {
	spec = spec.DeepCopy()
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			r := &containers[i].Resources
			requests := corev1.ResourceList{}
			maps.Copy(requests, r.Limits)
			maps.Copy(requests, r.Requests)
			r.Requests = requests
		}
	}
	requests := resources.RequestsForSpec(spec)
	for name, limit := range ptr.Deref(spec.Resources, corev1.ResourceRequirements{}).Limits {
		if _, set := requests[name]; !set {
			requests[name] = limit
		}
	}
	return amountsOf(requests)
}
