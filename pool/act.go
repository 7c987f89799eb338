package pool

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warmpool/warmpool/api/v1alpha1"
	"github.com/warmpool/warmpool/githubapi"
	"github.com/warmpool/warmpool/launcher"
	"github.com/warmpool/warmpool/pool/internal/planner"
)

// task is an action with all that it needs of the pool, fixed at the moment of deciding.
type task struct {
	planner.Action
	state   *state
	link    *link
	sealKey launcher.Key
	jobPods bool
	hook    []client.Object
}

func (r *Reconciler) act(ctx context.Context, st *state, seen observation, plan planner.Plan) error {
	r.launch(st, seen, plan)
	r.wakeAt(st.key, seen.target.Until)
	if seen.Spec.Frozen {
		return nil
	}
	r.offer(st, capacity(st.config.pool, seen, plan))
	r.askOthersToYield(st, plan)

	var errs []error
	for _, scale := range plan.Scales {
		errs = append(errs, r.scale(ctx, st, seen, scale))
	}
	errs = append(errs, r.watchForStall(ctx, st, seen))
	if st.config.pool.Spec.JobPods == nil && st.config.set != nil && !plan.HasOutdated {
		errs = append(errs, r.removeHook(ctx, st))
	}
	if r.now().Sub(st.stored.at) >= saveHistoryEvery {
		r.saveHistory(ctx, st)
	}
	return errors.Join(errs...)
}

// launch starts the plan's calls about single pods and registrations.
func (r *Reconciler) launch(st *state, seen observation, plan planner.Plan) {
	actions := slices.DeleteFunc(slices.Clone(plan.Actions), func(action planner.Action) bool {
		// Another pool may have taken the room since it was counted.
		return action.Verb == planner.Admit && !r.opts.Nodes.Reserve(st.key, action.Pod.UID, action.Reason == planner.IntoRoom)
	})
	if len(actions) < len(plan.Actions) {
		r.wakeAfter(st.key, time.Second)
	}
	r.wakeAt(st.key, plan.WakeAt)
	st.locked(func() {
		st.ledger.Adopt(plan)
		st.yieldable = plan.Yieldable
		for _, action := range actions {
			st.ledger.Begin(action)
		}
		for _, runnerID := range plan.Strays {
			st.ledger.BeginSweep(runnerID)
		}
	})

	link := st.link
	jobPods := st.config.pool != nil && st.config.pool.Spec.JobPods != nil
	for _, action := range actions {
		t := task{Action: action, state: st, link: link, sealKey: st.sealKey, jobPods: jobPods, hook: st.config.hook}
		r.tasks.Go(func() { r.finish(t, r.perform(r.background, t)) })
	}
	for _, runnerID := range plan.Strays {
		r.tasks.Go(func() { r.sweep(st, link, runnerID) })
	}
	if jobPods {
		for _, podName := range seen.news.Abandoned {
			r.tasks.Go(func() { r.sweepAbandoned(r.background, st, podName) })
		}
	}
}

func (r *Reconciler) perform(ctx context.Context, t task) planner.Result {
	switch t.Verb {
	case planner.Admit:
		return r.admit(ctx, t)
	case planner.Deregister:
		return planner.Result{Err: t.link.remove(ctx, t.RunnerID)}
	}
	t.state.writes <- struct{}{}
	defer func() { <-t.state.writes }()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if t.Verb == planner.MarkIdle || t.Verb == planner.MarkBusy {
		return planner.Result{Err: r.mark(ctx, t)}
	}
	return planner.Result{Err: r.deletePod(ctx, t.Action)}
}

func (r *Reconciler) finish(t task, result planner.Result) {
	st := t.state
	if t.Verb == planner.Admit && result.Err != nil {
		r.opts.Nodes.Release(t.Pod.UID)
	}
	st.locked(func() {
		st.ledger.Finish(r.now(), t.Action, result)
		if t.Verb == planner.Deregister && result.Err == nil && !st.departed {
			r.metrics.retired(st.key, t.Reason)
		}
	})
	r.wakeAfter(st.key, gatherFor)

	log := st.log.WithValues("pod", t.Pod.Name, "podUID", t.Pod.UID, "action", t.Verb, "reason", t.Reason)
	switch {
	case errors.Is(result.Err, githubapi.ErrBusy):
		log.Info("Runner has a job and stays")
	case errors.Is(result.Err, planner.ErrPodChanged), r.background.Err() != nil:
	case result.Err != nil:
		log.Error(result.Err, "Action failed and will be retried")
	case t.Verb == planner.Admit:
		log.Info("Runner admitted", "runnerID", result.RunnerID)
	case t.Verb == planner.Deregister:
		log.Info("Runner retired", "runnerID", t.RunnerID)
	default:
		log.V(1).Info("Action done")
	}
}

// sweep removes a registration that no pod holds.
func (r *Reconciler) sweep(st *state, link *link, runnerID int64) {
	err := link.remove(r.background, runnerID)
	st.locked(func() { st.ledger.FinishSweep(r.now(), runnerID, err) })
	if err != nil {
		st.log.V(1).Info("Could not yet remove a registration that has no pod", "runnerID", runnerID, "error", err)
		r.wakeAfter(st.key, time.Second)
		return
	}
	st.log.Info("Removed a registration that has no pod", "runnerID", runnerID)
	r.Wake(st.key)
}

// capacity is the most runners that the pool tells GitHub it can supply.
func capacity(pool *v1alpha1.RunnerPool, seen observation, plan planner.Plan) int {
	if pool.Spec.GitHub.Capacity != v1alpha1.CapacitySchedulable || (!seen.Room.Known && !seen.Room.Loading) {
		return seen.Spec.MaxRunners
	}
	fits := seen.Room.Fits
	switch {
	case seen.Spec.CannotAdmit || seen.Starts.IsProbing():
		fits = 0
	case seen.Stalled:
		fits = min(fits, plan.Parked)
	}
	supply := plan.Load.Busy + plan.Load.Free - plan.Pending + fits
	if seen.Starts.IsProbing() {
		supply = max(supply, 1) // without a job, a pool that keeps nothing warm would never probe
	}
	return min(seen.Spec.MaxRunners, supply)
}

// askOthersToYield finds other pools' runners whose place would let this pool's waiting jobs start.
func (r *Reconciler) askOthersToYield(st *state, plan planner.Plan) {
	if len(plan.Stranded) == 0 {
		return
	}
	r.wakeAfter(st.key, 2*time.Second) // no event tells when another pool's runner becomes free
	var candidates []types.UID
	owners := map[types.UID]*state{}
	for _, other := range r.pools.all() {
		if other == st {
			continue
		}
		other.locked(func() {
			candidates = append(candidates, other.yieldable...)
			for _, uid := range other.yieldable {
				owners[uid] = other
			}
		})
	}
	for _, waiting := range plan.Stranded {
		for _, victim := range r.opts.Nodes.Victims(st.key, waiting, candidates) {
			if owner := owners[victim]; owner != nil {
				owner.locked(func() { owner.ledger.AskToYield(r.now(), victim) })
				r.Wake(owner.key)
			}
		}
	}
}
