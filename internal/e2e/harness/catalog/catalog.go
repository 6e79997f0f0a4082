// Package catalog is a few dozen real EC2 instance types as plain data, with no
// Karpenter code. Sizes and on-demand prices are real, and credited in
// us-east-1.csv. Spot prices are synthetic.
package catalog

import (
	_ "embed"
	"encoding/csv"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Region is where the prices apply.
const Region = "us-east-1"

// The zones that offer every type.
const (
	ZoneA = Region + "a"
	ZoneB = Region + "b"
	ZoneC = Region + "c"
)

// Zones lists the zones in order.
func Zones() []string { return []string{ZoneA, ZoneB, ZoneC} }

// Type is an EC2 instance type.
type Type struct {
	Name, Family, Size string
	VCPUs, MemoryMiB   int
	// Arch is amd64 or arm64.
	Arch                   string
	GPUs, Accelerators     int
	OnDemandDollarsPerHour float64
}

// SpotDollarsPerHour is synthetic: 30% to 45% of on-demand, fixed by the type's name and the zone.
func (t Type) SpotDollarsPerHour(zone string) float64 {
	perMille := 300 + crc32.ChecksumIEEE([]byte(t.Name+" "+zone))%151
	return t.OnDemandDollarsPerHour * float64(perMille) / 1000
}

// Types lists the catalogue, by family and then size.
func Types() []Type { return slices.Clone(types()) }

// Lookup finds a type by name.
func Lookup(name string) (Type, bool) {
	for _, t := range types() {
		if t.Name == name {
			return t, true
		}
	}
	return Type{}, false
}

//go:embed us-east-1.csv
var table string

var types = sync.OnceValue(func() []Type {
	reader := csv.NewReader(strings.NewReader(table))
	reader.Comment = '#'
	var all []Type
	for _, row := range must(reader.ReadAll())[1:] {
		t := Type{
			Name: row[0], VCPUs: must(strconv.Atoi(row[1])), MemoryMiB: must(strconv.Atoi(row[2])), Arch: row[3],
			GPUs: must(strconv.Atoi(row[4])), OnDemandDollarsPerHour: must(strconv.ParseFloat(row[5], 64)),
		}
		t.Family, t.Size, _ = strings.Cut(t.Name, ".")
		if t.Name == "inf1.xlarge" { // The table's source counts only GPUs.
			t.Accelerators = 1
		}
		all = append(all, t)
	}
	return all
})

func must[T any](value T, err error) T {
	if err != nil {
		panic("reading us-east-1.csv: " + err.Error())
	}
	return value
}
