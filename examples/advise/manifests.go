package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	"github.com/karve/karve/overlay/advise"
)

// kind is a kind of object that is read.
type kind struct {
	name, group string
	empty       func() metav1.Object
	// required is the path of a field that a whole object has.
	required string
}

const podTemplate = "spec.template.spec.containers"

var kinds = []kind{
	{"NodePool", "karpenter.sh", func() metav1.Object { return &v1.NodePool{} }, "spec.template.spec"},
	{"NodeOverlay", "karpenter.sh", func() metav1.Object { return &v1alpha1.NodeOverlay{} }, "spec.requirements"},
	{"Pod", "", func() metav1.Object { return &corev1.Pod{} }, "spec.containers"},
	{"Deployment", "apps", func() metav1.Object { return &appsv1.Deployment{} }, podTemplate},
	{"StatefulSet", "apps", func() metav1.Object { return &appsv1.StatefulSet{} }, podTemplate},
	{"Job", "batch", func() metav1.Object { return &batchv1.Job{} }, podTemplate},
	{"CronJob", "batch", func() metav1.Object { return &batchv1.CronJob{} }, "spec.jobTemplate." + podTemplate},
}

// manifests is what the files hold.
type manifests struct {
	objects []metav1.Object
	// index finds an object by identity, so that a later copy replaces it, as with kubectl apply.
	index    map[advise.Object]int
	skipped  map[string]int
	warnings []string
}

func readManifests(paths []string, stdin io.Reader) (*manifests, error) {
	m := &manifests{index: map[advise.Object]int{}, skipped: map[string]int{}}
	var errs []error
	var empty []string
	for _, path := range paths {
		name, text, err := readFile(path, stdin)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		documents := splitDocuments(text)
		if len(documents) == 0 {
			empty, m.warnings = append(empty, name), append(m.warnings, name+" is empty")
		}
		for i, d := range documents {
			place := fmt.Sprintf("%s: document %d (line %d)", name, i+1, d.line)
			if fields, _ := d.value.(map[string]any); d.err == nil || isSkipped(fields) {
				errs = append(errs, m.add(place, d.value, metav1.TypeMeta{}))
			} else {
				errs = append(errs, fmt.Errorf("%s: %w", place, d.err))
			}
		}
	}
	// A kubectl or helm that fails leaves an empty pipe, which must not pass a check in CI.
	if len(empty) > 0 && (len(empty) == len(paths) || slices.Contains(empty, standardInput)) {
		errs = append(errs, fmt.Errorf("%s: there is no manifest in it", strings.Join(empty, ", ")))
	}
	return m, errors.Join(errs...)
}

const standardInput = "standard input"

func readFile(path string, stdin io.Reader) (name, text string, err error) {
	name, r := standardInput, stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return path, "", err
		}
		defer file.Close()
		name, r = path, file
	}
	if text, err = readText(r); err != nil {
		return name, "", fmt.Errorf("%s: %w", name, err)
	}
	return name, text, nil
}

func typeMeta(fields map[string]any) metav1.TypeMeta {
	apiVersion, _ := fields["apiVersion"].(string)
	name, _ := fields["kind"].(string)
	return metav1.TypeMeta{APIVersion: apiVersion, Kind: name}
}

