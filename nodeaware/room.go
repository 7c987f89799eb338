package nodeaware

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Values of Room.LimitedBy that are not the name of a resource.
const (
	limitedByNodes     = "nodes"
	limitedByScheduler = "scheduler"
)

// Room is how many more of a pool's runners the cluster can take.
type Room struct {
	// Known is false while nodes or pods cannot be read. Fits then means nothing.
	Known bool
	// Loading is true until the first lists are in or have failed.
	Loading bool
	// Fits counts further runners on healthy nodes, net of every pool's reserved and unbound runners.
	Fits int
	// LimitedBy is the resource that runs out first on most nodes. It is "nodes" when no healthy node
	// takes the pod at all, and "scheduler" when the scheduler refuses a pod that seems to fit.
	LimitedBy string
	// Yielding is true while room that this pool could take is being freed for another pool's job. A
	// warm runner left Pending meanwhile would race that job for it.
	Yielding bool
	// Blind says what cannot be seen, one sentence each.
	Blind []string
}

func (c *cluster) room(p *pool) Room {
	room := Room{Known: c.known(), Loading: c.loading(), Blind: c.blind(p)}
	if !room.Known {
		return room
	}
	c.settle()
	room.Yielding = len(c.promisedAway(p)) > 0
	if c.dispute(p) != nil {
		room.LimitedBy = limitedByScheduler
		return room
	}
	room.Fits, room.LimitedBy = c.fits(p), limitedByNodes
	most := int64(0)
	for _, limit := range p.limits {
		name := string(limit.name.Value())
		if limit.value > most || (limit.value == most && most > 0 && name < room.LimitedBy) {
			room.LimitedBy, most = name, limit.value
		}
	}
	return room
}

// fits is net of the pool's own detained runners, or it would admit into the same room without end.
func (c *cluster) fits(p *pool) int { return max(0, p.fits-c.detained(p)) }

func (c *cluster) detained(p *pool) (count int) {
	for _, cl := range c.claims {
		if cl.pool == p.key && cl.detained() {
			count++
		}
	}
	return count
}

type verb struct{ one, many string }

var (
	is      = verb{"is", "are"}
	has     = verb{"has", "have"}
	doesNot = verb{"does not", "do not"}

	runnerWaits = verb{"runner waits", "runners wait"}
)

// phrase is what is said of some nodes.
type phrase struct {
	verb verb
	rest string
}

func (p phrase) of(count int) string {
	if count == 1 {
		return fmt.Sprintf("1 %s %s", p.verb.one, p.rest)
	}
	return fmt.Sprintf("%d %s %s", count, p.verb.many, p.rest)
}

// obstacle says why the node cannot take one more of the pool's runners.
func (p *pool) obstacle(n *node) (phrase, bool) {
	switch {
	case p.access[n.slot] == unmatched:
		return phrase{doesNot, "match the selector"}, true
	case n.avoided != healthy:
		return avoidances[n.avoided].phrase, true
	case p.access[n.slot] == tainted:
		taint, _ := p.barringTaint(n)
		return phrase{has, "the untolerated taint " + taint.Key}, true
	}
	count, limit := n.free.holds(p.need)
	switch {
	case count > 0:
		return phrase{}, false
	case n.free.get(limit) > 0:
		return phrase{has, "too little free " + string(limit.Value())}, true
	}
	return phrase{has, "no free " + string(limit.Value())}, true
}

// The line ends up in a condition, so it has to stay short on any cluster.
const (
	maxObstacles = 6
	maxVerdict   = 400
)

func (c *cluster) explain(p *pool) string {
	if c.loading() {
		return "the cluster's nodes and pods are still being read"
	}
	if !c.known() {
		return "room is unknown: " + strings.Join(c.blind(p), "; ")
	}
	c.settle()
	if cl := c.dispute(p); cl != nil {
		return fmt.Sprintf("the scheduler finds no node: %.*s", maxVerdict, cl.pod.runner.unschedulable)
	}
	total, fit, obstacles := 0, 0, map[phrase]int{}
	for _, n := range c.nodes {
		if n.facts == nil {
			continue
		}
		total++
		if obstacle, found := p.obstacle(n); found {
			obstacles[obstacle]++
		} else {
			fit++
		}
	}
	line := fmt.Sprintf("%d of %d nodes fit", fit, total)
	if p.companion != nil {
		line += " a runner with its job pod"
	}
	if len(obstacles) > 0 {
		line += ": " + listObstacles(obstacles)
	}
	if count := c.detained(p); count > 0 {
		line += "; " + phrase{runnerWaits, "behind another controller's scheduling gate"}.of(count)
	}
	return line
}

// listObstacles puts the commonest first.
func listObstacles(counts map[phrase]int) string {
	sorted := slices.SortedFunc(maps.Keys(counts), func(a, b phrase) int {
		return cmp.Or(counts[b]-counts[a], cmp.Compare(a.rest, b.rest))
	})
	var parts []string
	others := 0
	for i, obstacle := range sorted {
		if i < maxObstacles {
			parts = append(parts, obstacle.of(counts[obstacle]))
		} else {
			others += counts[obstacle]
		}
	}
	if others > 0 {
		parts = append(parts, phrase{has, "another obstacle"}.of(others))
	}
	return strings.Join(parts, ", ")
}
