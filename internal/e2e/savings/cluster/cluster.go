// Package cluster is a fast model of a Kubernetes cluster that Karpenter runs on AWS.
//
// It links no Karpenter code. Its tests hold the rules for launching and
// consolidating against the real ones.
package cluster

import (
	"math"
	"math/rand/v2"
	"slices"
)

const (
	// NoLimit is the limit of a pool that has none.
	NoLimit = math.MaxInt32
	// drainMinutes is how long a removed node goes on running, and being billed.
	drainMinutes = 2
	// commandsPerMinute follows from Karpenter's wait of 15 seconds before each command.
	commandsPerMinute = 3
)

// Pool is a NodePool with the default disruption budget of 10%.
type Pool struct {
	Name  string
	Types []*Type
	// Spot allows spot beside on-demand.
	Spot bool
	// Consolidates reports whether underutilized nodes may be disrupted in a
	// minute, as the policy and the budgets' schedules say. Nil is WhenEmpty.
	Consolidates func(minute int) bool
	LimitCPU     int

	usedCPU, nodes int
	consolidating  bool
	// onDemand holds the prices that Karpenter sees, by type index.
	onDemand []float64
}

// Status is the pool's status.resources, which leave out draining nodes.
func (p *Pool) Status() (cpu, nodes int) { return p.usedCPU, p.nodes }

func (p *Pool) price(t *Type, spot bool) float64 {
	if spot {
		return t.Spot
	}
	return p.onDemand[t.Index]
}

// Node is an instance.
type Node struct {
	Pool *Pool
	Type *Type
	Spot bool
	// Launched is the minute of its launch.
	Launched int

	pods   []Pod
	counts podCounts
	free   int
	// ends is the minute at which a draining node stops.
	ends int
}

func (n *Node) price() float64 { return n.Pool.price(n.Type, n.Spot) }

func (n *Node) add(pod Pod) {
	n.pods = append(n.pods, pod)
	n.counts[pod.Size]++
	n.free -= PodMilliCPU[pod.Size]
}

// Cluster is the state of one cluster.
type Cluster struct {
	// Nodes take pods. Draining ones are on their way out.
	Nodes, Draining []*Node
	// Replaced counts the nodes that consolidation removed in favour of a new one.
	Replaced int
	// SmallestWins makes EC2 settle a tie in price by the smallest type, not at random.
	SmallestWins bool

	pools   []*Pool
	rand    *rand.Rand
	minute  int
	pending []Pod
	nodeOf  map[int]*Node
	// settled says that nothing has changed since consolidation last found nothing to do.
	settled bool
}

// New returns an empty cluster. Pools are given heaviest first, and the last must have no limit.
func New(random *rand.Rand, pools ...*Pool) *Cluster {
	c := &Cluster{pools: pools, rand: random, nodeOf: map[int]*Node{}}
	for _, pool := range pools {
		pool.onDemand = listPrices()
	}
	return c
}

// SetLimit changes a pool's limit.
func (c *Cluster) SetLimit(pool *Pool, cpu int) { pool.LimitCPU, c.settled = cpu, false }

// Add makes a pod pending.
func (c *Cluster) Add(pod Pod) { c.pending = append(c.pending, pod) }

// Remove ends a pod that was added before the last step.
func (c *Cluster) Remove(pod Pod) {
	n := c.nodeOf[pod.ID]
	delete(c.nodeOf, pod.ID)
	i := slices.Index(n.pods, pod)
	n.pods = slices.Delete(n.pods, i, i+1)
	n.counts[pod.Size]--
	n.free += PodMilliCPU[pod.Size]
	c.settled = false
}

// Step runs the given minute: every pending pod gets a node, and then Karpenter consolidates.
func (c *Cluster) Step(minute int) {
	c.minute = minute
	if len(c.Draining) > 0 {
		c.Draining = slices.DeleteFunc(c.Draining, func(n *Node) bool { return n.ends <= minute })
		c.settled = false
	}
	for _, pool := range c.pools {
		was := pool.consolidating
		pool.consolidating = pool.Consolidates != nil && pool.Consolidates(minute)
		c.settled = c.settled && was == pool.consolidating
	}
	c.schedule()
	for i := 0; i < commandsPerMinute && !c.settled; i++ {
		cmd := c.nextCommand()
		// Karpenter creates no node in a pool that is over its limit, even to
		// replace a larger one, and tries the same command again.
		if cmd.remove == nil || (cmd.add != nil && cmd.add.pool.usedCPU > cmd.add.pool.LimitCPU) {
			c.settled = cmd.remove == nil
			return
		}
		c.execute(cmd)
		c.schedule()
	}
}

func (c *Cluster) execute(cmd command) {
	for _, n := range cmd.remove {
		c.pending = append(c.pending, n.pods...)
		n.pods, n.ends = nil, c.minute+drainMinutes
		n.Pool.usedCPU -= n.Type.CPU
		n.Pool.nodes--
	}
	c.Nodes = slices.DeleteFunc(c.Nodes, func(n *Node) bool { return n.ends > 0 })
	c.Draining = append(c.Draining, cmd.remove...)
	if cmd.add != nil {
		c.Replaced += len(cmd.remove)
		c.launch(cmd.add)
	}
}

// schedule finds or launches a node for every pending pod.
func (c *Cluster) schedule() {
	for len(c.pending) > 0 {
		c.settled = false
		for _, claim := range c.claimsFor(c.place()) {
			c.launch(claim)
		}
	}
}

// place puts each pending pod on the emptiest node, as kube-scheduler does, and counts those that fit on none.
func (c *Cluster) place() (left podCounts) {
	slices.SortStableFunc(c.pending, func(a, b Pod) int { return a.Size - b.Size })
	c.pending = slices.DeleteFunc(c.pending, func(pod Pod) bool {
		n := c.emptiest(PodMilliCPU[pod.Size])
		if n == nil {
			left[pod.Size]++
			return false
		}
		n.add(pod)
		c.nodeOf[pod.ID] = n
		return true
	})
	return left
}

func (c *Cluster) emptiest(milliCPU int) *Node {
	var best *Node
	for _, n := range c.Nodes {
		if n.free >= milliCPU && (best == nil || (n.free-milliCPU)*best.Type.CPU > (best.free-milliCPU)*n.Type.CPU) {
			best = n
		}
	}
	return best
}

func (c *Cluster) launch(claim *claim) {
	types, spot := claim.choices()
	t := types[c.rand.IntN(len(types))]
	if c.SmallestWins {
		t = slices.MinFunc(types, func(a, b *Type) int { return a.CPU - b.CPU })
	}
	claim.pool.usedCPU += t.CPU
	claim.pool.nodes++
	c.Nodes = append(c.Nodes, &Node{Pool: claim.pool, Type: t, Spot: spot, Launched: c.minute, free: t.AllocatableMilliCPU()})
}
