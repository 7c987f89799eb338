package nodeaware

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// promiseLifetime is how long victims have to leave and the waiting pod has to take their place.
const promiseLifetime = time.Minute

// promise is a booking made on room that other runners have yet to leave. The node is overdrawn until
// they have, so the room they free is never free for anyone else.
type promise struct {
	victims []types.UID
	expires time.Time
}

// promiseStands is false once a victim turns out to hold a job.
func (c *cluster) promiseStands(promise *promise) bool {
	return !slices.ContainsFunc(promise.victims, func(uid types.UID) bool {
		victim := c.pods[uid]
		return victim != nil && victim.runner != nil && victim.runner.busy
	})
}

// promisedAway lists the nodes that the pool could use and on which room is promised to another pool.
func (c *cluster) promisedAway(p *pool) []*node {
	var nodes []*node
	for _, cl := range c.claims {
		if cl.promise != nil && cl.pool != p.key && p.usable(cl.node) && !slices.Contains(nodes, cl.node) {
			nodes = append(nodes, cl.node)
		}
	}
	return nodes
}

func (c *cluster) victims(p *pool, cl *claim, candidates sets.Set[types.UID]) []types.UID {
	if cl.overruled || cl.detained() || (cl.node != nil && cl.promise == nil) {
		return nil
	}
	leaving := c.leavingRunners()
	if cl.promise == nil {
		n, chosen := c.cheapestNode(p, cl, candidates, leaving)
		if n == nil {
			return nil
		}
		c.book(cl, n, cl.need(p))
		cl.promise = &promise{expires: c.clock.Now().Add(promiseLifetime)}
		for _, victim := range chosen {
			cl.promise.victims = append(cl.promise.victims, victim.uid)
		}
		leaving[n.name] = append(leaving[n.name], chosen...)
		c.changed()
	}
	victims := slices.DeleteFunc(slices.Clone(cl.promise.victims), func(uid types.UID) bool {
		return !candidates.Has(uid) || c.pods[uid] == nil
	})
	return append(victims, c.rivals(cl, freeAfter(cl.node, leaving[cl.node.name]), candidates)...)
}

// leavingRunners lists by node the runners without a job that are terminating or have been asked to yield.
func (c *cluster) leavingRunners() map[string][]*pod {
	promised := sets.New[types.UID]()
	for _, cl := range c.claims {
		if cl.promise != nil {
			promised.Insert(cl.promise.victims...)
		}
	}
	leaving := map[string][]*pod{}
	for _, p := range c.runners {
		if !p.runner.busy && (p.runner.leaving || promised.Has(p.uid)) {
			leaving[p.node] = append(leaving[p.node], p)
		}
	}
	return leaving
}

func freeAfter(n *node, leaving []*pod) amounts {
	free := slices.Clone(n.free)
	for _, p := range leaving {
		free.add(p.footprint())
	}
	return free
}

// cheapestNode finds the node on which the fewest candidates have to go.
func (c *cluster) cheapestNode(p *pool, cl *claim, candidates sets.Set[types.UID], leaving map[string][]*pod) (best *node, victims []*pod) {
	idle := map[string][]*pod{}
	for uid := range candidates {
		if each := c.pods[uid]; each != nil && each.runner != nil && !each.runner.busy && !slices.Contains(leaving[each.node], each) {
			idle[each.node] = append(idle[each.node], each)
		}
	}
	need := cl.need(p)
	for _, n := range c.nodes {
		if len(idle[n.name])+len(leaving[n.name]) == 0 || !p.usable(n) || !cl.allows(n) {
			continue
		}
		chosen, enough := fewestToFree(freeAfter(n, leaving[n.name]), need, idle[n.name])
		if enough && (best == nil || len(chosen) < len(victims)) {
			best, victims = n, chosen
		}
	}
	return best, victims
}

// fewestToFree takes the runner that makes up most of what is missing until need fits, then gives back
// any that later picks made needless. That is the true minimum whenever one resource is short.
func fewestToFree(free, need amounts, idle []*pod) (chosen []*pod, enough bool) {
	for !free.covers(need) {
		if len(idle) == 0 {
			return nil, false
		}
		next := slices.MaxFunc(idle, func(a, b *pod) int {
			// Among equals the highest ordinal goes, which lets its StatefulSet shrink.
			return cmp.Or(cmp.Compare(relief(free, need, a), relief(free, need, b)), byOrdinal(a, b))
		})
		idle = slices.DeleteFunc(idle, func(each *pod) bool { return each == next })
		chosen = append(chosen, next)
		free.add(next.footprint())
	}
	return slices.DeleteFunc(chosen, func(each *pod) bool {
		without := slices.Clone(free)
		without.subtract(each.footprint())
		if !without.covers(need) {
			return false
		}
		free = without
		return true
	}), true
}

// relief adds up, over the resources that are short, the share of the shortfall that the runner frees.
func relief(free, need amounts, runner *pod) float64 {
	sum := 0.0
	for _, each := range need {
		if short := each.value - free.get(each.name); short > 0 {
			frees := runner.request.get(each.name) + runner.runner.held.get(each.name)
			sum += float64(min(frees, short)) / float64(short)
		}
	}
	return sum
}

// rivals are the candidates that wait for a node themselves, and to which the scheduler could give the
// promised room. spare is what is left on the node once the promise is kept.
func (c *cluster) rivals(promised *claim, spare amounts, candidates sets.Set[types.UID]) []types.UID {
	var rivals []types.UID
	room := spare.plus(promised.booked)
	for _, cl := range c.claims {
		p := c.pools[cl.pool]
		if p == nil || cl.pod == nil || cl.detained() || cl.node != nil || !candidates.Has(cl.uid) {
			continue
		}
		if p.usable(promised.node) && cl.allows(promised.node) && room.covers(cl.pod.request) {
			rivals = append(rivals, cl.uid)
		}
	}
	return rivals
}
