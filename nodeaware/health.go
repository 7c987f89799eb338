package nodeaware

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// avoidance is why a node is avoided. Where several hold, the greatest is reported.
type avoidance uint8

const (
	healthy avoidance = iota
	struck
	lowMemory
	networkUnavailable
	pidPressure
	diskPressure
	memoryPressure
	cordoned
	goingAway
	notReady
)

var avoidances = [...]struct {
	reason string
	phrase phrase
}{
	struck:             {"RecentEvictions", phrase{has, "lately evicted or refused runners"}},
	lowMemory:          {"LowMemory", phrase{is, "nearly out of memory"}},
	networkUnavailable: {"NetworkUnavailable", phrase{has, "NetworkUnavailable"}},
	pidPressure:        {"PIDPressure", phrase{has, "PIDPressure"}},
	diskPressure:       {"DiskPressure", phrase{has, "DiskPressure"}},
	memoryPressure:     {"MemoryPressure", phrase{has, "MemoryPressure"}},
	cordoned:           {"Cordoned", phrase{is, "cordoned"}},
	goingAway:          {"GoingAway", phrase{is, "going away"}},
	notReady:           {"NotReady", phrase{is, "not ready"}},
}

func (a avoidance) String() string { return avoidances[a].reason }

var troubleConditions = map[corev1.NodeConditionType]avoidance{
	corev1.NodeMemoryPressure:     memoryPressure,
	corev1.NodeDiskPressure:       diskPressure,
	corev1.NodePIDPressure:        pidPressure,
	corev1.NodeNetworkUnavailable: networkUnavailable,
}

var troubleTaints = map[string]avoidance{
	corev1.TaintNodeMemoryPressure:     memoryPressure,
	corev1.TaintNodeDiskPressure:       diskPressure,
	corev1.TaintNodePIDPressure:        pidPressure,
	corev1.TaintNodeNetworkUnavailable: networkUnavailable,
	corev1.TaintNodeUnschedulable:      cordoned,
	corev1.TaintNodeNotReady:           notReady,
	corev1.TaintNodeUnreachable:        notReady,
	corev1.TaintNodeOutOfService:       notReady,

	"karpenter.sh/disrupted":                                 goingAway,
	"ToBeDeletedByClusterAutoscaler":                         goingAway,
	"aws-node-termination-handler/spot-itn":                  goingAway,
	"aws-node-termination-handler/scheduled-maintenance":     goingAway,
	"aws-node-termination-handler/asg-lifecycle-termination": goingAway,
	"aws-node-termination-handler/rebalance-recommendation":  goingAway,
	"cloud.google.com/impending-node-termination":            goingAway,
	"remediator.kubernetes.azure.com/unschedulable":          goingAway,
}

// troubleOf reads what a Node says against itself. A toleration is no excuse: a pool that tolerates
// every taint would otherwise send its jobs to dying nodes.
func troubleOf(object *corev1.Node) avoidance {
	worst := healthy
	for _, condition := range object.Status.Conditions {
		if condition.Status == corev1.ConditionTrue {
			worst = max(worst, troubleConditions[condition.Type])
		} else if condition.Type == corev1.NodeReady {
			worst = notReady
		}
	}
	for _, taint := range object.Spec.Taints {
		worst = max(worst, troubleTaints[taint.Key])
	}
	if object.Spec.Unschedulable {
		worst = max(worst, cordoned)
	}
	if object.DeletionTimestamp != nil {
		worst = max(worst, goingAway)
	}
	return worst
}

const (
	// One strike is enough, since the next job sent there would be the price of a second.
	firstBan   = 5 * time.Minute
	longestBan = time.Hour
	// A node that strikes no more for this long after a ban starts afresh.
	probation = time.Hour
)

// strikes is a node's record of evicting or refusing runners.
type strikes struct {
	ban   time.Duration
	until time.Time
}

// after doubles the ban of a node that fails again once it is let back in. Strikes during a ban only
// restart it: one full disk evicts many runners, and is one fault.
func (s strikes) after(now time.Time) strikes {
	switch {
	case s.forgotten(now):
		s.ban = firstBan
	case !s.active(now):
		s.ban = min(2*s.ban, longestBan)
	}
	s.until = now.Add(s.ban)
	return s
}

func (s strikes) active(now time.Time) bool    { return now.Before(s.until) }
func (s strikes) forgotten(now time.Time) bool { return s.ban == 0 || now.Sub(s.until) > probation }

// threshold is a share of allocatable that is crossed at one level and left at a lower one, so that a
// node that hovers around either does not flap.
type threshold struct{ enter, leave float64 }

var (
	memoryThreshold = threshold{enter: 0.90, leave: 0.80}
	cpuThreshold    = threshold{enter: 0.90, leave: 0.70}
)

func (t threshold) crossed(before bool, used, allocatable int64) bool {
	level := t.enter
	if before {
		level = t.leave
	}
	return allocatable > 0 && float64(used) >= level*float64(allocatable)
}

// load is what the metrics API last said of a node.
type load struct {
	lowMemory, highCPU bool
	expires            time.Time
}

func (l load) after(used, allocatable amounts, expires time.Time) load {
	return load{
		lowMemory: memoryThreshold.crossed(l.lowMemory, used.get(memory), allocatable.get(memory)),
		highCPU:   cpuThreshold.crossed(l.highCPU, used.get(cpu), allocatable.get(cpu)),
		expires:   expires,
	}
}

func (n *node) avoidance(now time.Time) avoidance {
	switch {
	case n.facts != nil && n.facts.trouble != healthy:
		return n.facts.trouble
	case n.load.lowMemory:
		return lowMemory
	case n.strikes.active(now):
		return struck
	}
	return healthy
}

// reassess brings node.avoided and cluster.marked up to date.
func (c *cluster) reassess(n *node) {
	if avoided := n.avoidance(c.clock.Now()); avoided != n.avoided {
		c.alter(n, func() { n.avoided = avoided })
		c.reopen(n)
		c.healthEpoch++
	}
	i, listed := slices.BinarySearchFunc(c.marked, n.name, func(each *node, name string) int { return strings.Compare(each.name, name) })
	switch marked := n.avoided != healthy || n.load.highCPU; {
	case marked && !listed:
		c.marked = slices.Insert(c.marked, i, n)
	case listed && !marked:
		c.marked = slices.Delete(c.marked, i, i+1)
	}
}

func (c *cluster) strike(name string) *node {
	n := c.nodeNamed(name)
	n.strikes = n.strikes.after(c.clock.Now())
	c.reassess(n)
	return n
}

func (c *cluster) setUsage(name string, used amounts, expires time.Time) {
	if n := c.nodesByName[name]; n != nil && n.facts != nil {
		n.load = n.load.after(used, n.facts.allocatable, expires)
		c.reassess(n)
	}
}

// ageNodes ends bans, lets go of old readings and drops the nodes that nothing speaks of any more.
func (c *cluster) ageNodes(now time.Time) {
	for _, n := range slices.Clone(c.marked) {
		if now.After(n.load.expires) {
			n.load = load{}
		}
		c.reassess(n)
	}
	for _, n := range slices.Backward(c.nodes) {
		if n.facts == nil && n.pods == 0 && !n.reopened && n.strikes.forgotten(now) {
			c.dropNode(n)
		}
	}
}
