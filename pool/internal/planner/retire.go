package planner

import (
	"slices"
	"time"

	"github.com/warmpool/warmpool/warmer"
)

const (
	// yieldWithin is how long a request to yield holds. The other pool repeats it while its job waits.
	yieldWithin = 10 * time.Second
	// minPendingPatience keeps a wrong estimate of the room from turning into a loop of mints.
	minPendingPatience = 30 * time.Second
)

// retire picks the working runners that should go.
func (d *decision) retire() {
	d.retireSome(d.plan.Load.Busy+len(d.free)-d.Spec.MaxRunners, anyRunner, overMax)
	if !d.DemandKnown {
		// Not knowing is not zero. The cool-down starts again when GitHub is back.
		d.plan.timers.surplus, d.plan.timers.pending = warmer.Cooldown{}, warmer.Cooldown{}
		return
	}
	if d.mayYield() {
		d.retireSome(len(d.free), func(r *Runner) bool { return d.Now.Sub(r.yieldAt) < yieldWithin }, yielded)
	}
	d.retireTied()
	d.findSparse()
	d.retireWorn()
	d.retireSurplus()
}

// retireTied frees a waiting job from an ordinal whose cache is on a node that cannot take it.
func (d *decision) retireTied() {
	uncovered := d.plan.Load.Waiting() - d.countFree((*Runner).isBound)
	d.retireSome(uncovered, func(r *Runner) bool {
		return d.isTied(r) && d.isDue(r.admittedAt.Add(claimPatience))
	}, tiedByClaim)
}

func (d *decision) retireSurplus() {
	// Worn runners go as their replacements come up, and are no surplus.
	fresh := len(d.free) - d.countFree(d.isWorn)
	due := d.cool(&d.plan.timers.surplus, fresh-d.plan.Load.WantedFree(), d.Spec.Cooldown)
	d.retireSome(due, anyRunner, surplus)

	room := d.room()
	patience := max(d.Spec.Cooldown, minPendingPatience)
	due = d.cool(&d.plan.timers.pending, room.PendingWarm(d.plan.Load)-room.MaxPending, patience)
	d.retireSome(due, d.isPending, overMaxPending)
}

// cool returns how much of an excess has lasted for the whole period.
func (d *decision) cool(cooldown *warmer.Cooldown, excess int, period time.Duration) (due int) {
	due, *cooldown = cooldown.Observe(d.Now, max(excess, 0)).Take(d.Now, period)
	if next, ok := cooldown.Next(period); ok {
		d.isDue(next)
	}
	return due
}

// retireSome retires up to n of the free runners that qualify: those with no place on a node first, and then
// from the highest ordinal down, so that the StatefulSet can shrink. An empty reason stands for whyWorn.
func (d *decision) retireSome(n int, qualifies func(*Runner) bool, reason Reason) {
	if n <= 0 {
		return
	}
	for _, unplacedOnly := range []bool{true, false} {
		for _, r := range slices.Backward(d.free) {
			if n > 0 && (!unplacedOnly || r.isUnschedulable()) && qualifies(r) && d.isAvailable(r, Deregister) {
				why := reason
				if why == "" {
					why = d.whyWorn(r)
				}
				d.act(r, Deregister, why)
				d.leaving++
				n--
			}
		}
	}
	d.free = slices.DeleteFunc(d.free, func(r *Runner) bool { return d.chosen[r.Pod.UID] })
	d.plan.Load.Free = len(d.free)
}

func anyRunner(*Runner) bool { return true }

func (d *decision) countFree(qualifies func(*Runner) bool) (n int) {
	for _, r := range d.free {
		if qualifies(r) {
			n++
		}
	}
	return n
}
