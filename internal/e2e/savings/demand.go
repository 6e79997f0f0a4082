package savings

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/karve/karve/internal/e2e/savings/cluster"
)

// Demand is how a fleet's requests vary.
type Demand string

// The kinds of demand.
const (
	// Steady stays at the mean.
	Steady Demand = "steady"
	// Daily swings 40% either side of the mean, and peaks at 14:00.
	Daily Demand = "daily"
	// Bursty adds 30% to 100% at once, for 20 minutes to 2 hours, four times a day on average.
	Bursty Demand = "bursty"
)

const (
	hour     = 60
	day      = 24 * hour
	peakHour = 14
	// The fleet grows from nothing over the first half of a day that is not counted.
	warmUp = day
	// scaleEvery is how often pods come and go.
	scaleEvery = 5
	podLife    = day
)

// podOdds gives the relative frequency of each size in cluster.PodMilliCPU.
var podOdds = []int{0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 4, 4, 4, 4, 4, 4}

// workload keeps the requests of one cluster's pods at a target. Pods also end
// at random, and are replaced by others.
type workload struct {
	demand       Demand
	meanMilliCPU float64
	rand         *rand.Rand

	// pods is oldest first.
	pods             []cluster.Pod
	milliCPU, nextID int
	// burst is the part of the mean that is added until the minute burstEnds.
	burst     float64
	burstEnds int
}

func (w *workload) target(minute int) int {
	level := 1.0
	switch w.demand {
	case Daily:
		level += 0.4 * math.Cos(2*math.Pi*float64(minute-peakHour*hour)/day)
	case Bursty:
		if minute >= w.burstEnds && w.rand.Float64() < 4.0*scaleEvery/day {
			w.burst, w.burstEnds = 0.3+0.7*w.rand.Float64(), minute+20+w.rand.IntN(101)
		}
		if minute < w.burstEnds {
			level += w.burst
		}
	}
	return int(w.meanMilliCPU * level * min(1, float64(minute)/(warmUp/2)))
}

// step ends and adds pods. Scaling down ends the newest first, as a ReplicaSet does.
func (w *workload) step(minute int, c *cluster.Cluster) {
	end := func(i int) {
		c.Remove(w.pods[i])
		w.milliCPU -= cluster.PodMilliCPU[w.pods[i].Size]
		w.pods = slices.Delete(w.pods, i, i+1)
	}
	for range int(float64(len(w.pods))*scaleEvery/podLife + w.rand.Float64()) {
		end(w.rand.IntN(len(w.pods)))
	}
	target := w.target(minute)
	for last := len(w.pods) - 1; last >= 0 && w.milliCPU-cluster.PodMilliCPU[w.pods[last].Size] >= target; last-- {
		end(last)
	}
	for w.milliCPU < target {
		pod := cluster.Pod{ID: w.nextID, Size: podOdds[w.rand.IntN(len(podOdds))]}
		w.nextID++
		w.milliCPU += cluster.PodMilliCPU[pod.Size]
		w.pods = append(w.pods, pod)
		c.Add(pod)
	}
}
