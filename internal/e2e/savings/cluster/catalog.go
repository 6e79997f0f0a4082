package cluster

import "fmt"

// Region is where every simulated cluster runs.
const Region = "us-east-1"

// Type is an instance type. Its prices are dollars an hour, the same in every zone.
type Type struct {
	// Index is the type's place in [Types].
	Index              int
	Name, Family, Size string
	CPU                int
	OnDemand, Spot     float64
}

// Types is the catalogue. On-demand prices are those of us-east-1 in July 2026,
// from the price table of karpenter-provider-aws. Spot prices are assumed.
var Types = catalog()

func catalog() []*Type {
	usual := []int{2, 4, 8, 16, 32, 48, 64, 96}
	var types []*Type
	for _, f := range []struct {
		name                        string
		dollarsPerCPUHour, spotPart float64
		cpus                        []int
	}{
		{"c6a", 0.03825, 0.42, usual},
		{"c5", 0.0425, 0.38, []int{2, 4, 8, 16, 36, 48, 72, 96}},
		{"m5", 0.048, 0.35, usual},
		{"r5", 0.063, 0.30, usual},
	} {
		for _, cpu := range f.cpus {
			size, price := sizeOf(cpu), f.dollarsPerCPUHour*float64(cpu)
			types = append(types, &Type{len(types), f.name + "." + size, f.name, size, cpu, price, price * f.spotPart})
		}
	}
	return types
}

func sizeOf(cpu int) string {
	switch cpu {
	case 2:
		return "large"
	case 4:
		return "xlarge"
	default:
		return fmt.Sprintf("%dxlarge", cpu/4)
	}
}

// Select returns the types that keep accepts.
func Select(keep func(*Type) bool) []*Type {
	var types []*Type
	for _, t := range Types {
		if keep(t) {
			types = append(types, t)
		}
	}
	return types
}

// OverheadMilliCPU is what the kubelet and DaemonSets take of every node.
const OverheadMilliCPU = 250

// AllocatableMilliCPU is what is left of a node for pods.
func (t *Type) AllocatableMilliCPU() int { return 1000*t.CPU - OverheadMilliCPU }

// PodMilliCPU lists what a pod may request, largest first. CPU is all that pods compete for.
var PodMilliCPU = [...]int{4000, 2000, 1000, 500, 250}

// Pod is one pod. Its size is an index into [PodMilliCPU].
type Pod struct{ ID, Size int }

// podCounts counts pods by size.
type podCounts [len(PodMilliCPU)]int

func (p *podCounts) milliCPU() int {
	total := 0
	for size, n := range p {
		total += n * PodMilliCPU[size]
	}
	return total
}

// smallest returns the size of the smallest pod, or -1 if there is none.
func (p *podCounts) smallest() int {
	size := len(p) - 1
	for size >= 0 && p[size] == 0 {
		size--
	}
	return size
}
