package cluster

import (
	"cmp"
	"slices"
)

// maxBatch is the most nodes that Karpenter considers together.
const maxBatch = 100

// command removes nodes, and may add one in their place. The zero command does nothing.
type command struct {
	remove []*Node
	add    *claim
}

// nextCommand tries Karpenter's methods in its order: empty nodes, several nodes, one node.
func (c *Cluster) nextCommand() command {
	if empty := c.candidates(func(n *Node) bool { return len(n.pods) == 0 }); len(empty) > 0 {
		if empty = c.withinBudget(empty); len(empty) > 0 {
			return command{remove: empty}
		}
	}
	candidates := c.candidates(func(n *Node) bool { return len(n.pods) > 0 && n.Pool.consolidating })
	if len(candidates) == 0 {
		return command{}
	}
	var roomy []*Node
	for _, n := range c.Nodes {
		if n.free >= PodMilliCPU[len(PodMilliCPU)-1] {
			roomy = append(roomy, n)
		}
	}
	slices.SortFunc(roomy, func(a, b *Node) int { return b.free - a.free })
	if cmd := c.severalNodes(c.withinBudget(candidates), roomy); cmd.remove != nil {
		return cmd
	}
	return c.oneNode(candidates, roomy)
}

// candidates returns nodes by what they cost for each pod to be moved, dearest first.
func (c *Cluster) candidates(eligible func(*Node) bool) []*Node {
	type rated struct {
		node  *Node
		ratio float64
	}
	var list []rated
	for _, n := range c.Nodes {
		if eligible(n) {
			list = append(list, rated{n, n.price() / float64(1+len(n.pods))})
		}
	}
	slices.SortFunc(list, func(a, b rated) int { return cmp.Compare(b.ratio, a.ratio) })
	nodes := make([]*Node, len(list))
	for i, r := range list {
		nodes[i] = r.node
	}
	return nodes
}

// budget is how many more of a pool's nodes may be disrupted: a tenth, rounded up.
func (c *Cluster) budget(pool *Pool) int {
	draining := 0
	for _, n := range c.Draining {
		if n.Pool == pool {
			draining++
		}
	}
	return (pool.nodes+draining+9)/10 - draining
}

func (c *Cluster) withinBudget(nodes []*Node) []*Node {
	left := make([]int, len(c.pools))
	for i, pool := range c.pools {
		left[i] = c.budget(pool)
	}
	var allowed []*Node
	for _, n := range nodes {
		if i := slices.Index(c.pools, n.Pool); left[i] > 0 {
			left[i]--
			allowed = append(allowed, n)
		}
	}
	return allowed
}

// severalNodes looks, by halving, for the longest head of the candidates that can go at once.
func (c *Cluster) severalNodes(candidates, roomy []*Node) command {
	var best command
	for low, high := 1, min(len(candidates)-1, maxBatch); low <= high; {
		middle := (low + high) / 2
		if cmd := c.consolidate(candidates[:middle+1], roomy); cmd.remove != nil {
			best, low = cmd, middle+1
		} else {
			high = middle - 1
		}
	}
	return best
}

// oneNode takes candidates from each pool in turn. Which pool starts is left to chance, as in Karpenter.
func (c *Cluster) oneNode(candidates, roomy []*Node) command {
	var queues [][]*Node
	for _, i := range c.rand.Perm(len(c.pools)) {
		if pool := c.pools[i]; c.budget(pool) > 0 {
			queues = append(queues, slices.DeleteFunc(slices.Clone(candidates), func(n *Node) bool { return n.Pool != pool }))
		}
	}
	for turn := range candidates {
		for _, queue := range queues {
			if turn >= len(queue) {
				continue
			}
			if cmd := c.consolidate(queue[turn:turn+1], roomy); cmd.remove != nil {
				return cmd
			}
		}
	}
	return command{}
}

// consolidate removes the nodes if their pods fit on the others, or on the
// others and one new node that is cheaper. Spot is never replaced by spot.
func (c *Cluster) consolidate(nodes, roomy []*Node) command {
	left := spill(nodes, roomy)
	first := slices.IndexFunc(left[:], func(count int) bool { return count > 0 })
	if first < 0 {
		return command{remove: nodes}
	}
	add := c.open(PodMilliCPU[first], func(pool *Pool) (cpu int) {
		for _, n := range nodes {
			if n.Pool == pool {
				cpu -= n.Type.CPU
			}
		}
		return cpu
	})
	add.milliCPU = left.milliCPU()
	allSpot := true
	for _, n := range nodes {
		add.below += n.price()
		allSpot = allSpot && n.Spot
	}
	if add.below == 0 || (allSpot && add.pool.Spot) {
		return command{}
	}
	if len(nodes) > 1 {
		// To launch a type that is being removed would be a deletion with extra steps.
		uncapped := add
		for _, n := range nodes {
			if uncapped.allows(n.Type) && slices.Contains(add.pool.Types, n.Type) {
				add.below = min(add.below, n.price())
			}
		}
	}
	if add.below == 0 || !slices.ContainsFunc(add.pool.Types, add.allows) {
		return command{}
	}
	replacement := add
	return command{nodes, &replacement}
}

// spill moves the pods of nodes to the others, given roomiest first, and returns those that do not fit.
// Each size of pod divides the next, so the order of the others does not change what is left.
func spill(nodes, roomy []*Node) (left podCounts) {
	for _, n := range nodes {
		for size, count := range n.counts {
			left[size] += count
		}
	}
	smallest := left.smallest()
	for _, n := range roomy {
		// No later node has more room.
		if smallest < 0 || n.free < PodMilliCPU[smallest] {
			break
		}
		if slices.Contains(nodes, n) {
			continue
		}
		free := n.free
		for size, milliCPU := range &PodMilliCPU {
			for left[size] > 0 && free >= milliCPU {
				left[size]--
				free -= milliCPU
			}
		}
		smallest = left.smallest()
	}
	return left
}
