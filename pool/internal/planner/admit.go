package planner

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/warmpool/warmpool/internal/runnerpod"
	"github.com/warmpool/warmpool/warmer"
)

// admit turns parked pods into runners, lowest ordinal first.
// It returns how many more it would have admitted, which is how many parked pods the pool should hold.
func (d *decision) admit() (unmet int) {
	room := d.room()
	admissions := warmer.Admit(d.plan.Load, room)
	d.plan.Pending = room.Pending
	if d.Room.Known || d.countFree((*Runner).isUnschedulable) > 0 {
		d.plan.Unmade = max(d.plan.Load.WantedFree()-len(d.free), 0) - admissions.Total()
	}
	if d.Spec.CannotAdmit {
		return 0
	}
	admissions.IntoRoom += max(min(d.surge(), d.surgeRoom()-admissions.Total()), 0)

	wanted := min(admissions.Total(), d.Spec.MaxRunners-d.places)
	if d.Starts.IsProbing() || d.Hold.Err != nil {
		wanted = min(wanted, 1)
	}
	allowed, admitted := min(wanted, d.pace()), 0
	for i := 0; i < len(d.Runners) && admitted < allowed; i++ {
		if r := &d.Runners[i]; d.isAdmissible(r) && d.isAvailable(r, Admit) {
			reason := nthReason(admissions, admitted)
			d.chosen[r.Pod.UID] = true
			d.plan.Actions = append(d.plan.Actions, Action{
				Verb: Admit, Reason: reason, Pod: r.Pod, ordinal: r.ordinal, beyondRoom: admitted >= room.Fits,
			})
			admitted++
		}
	}
	return max(wanted-admitted, 0)
}

func nthReason(admissions warmer.Admissions, n int) Reason {
	switch {
	case n < admissions.ForJobs:
		return ForJob
	case n < admissions.ForJobs+admissions.IntoRoom:
		return IntoRoom
	}
	return BeyondRoom
}

// pace is how many admissions may begin now.
func (d *decision) pace() int {
	if d.Hold.Err != nil && (d.minting > 0 || !d.isDue(d.Hold.retry.at)) {
		return 0
	}
	if d.Starts.IsProbing() && (d.countFree(d.isProbe) > 0 || !d.isDue(d.Starts.nextProbe())) {
		return 0
	}
	return maxMinting - d.minting
}

func (d *decision) isProbe(r *Runner) bool {
	return r.doing == Admit || (!r.judged && !d.isOutdated(r))
}

func (d *decision) isAdmissible(r *Runner) bool {
	if r.IsAdmitted() || r.isDeleted() || !runnerpod.IsGated(r.Pod) || d.isOutdated(r) || d.set == nil {
		return false
	}
	// A pod of an earlier StatefulSet of the same name is about to be collected.
	owner := metav1.GetControllerOfNoCopy(r.Pod)
	return owner != nil && owner.UID == d.set.UID && d.set.isSafe(r.ordinal)
}

// room is the room as the warmer needs it. Without sight of the nodes the scheduler is the judge:
// runners are sent to it a few at a time, and count as pending until it has placed them.
func (d *decision) room() warmer.Room {
	room := warmer.Room{Pending: d.countFree(d.isPending), MaxPending: d.Spec.MaxPending}
	switch {
	case d.Room.Loading:
		room.MaxPending = 0
	case !d.Room.Known:
		room.MaxPending = max(room.MaxPending, 1)
	case d.Room.Yielding:
		room.Fits, room.MaxPending = d.Room.Fits, 0
	default:
		room.Fits = d.Room.Fits
	}
	return room
}

// isPending reports whether a runner waits for a node, as opposed to being on its way to one.
func (d *decision) isPending(r *Runner) bool {
	heldByOthers := !runnerpod.IsGated(r.Pod) && len(r.Pod.Spec.SchedulingGates) > 0
	return !r.isBound() && (r.beyondRoom || !d.Room.Known || heldByOthers || r.isUnschedulable())
}
