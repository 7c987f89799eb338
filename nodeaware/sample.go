package nodeaware

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// sampleLifetime is how long a sample outlasts its pod. Were it kept for good, a pool that it leaves
// without room might never make the pod that shows a webhook to be gone.
const sampleLifetime = 5 * time.Minute

// sample is a real pod that stands for a pool's next runners. Unlike the template, it shows what
// webhooks and admission plugins add. It is the parked pod that is next in line, or else the last that was.
type sample struct {
	pod     *pod // as it was while parked
	expires time.Time
}

func (c *cluster) park(parked *pod) {
	key := parked.runner.pool
	if c.parked[key] == nil {
		c.parked[key] = map[types.UID]*pod{}
	}
	c.parked[key][parked.uid] = parked
	c.touchSample(key)
}

func (c *cluster) unpark(parked *pod) {
	key := parked.runner.pool
	delete(c.parked[key], parked.uid)
	if len(c.parked[key]) == 0 {
		delete(c.parked, key)
	}
	c.touchSample(key)
}

// touchSample leaves the choice to the next settling, so that a burst of pods costs one search.
func (c *cluster) touchSample(key types.NamespacedName) {
	if p := c.pools[key]; p != nil {
		p.resample = true
		c.changed()
	}
}

// nextInLine is the parked pod of the present template with the lowest ordinal, or nil.
func (c *cluster) nextInLine(p *pool) (next *pod) {
	for _, each := range c.parked[p.key] {
		if each.runner.template == p.template && (next == nil || byOrdinal(each, next) < 0) {
			next = each
		}
	}
	return next
}

// takeSample brings the pool's sample up to date, and returns the demand to count by.
func (c *cluster) takeSample(p *pool) *demand {
	p.resample = false
	if next := c.nextInLine(p); next != nil {
		p.sample = sample{pod: next, expires: c.clock.Now().Add(sampleLifetime)}
	}
	if p.sample.pod == nil {
		return p.modelled
	}
	return p.sample.pod.runner.demand
}

func (c *cluster) settleSamples() {
	for _, p := range c.pools {
		if !p.resample {
			continue
		}
		if d := c.takeSample(p); !d.equal(p.demand) {
			c.recount(p, d)
		}
	}
}

func (c *cluster) ageSamples(now time.Time) {
	for key, p := range c.pools {
		switch {
		case p.sample.pod == nil:
		case c.pods[p.sample.pod.uid] != nil:
			p.sample.expires = now.Add(sampleLifetime)
		case now.After(p.sample.expires):
			p.sample = sample{}
			c.touchSample(key)
		}
	}
}
