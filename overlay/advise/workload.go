package advise

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// workload is some pods with one spec.
type workload struct {
	Object
	replicas int
	spec     *corev1.PodSpec
	// controller and likelyPartOf are zero if there is none.
	controller, likelyPartOf Object
	// hasSiblings says that its controller also has pods with other needs.
	hasSiblings bool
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

	workloads := group(listed)
	slices.SortStableFunc(workloads, func(a, b *workload) int {
		return cmp.Or(cmp.Compare(b.cores, a.cores), compareObjects(a.Object, b.Object))
	})
	return workloads, errors.Join(errs...)
}

// group leaves out what is part of a listed workload, and joins the other pods
// that have one controller and the same needs.
func group(listed map[Object]*workload) []*workload {
	var workloads []*workload
	byController := map[Object][]*workload{}
	for _, key := range slices.SortedFunc(maps.Keys(listed), compareObjects) {
		w := listed[key]
		if (w.replicas == 0 && (w.Kind == "Pod" || w.Kind == "Job")) || listed[identity(w.controller)] != nil || listed[identity(w.likelyPartOf)] != nil {
			continue
		}
		if w.Kind == "Pod" && w.controller.Name != "" {
			w.Object = w.controller
			siblings, needs := byController[w.Object], w.needs()
			if i := slices.IndexFunc(siblings, func(other *workload) bool { return other.needs() == needs }); i >= 0 {
				siblings[i].replicas, siblings[i].cores = siblings[i].replicas+1, round(siblings[i].cores+w.cores)
				continue
			}
			if byController[w.Object] = append(siblings, w); len(siblings) > 0 {
				siblings[0].hasSiblings, w.hasSiblings = true, true
			}
		}
		workloads = append(workloads, w)
	}
	return workloads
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
	w := &workload{Object: Object{Namespace: object.GetNamespace(), Name: object.GetName()}}
	w.controller, w.likelyPartOf = controllerOf(object)
	switch o := object.(type) {
	case *corev1.Pod:
		if w.controller.Kind == "DaemonSet" || w.controller.Kind == "Node" {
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

// A Deployment names each ReplicaSet after itself and a hash, and a CronJob
// each Job after itself and the minute at which it is due.
var (
	replicaSetName   = regexp.MustCompile(`^(.+)-([a-z0-9]+)$`)
	scheduledJobName = regexp.MustCompile(`^(.+)-\d{8,}$`)
)

// controllerOf returns what makes the object's pods, and what its name suggests makes that.
func controllerOf(object metav1.Object) (controller, likelyPartOf Object) {
	refs := object.GetOwnerReferences()
	// A pod that starts others, as Spark's driver does, is no template for them.
	if len(refs) == 0 || refs[0].Kind == "Pod" {
		return Object{}, Object{}
	}
	ref := cmp.Or(metav1.GetControllerOfNoCopy(object), &refs[0])
	named := func(kind, name string) Object {
		return Object{Kind: kind, Namespace: object.GetNamespace(), Name: name}
	}
	controller = named(ref.Kind, ref.Name)
	if parts := replicaSetName.FindStringSubmatch(ref.Name); parts != nil && ref.Kind == "ReplicaSet" {
		if likelyPartOf = named("Deployment", parts[1]); object.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey] == parts[2] {
			controller = likelyPartOf
		}
	}
	if parts := scheduledJobName.FindStringSubmatch(ref.Name); parts != nil && ref.Kind == "Job" {
		likelyPartOf = named("CronJob", parts[1])
	}
	return controller, likelyPartOf
}
