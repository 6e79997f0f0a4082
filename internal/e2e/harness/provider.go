package harness

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/awslabs/operatorpkg/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karve/karve/internal/e2e/harness/catalog"
)

// Reservation is a capacity reservation: Karpenter's capacity type "reserved", not a Reserved Instance.
type Reservation struct {
	InstanceType, Zone string
	Count              int
}

// Provider lists instance types as the AWS provider does: with its labels, in
// fresh structs on each call, around requirements and offerings that are cached.
// It launches nothing.
type Provider struct {
	cloudprovider.CloudProvider
	byOS map[corev1.OSName][]*cloudprovider.InstanceType
}

// NewProvider offers each type on demand and as spot in every zone of the catalogue.
func NewProvider(types []catalog.Type, reservations ...Reservation) *Provider {
	p := &Provider{byOS: map[corev1.OSName][]*cloudprovider.InstanceType{}}
	for _, t := range types {
		p.byOS[corev1.Linux] = append(p.byOS[corev1.Linux], instanceType(t, corev1.Linux, reservations))
		if t.Arch == karpv1.ArchitectureAmd64 {
			p.byOS[corev1.Windows] = append(p.byOS[corev1.Windows], instanceType(t, corev1.Windows, reservations))
		}
	}
	return p
}

// Edit changes every type in place, such as its prices or overhead, and returns p.
func (p *Provider) Edit(edit func(*cloudprovider.InstanceType)) *Provider {
	for _, its := range p.byOS {
		for _, it := range its {
			edit(it)
		}
	}
	return p
}

// GetInstanceTypes lists Windows types for a pool made with [Windows], and Linux types otherwise.
func (p *Provider) GetInstanceTypes(_ context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	cached := p.byOS[corev1.Linux]
	if ref := pool.Spec.Template.Spec.NodeClassRef; ref != nil && ref.Name == windowsNodeClass {
		cached = p.byOS[corev1.Windows]
	}
	fresh := make([]*cloudprovider.InstanceType, len(cached))
	for i, it := range cached {
		fresh[i] = &cloudprovider.InstanceType{
			Name: it.Name, Requirements: it.Requirements, Offerings: slices.Clone(it.Offerings), Capacity: it.Capacity, Overhead: it.Overhead,
		}
	}
	return fresh, nil
}

// GetSupportedNodeClasses returns EC2NodeClass.
func (*Provider) GetSupportedNodeClasses() []status.Object {
	return []status.Object{&awsv1.EC2NodeClass{}}
}

// Name is "aws".
func (*Provider) Name() string { return "aws" }

var categoryAndGeneration = regexp.MustCompile(`^([a-z]+)([0-9]+)`)

func instanceType(t catalog.Type, os corev1.OSName, reservations []Reservation) *cloudprovider.InstanceType {
	family := categoryAndGeneration.FindStringSubmatch(t.Family)
	it := &cloudprovider.InstanceType{
		Name: t.Name,
		Requirements: scheduling.NewRequirements(
			in(corev1.LabelInstanceTypeStable, t.Name),
			in(corev1.LabelArchStable, t.Arch),
			in(corev1.LabelOSStable, string(os)),
			in(corev1.LabelTopologyRegion, catalog.Region),
			in(awsv1.LabelInstanceCategory, family[1]),
			in(awsv1.LabelInstanceGeneration, family[2]),
			in(awsv1.LabelInstanceFamily, t.Family),
			in(awsv1.LabelInstanceSize, t.Size),
			in(awsv1.LabelInstanceCPU, strconv.Itoa(t.VCPUs)),
			in(awsv1.LabelInstanceMemory, strconv.Itoa(t.MemoryMiB)),
			in(awsv1.LabelInstanceTenancy, "default", "dedicated"),
			count(awsv1.LabelInstanceGPUCount, t.GPUs),
			count(awsv1.LabelInstanceAcceleratorCount, t.Accelerators),
		),
		Capacity: corev1.ResourceList{
			corev1.ResourceCPU:      resource.MustParse(strconv.Itoa(t.VCPUs)),
			corev1.ResourceMemory:   resource.MustParse(fmt.Sprintf("%dMi", t.MemoryMiB)),
			corev1.ResourcePods:     resource.MustParse("110"),
			awsv1.ResourceNVIDIAGPU: resource.MustParse(strconv.Itoa(t.GPUs)),
			awsv1.ResourceAWSNeuron: resource.MustParse(strconv.Itoa(t.Accelerators)),
		},
		Overhead: &cloudprovider.InstanceTypeOverhead{KubeReserved: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("512Mi"),
		}},
	}
	for _, zone := range catalog.Zones() {
		it.Offerings = append(it.Offerings,
			offering(karpv1.CapacityTypeOnDemand, zone, t.OnDemandDollarsPerHour),
			offering(karpv1.CapacityTypeSpot, zone, t.SpotDollarsPerHour(zone)))
	}
	for i, r := range reservations {
		if r.InstanceType == t.Name {
			it.Offerings = append(it.Offerings, reserved(t, r, fmt.Sprintf("cr-%d", i)))
		}
	}
	// A type claims every value that one of its offerings has.
	for key := range it.Offerings[0].Requirements {
		it.Requirements.Add(in(key))
		for _, o := range it.Offerings {
			it.Requirements[key].Insert(o.Requirements[key].Values()...)
		}
	}
	return it
}

func offering(capacityType, zone string, price float64) *cloudprovider.Offering {
	return &cloudprovider.Offering{Price: price, Available: true, Requirements: scheduling.NewRequirements(
		in(karpv1.CapacityTypeLabelKey, capacityType),
		in(corev1.LabelTopologyZone, zone),
		in(awsv1.LabelTopologyZoneID, fmt.Sprintf("use1-az%d", slices.Index(catalog.Zones(), zone)+1)),
		in(awsv1.LabelCapacityReservationID),
		in(awsv1.LabelCapacityReservationType),
		in(awsv1.LabelCapacityReservationInterruptible),
	)}
}

// reserved is priced as the AWS provider does it, at a ten-millionth of on-demand.
func reserved(t catalog.Type, r Reservation, id string) *cloudprovider.Offering {
	o := offering(karpv1.CapacityTypeReserved, r.Zone, t.OnDemandDollarsPerHour/1e7)
	o.ReservationCapacity = r.Count
	o.Requirements[awsv1.LabelCapacityReservationID].Insert(id)
	o.Requirements[awsv1.LabelCapacityReservationType].Insert(string(awsv1.CapacityReservationTypeDefault))
	o.Requirements[awsv1.LabelCapacityReservationInterruptible].Insert("false")
	return o
}

// in with no values says that the label does not exist.
func in(key string, values ...string) *scheduling.Requirement {
	return scheduling.NewRequirement(key, corev1.NodeSelectorOpIn, values...)
}

func count(key string, n int) *scheduling.Requirement {
	if n == 0 {
		return in(key)
	}
	return in(key, strconv.Itoa(n))
}
