package nodeaware

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
)

// cluster is the ledger of nodes, of what stands on them and of what is on its way there. Each event
// changes only its own entry. It does no I/O and no locking.
type cluster struct {
	clock clock.PassiveClock

	nodes       []*node
	nodesByName map[string]*node
	marked      []*node // those that are avoided or short of CPU, by name
	pods        map[types.UID]*pod
	runners     map[seat]*pod                               // the bound ones
	parked      map[types.NamespacedName]map[types.UID]*pod // by pool
	jobPods     map[seat]int

	limitRanges    map[string]map[string]*corev1.LimitRange
	runtimeClasses map[string]*nodev1.RuntimeClass
	sources        map[source]sourceState

	pools       map[types.NamespacedName]*pool
	claims      []*claim // oldest first
	claimsByUID map[types.UID]*claim
	reopened    []*node // those that may have gained room since claims were last settled

	unsettled   bool // bookings may be out of date
	untold      bool // pools may have news
	healthEpoch int  // counts changes in which nodes are avoided
}

func newCluster(clock clock.PassiveClock) *cluster {
	return &cluster{
		clock:          clock,
		nodesByName:    map[string]*node{},
		pods:           map[types.UID]*pod{},
		runners:        map[seat]*pod{},
		parked:         map[types.NamespacedName]map[types.UID]*pod{},
		jobPods:        map[seat]int{},
		limitRanges:    map[string]map[string]*corev1.LimitRange{},
		runtimeClasses: map[string]*nodev1.RuntimeClass{},
		sources:        map[source]sourceState{},
		pools:          map[types.NamespacedName]*pool{},
		claimsByUID:    map[types.UID]*claim{},
	}
}

func (c *cluster) changed() { c.unsettled, c.untold = true, true }

// alter is the only way to change what a node's room follows from, so that the pools' totals stay true.
func (c *cluster) alter(n *node, change func()) {
	for _, p := range c.pools {
		p.tally(n, -1)
	}
	change()
	for _, p := range c.pools {
		p.tally(n, 1)
	}
	c.changed()
}

func (c *cluster) take(n *node, taken amounts) {
	c.alter(n, func() { n.free.subtract(taken) })
}

func (c *cluster) giveBack(n *node, given amounts) {
	c.alter(n, func() { n.free.add(given) })
	c.reopen(n)
}

func (c *cluster) reopen(n *node) {
	if !n.reopened {
		n.reopened = true
		c.reopened = append(c.reopened, n)
	}
}

// age applies the passing of time.
func (c *cluster) age() {
	now := c.clock.Now()
	c.settle()
	c.ageClaims(now)
	c.ageSamples(now)
	c.ageNodes(now)
}

func (c *cluster) nodeNamed(name string) *node {
	if n := c.nodesByName[name]; n != nil {
		return n
	}
	n := &node{name: name, slot: len(c.nodes)}
	c.nodes = append(c.nodes, n)
	c.nodesByName[name] = n
	for _, p := range c.pools {
		p.access, p.hasRoom = append(p.access, unmatched), append(p.hasRoom, false)
	}
	return n
}

// dropNode gives the node's slot to the last node.
func (c *cluster) dropNode(n *node) {
	last := len(c.nodes) - 1
	c.nodes[n.slot] = c.nodes[last]
	c.nodes[n.slot].slot = n.slot
	c.nodes = slices.Delete(c.nodes, last, last+1)
	for _, p := range c.pools {
		p.access[n.slot], p.hasRoom[n.slot] = p.access[last], p.hasRoom[last]
		p.access, p.hasRoom = p.access[:last], p.hasRoom[:last]
	}
	delete(c.nodesByName, n.name)
}

func (c *cluster) setNode(facts *nodeFacts) {
	n := c.nodeNamed(facts.name)
	if facts.equal(n.facts) {
		return
	}
	if n.uid != "" && n.uid != facts.uid {
		n.strikes, n.load = strikes{}, load{} // another machine has taken the name
	}
	n.uid = facts.uid
	c.setFacts(n, facts)
}