var kindName = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9]*$`)

// kindOf returns nil for a kind that is skipped, such as another project's Job.
func kindOf(meta metav1.TypeMeta) (*kind, error) {
	version, err := schema.ParseGroupVersion(meta.APIVersion)
	// A slip such as "Deploymnet" must not pass for another kind.
	i := slices.IndexFunc(kinds, func(k kind) bool { return resembles(strings.ToLower(k.name), strings.ToLower(meta.Kind)) })
	switch {
	case meta.Kind == "":
		return nil, errors.New("there is no kind, so this is not a Kubernetes object")
	case !kindName.MatchString(meta.Kind):
		return nil, fmt.Errorf("kind %q is not the name of a kind, which has only ASCII letters, digits and hyphens", meta.Kind)
	case i < 0:
		return nil, nil
	case meta.APIVersion == "" || err != nil:
		return nil, fmt.Errorf("the %s has no valid apiVersion", meta.Kind)
	case version.Group == kinds[i].group && meta.Kind == kinds[i].name:
		return &kinds[i], nil
	case strings.Contains(version.Group, ".") && !strings.Contains(strings.ToLower(version.Group), "karpenter"):
		return nil, nil
	default:
		return nil, fmt.Errorf("kind %q of apiVersion %q does not exist; %s is in API group %q", meta.Kind, meta.APIVersion, kinds[i].name, kinds[i].group)
	}
}

// resembles reports whether the two differ in one spot at most: a letter for each four of name.
func resembles(name, typed string) bool {
	slack := len(name) / 4
	for name != "" && typed != "" && name[0] == typed[0] {
		name, typed = name[1:], typed[1:]
	}
	for name != "" && typed != "" && name[len(name)-1] == typed[len(typed)-1] {
		name, typed = name[:len(name)-1], typed[:len(typed)-1]
	}
	return max(len(name), len(typed)) <= slack
}

func isSkipped(fields map[string]any) bool {
	meta := typeMeta(fields)
	k, err := kindOf(meta)
	return k == nil && err == nil && !strings.HasSuffix(meta.Kind, "List")
}

// add takes in an object or a list. The items of a typed list, such as a
// PodList, leave out their type, which is then the implied one.
func (m *manifests) add(place string, value any, implied metav1.TypeMeta) error {
	items, isList := value.([]any)
	fields, isObject := value.(map[string]any)
	meta := typeMeta(fields)
	meta = metav1.TypeMeta{APIVersion: cmp.Or(meta.APIVersion, implied.APIVersion), Kind: cmp.Or(meta.Kind, implied.Kind)}
	if of, named := strings.CutSuffix(meta.Kind, "List"); named && isObject {
		// An AllowList with no items is just another kind.
		listed, present := fields["items"]
		if items, isList = listed.([]any); !isList && (listed != nil || (of == "" && !present)) {
			return fmt.Errorf("%s: the %s has no list of items", place, meta.Kind)
		}
		if isList = present; of != "" {
			implied = metav1.TypeMeta{APIVersion: meta.APIVersion, Kind: of}
		}
	}
	if isList {
		var errs []error
		for i, item := range items {
			errs = append(errs, m.add(fmt.Sprintf("%s, item %d", place, i+1), item, implied))
		}
		return errors.Join(errs...)
	}
	if !isObject {
		return fmt.Errorf("%s: this is not a Kubernetes object, which has an apiVersion and a kind", place)
	}
	k, err := kindOf(meta)
	if err == nil && k == nil {
		m.skipped[meta.Kind]++
	} else if err == nil {
		err = m.addObject(place, k, fields)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", place, err)
	}
	return nil
}

func (m *manifests) addObject(place string, k *kind, fields map[string]any) error {
	data, err := json.Marshal(fields)
	if err != nil {
		return fmt.Errorf("the %s has a key that is not a string, or a number that is not finite; quote it", k.name)
	}
	object := k.empty()
	unknown, err := kjson.UnmarshalStrict(data, object, kjson.DisallowUnknownFields)
	name, _, _ := unstructured.NestedString(fields, "metadata", "name")
	switch {
	case err != nil:
		return fmt.Errorf("%s %q: %w", k.name, name, err)
	case name == "" && object.GetGenerateName() == "":
		return fmt.Errorf("the %s has no metadata.name", k.name)
	case !has(fields, k.required):
		return fmt.Errorf("%s %q has no %s", k.name, name, k.required)
	}
	// It may be a slip that changes the answer, or a field of a newer Kubernetes.
	for _, field := range unknown {
		if !strings.Contains(field.Error(), `"status.`) {
			m.warnings = append(m.warnings, fmt.Sprintf("%s: %s %q: %v is ignored", place, k.name, name, field))
		}
	}
	// The API server's default. Left unset, it would mean Never.
	if pool, ok := object.(*v1.NodePool); ok && !has(fields, "spec.disruption.consolidateAfter") {
		pool.Spec.Disruption.ConsolidateAfter = v1.MustParseNillableDuration("0s")
	}
	// Checked alone, so that a fault is reported with its place.
	if _, err := advise.Check((&manifests{objects: []metav1.Object{object}}).input()); err != nil {
		return cmp.Or(errors.Unwrap(err), err)
	}

	id := advise.Object{Kind: k.name, Name: name}
	if k.group != "karpenter.sh" {
		id.Namespace = cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)
	}
	if i, repeated := m.index[id]; repeated && name != "" {
		m.objects[i] = object
		m.warnings = append(m.warnings, fmt.Sprintf("%s: %s %q replaces an earlier one of that name", place, k.name, name))
		return nil
	}
	m.index[id], m.objects = len(m.objects), append(m.objects, object)
	return nil
}

func has(fields map[string]any, path string) bool {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, strings.Split(path, ".")...)
	return value != nil
}

func (m *manifests) input() (in advise.Input) {
	for _, object := range m.objects {
		switch o := object.(type) {
		case *v1.NodePool:
			in.NodePools = append(in.NodePools, o)
		case *v1alpha1.NodeOverlay:
			in.Overlays = append(in.Overlays, o)
		default:
			in.Workloads = append(in.Workloads, o)
		}
	}
	return in
}
