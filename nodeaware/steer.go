package nodeaware

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// A field requirement names one node, so beyond a few the shorter form, a list of host names, is used.
	maxNamedByField = 32
	maxNamed        = 500

	weightHealthy = 100
	weightLowCPU  = 20
)

// steering is where one pod should not go.
type steering struct {
	pin     *node   // the only node that it may go to
	barred  []*node // by a required term
	shunned []*node // by a preferred term
	busy    []*node // by a lighter preferred term
}

func (c *cluster) steer(p *pool, object *corev1.Pod) steering {
	if !c.known() {
		// Nothing says that another node would do, so nothing is required.
		return steering{shunned: c.avoidedNodes(p)}
	}
	target := c.target(p, object)
	// Another gate may open late, and its owner may narrow the pod to other nodes.
	trusted := target != nil && c.clock.Now().After(p.doubtedUntil) && !hasForeignGate(object)
	if trusted && p.companion != nil && !hasOwnConstraints(object) {
		// The scheduler does not see job pods that are yet to come, so it would crowd runners together.
		return steering{pin: target}
	}

	s := steering{
		barred:  slices.DeleteFunc(c.promisedAway(p), func(n *node) bool { return n == target }),
		shunned: c.avoidedNodes(p),
		busy:    c.markedWhere(func(n *node) bool { return n.load.highCPU && p.usable(n) }),
	}
	if p.companion != nil {
		s.barred = append(s.barred, c.tooSmallForCompanion(p, target)...)
	}
	if trusted {
		s.barred, s.shunned = append(s.barred, s.shunned...), nil
		if !nameable(s.barred) {
			return steering{pin: target}
		}
	}
	return s
}

// target is the healthy node that has room for the pod, or nil.
func (c *cluster) target(p *pool, object *corev1.Pod) *node {
	// The caller's watch may be ahead of this one, so the reservation may not know the real pod yet.
	own, cl := demandOf(object), c.claimsByUID[object.UID]
	if cl != nil && cl.pod == nil && !own.equal(cl.demand) {
		c.setDemand(cl, own)
	}
	c.settle()
	if cl != nil {
		return cl.node
	}
	cl = &claim{demand: own}
	return c.roomiest(p, cl, cl.need(p))
}

// tooSmallForCompanion lists first the nodes that would take the runner alone right now.
func (c *cluster) tooSmallForCompanion(p *pool, target *node) []*node {
	var now, later []*node
	for _, n := range c.nodes {
		switch {
		case n == target || p.access[n.slot] != open || n.free.covers(p.need):
		case n.free.plus(p.companion).covers(p.request): // room that is held looks free to the scheduler
			now = append(now, n)
		default:
			later = append(later, n)
		}
	}
	return append(now, later...)
}

// avoidedNodes lists those that match the pool's selector, or that may because they cannot be read.
func (c *cluster) avoidedNodes(p *pool) []*node {
	known := c.known()
	return c.markedWhere(func(n *node) bool {
		return n.avoided != healthy && (p.access[n.slot] != unmatched || (n.facts == nil && !known))
	})
}

func (c *cluster) markedWhere(keep func(*node) bool) []*node {
	var kept []*node
	for _, n := range c.marked {
		if keep(n) {
			kept = append(kept, n)
		}
	}
	return kept
}

// hasOwnConstraints reports whether the pod's choice of node is narrowed by something not modelled here.
func hasOwnConstraints(object *corev1.Pod) bool {
	spec := &object.Spec
	return len(spec.TopologySpreadConstraints) > 0 || len(spec.ResourceClaims) > 0 ||
		(spec.Affinity != nil && (spec.Affinity.PodAffinity != nil || spec.Affinity.PodAntiAffinity != nil)) ||
		slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
}

// applyTo returns the affinity with the steering added, or nil if there is nothing to add.
func (s steering) applyTo(original *corev1.Affinity) *corev1.Affinity {
	if s.pin == nil && len(s.barred)+len(s.shunned)+len(s.busy) == 0 {
		return nil
	}
	affinity := original.DeepCopy()
	if affinity == nil {
		affinity = &corev1.Affinity{}
	}
	if affinity.NodeAffinity == nil {
		affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	if s.pin != nil {
		narrow(affinity.NodeAffinity, corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{byName(corev1.NodeSelectorOpIn, s.pin)}})
	}
	if len(s.barred) > 0 {
		narrow(affinity.NodeAffinity, anyNodeBut(s.barred))
	}
	preferOtherThan(affinity.NodeAffinity, s.shunned, weightHealthy)
	preferOtherThan(affinity.NodeAffinity, s.busy, weightLowCPU)
	return affinity
}