func (c *cluster) removeNode(facts *nodeFacts) {
	if n := c.nodesByName[facts.name]; n != nil {
		n.strikes, n.load = strikes{}, load{} // the next node of this name is another machine
		c.setFacts(n, nil)
	}
}

func (c *cluster) replaceNodes(all []*nodeFacts) {
	listed := make(sets.Set[string], len(all))
	for _, facts := range all {
		listed.Insert(facts.name)
		c.setNode(facts)
	}
	for _, n := range c.nodes {
		if n.facts != nil && !listed.Has(n.name) {
			c.removeNode(n.facts)
		}
	}
}

// loseSightOfNodes keeps their strikes, which no list would bring back.
func (c *cluster) loseSightOfNodes() {
	for _, n := range c.nodes {
		if n.facts != nil {
			c.setFacts(n, nil)
		}
	}
}

func (c *cluster) setFacts(n *node, facts *nodeFacts) {
	c.alter(n, func() {
		if n.facts != nil {
			n.free.subtract(n.facts.allocatable)
		}
		if n.facts = facts; facts != nil {
			n.free.add(facts.allocatable)
		}
		for _, p := range c.pools {
			p.access[n.slot] = p.accessTo(n)
		}
	})
	c.reassess(n)
	c.reopen(n)
}

func (c *cluster) setPod(p *pod) {
	old := c.pods[p.uid]
	if p.equal(old) || (p.node == "" && p.runner == nil) {
		return
	}
	if old != nil {
		c.vacate(old)
	}
	c.pods[p.uid] = p
	c.occupy(p)
	switch {
	case p.waitsForNode():
		c.claimFor(p)
	case p.node != "" || p.runner.leaving:
		c.dropClaim(p.uid)
	}
}

func (c *cluster) removePod(p *pod) {
	if old := c.pods[p.uid]; old != nil {
		c.vacate(old)
		delete(c.pods, p.uid)
	}
	c.dropClaim(p.uid)
}

func (c *cluster) replacePods(all []*pod) {
	listed := make(sets.Set[types.UID], len(all))
	for _, p := range all {
		listed.Insert(p.uid)
	}
	// Those that are gone go first, since a successor may have the same seat.
	for uid, p := range c.pods {
		if !listed.Has(uid) {
			c.removePod(p)
		}
	}
	for _, p := range all {
		c.setPod(p)
	}
}

func (c *cluster) occupy(p *pod) {
	if p.isParked() {
		c.park(p)
	}
	if p.node == "" {
		return
	}
	n := c.nodeNamed(p.node)
	n.pods++
	c.take(n, p.request)
	if p.runner != nil {
		c.runners[p.runner.seat] = p
		c.holdForCompanion(p.runner.seat)
	}
	if p.serves != nil {
		c.jobPods[*p.serves]++
		c.holdForCompanion(*p.serves)
	}
}

func (c *cluster) vacate(p *pod) {
	if p.isParked() {
		c.unpark(p)
	}
	if p.node == "" {
		return
	}
	n := c.nodesByName[p.node]
	n.pods--
	c.giveBack(n, p.request)
	if p.runner != nil {
		c.giveBack(n, p.runner.held)
		delete(c.runners, p.runner.seat)
	}
	if p.serves != nil {
		if c.jobPods[*p.serves]--; c.jobPods[*p.serves] == 0 {
			delete(c.jobPods, *p.serves)
		}
		c.holdForCompanion(*p.serves)
	}
}

// holdForCompanion keeps the job pod's room beside a bound runner for as long as the job pod is not there.
func (c *cluster) holdForCompanion(s seat) {
	p := c.runners[s]
	if p == nil {
		return
	}
	var held amounts
	if owner := c.pools[p.runner.pool]; owner != nil && c.jobPods[s] == 0 {
		held = owner.companion
	}
	if slices.Equal(held, p.runner.held) {
		return
	}
	n := c.nodesByName[s.node]
	c.giveBack(n, p.runner.held)
	c.take(n, held)
	p.runner.held = held
}