// narrow adds requirements in the one way that the API server allows on a gated pod: at the end of
// every term, since terms are alternatives. An empty term matches nothing and has to stay empty.
func narrow(affinity *corev1.NodeAffinity, extra corev1.NodeSelectorTerm) {
	required := affinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{extra}}
		return
	}
	for i := range required.NodeSelectorTerms {
		if term := &required.NodeSelectorTerms[i]; len(term.MatchExpressions)+len(term.MatchFields) > 0 {
			term.MatchExpressions = append(term.MatchExpressions, extra.MatchExpressions...)
			term.MatchFields = append(term.MatchFields, extra.MatchFields...)
		}
	}
}

func preferOtherThan(affinity *corev1.NodeAffinity, nodes []*node, weight int32) {
	if len(nodes) > 0 {
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
			corev1.PreferredSchedulingTerm{Weight: weight, Preference: anyNodeBut(nodes)})
	}
}

// WentAgainstAdvice reports whether a pod is on a node that Steer asked, but did not require, it to stay off.
// Host names need not be node names, so a list of them is taken to hold the node.
func WentAgainstAdvice(object *corev1.Pod) bool {
	affinity := object.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil {
		return false
	}
	shuns := func(r corev1.NodeSelectorRequirement) bool {
		return r.Operator == corev1.NodeSelectorOpNotIn && (r.Key == corev1.LabelHostname || slices.Contains(r.Values, object.Spec.NodeName))
	}
	return slices.ContainsFunc(affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution, func(term corev1.PreferredSchedulingTerm) bool {
		return term.Weight == weightHealthy && slices.ContainsFunc(slices.Concat(term.Preference.MatchFields, term.Preference.MatchExpressions), shuns)
	})
}

func nameable(nodes []*node) bool {
	return len(nodes) <= maxNamedByField ||
		(len(nodes) <= maxNamed && !slices.ContainsFunc(nodes, func(n *node) bool { return n.hostname() == "" }))
}

func (n *node) hostname() string {
	if n.facts == nil {
		return ""
	}
	return n.facts.labels[corev1.LabelHostname]
}

// anyNodeBut excludes as many of the nodes as a term of bounded size can.
func anyNodeBut(nodes []*node) corev1.NodeSelectorTerm {
	var term corev1.NodeSelectorTerm
	var hostnames []string
	for _, n := range nodes[:min(len(nodes), maxNamed)] {
		if len(nodes) > maxNamedByField && n.hostname() != "" {
			hostnames = append(hostnames, n.hostname())
		} else if len(term.MatchFields) < maxNamedByField {
			term.MatchFields = append(term.MatchFields, byName(corev1.NodeSelectorOpNotIn, n))
		}
	}
	if len(hostnames) > 0 {
		term.MatchExpressions = []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpNotIn, Values: hostnames}}
	}
	return term
}

func byName(operator corev1.NodeSelectorOperator, n *node) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: operator, Values: []string{n.name}}
}

// hostTerms counts the required terms that name single nodes. A pod with more than its template was steered.
type hostTerms struct{ pins, bars int }

func hostTermsOf(affinity *corev1.Affinity) hostTerms {
	var count hostTerms
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return count
	}
	for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, requirement := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			switch {
			case requirement.Key != metav1.ObjectNameField && requirement.Key != corev1.LabelHostname:
			case requirement.Operator == corev1.NodeSelectorOpIn:
				count.pins++
			default:
				count.bars++
			}
		}
	}
	return count
}

// staleExclusion reports whether the claim's pod waits on terms that its successor would not be given.
func (c *cluster) staleExclusion(p *pool, cl *claim) bool {
	if !cl.unschedulable() || cl.node != nil {
		return false
	}
	hosts := cl.demand.hosts
	switch {
	case hosts.pins > p.hosts.pins:
		return true
	case hosts.bars <= p.hosts.bars:
		return false
	case p.companion == nil && len(c.promisedAway(p)) == 0:
		// Either a barred node has recovered, or nothing healthy fits and an autoscaler should see the pod.
		return true
	}
	return slices.ContainsFunc(c.nodes, func(n *node) bool { return p.usable(n) && n.free.covers(p.need) && !cl.allows(n) })
}
