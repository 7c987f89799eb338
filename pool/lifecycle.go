package pool

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warmpool/warmpool/api/v1alpha1"
	"github.com/warmpool/warmpool/evictions"
	"github.com/warmpool/warmpool/internal/runnerpod"
	"github.com/warmpool/warmpool/pool/internal/planner"
)

// giveUpAfter is how long a deleted pool's registrations are pursued after its last pod has gone.
// GitHub removes what is left within a day.
const giveUpAfter = 15 * time.Minute

// statesFor returns the states of a name, after seeing off a pool that has gone and taking on a new one.
func (r *Reconciler) statesFor(key types.NamespacedName, pool *v1alpha1.RunnerPool) []*state {
	states, known := r.pools.named(key), false
	for _, st := range states {
		switch {
		case st.isDeparted():
		case pool != nil && pool.UID == st.uid:
			known = true
		default:
			r.depart(st)
		}
	}
	if pool != nil && !known {
		st := newState(pool, r.opts.Log)
		r.pools.add(st)
		states = append(states, st)
	}
	return states
}

// takeOver waits until the cache shows all that an earlier controller wrote, since a new ledger knows none of it.
// Nothing is decided on a cache that shows an admitted pod as parked, or a scale-in as not yet made.
func (r *Reconciler) takeOver(ctx context.Context, st *state) (ready bool, err error) {
	if st.caughtUp {
		return true, nil
	}
	var livePods corev1.PodList
	var liveSets appsv1.StatefulSetList
	for _, list := range []client.ObjectList{&livePods, &liveSets} {
		if err := r.live.List(ctx, list, st.ownObjects()...); err != nil {
			return false, fmt.Errorf("reading the pool's objects: %w", err)
		}
	}
	sets, err := r.cachedSets(ctx, st)
	if err != nil {
		return false, err
	}
	if st.caughtUp = showsPods(r.pods.of(st), livePods.Items) && showsSets(sets, liveSets.Items); !st.caughtUp {
		r.wakeAfter(st.key, time.Second)
	}
	return st.caughtUp, nil
}

func (st *state) ownObjects() []client.ListOption {
	return []client.ListOption{
		client.InNamespace(st.key.Namespace),
		client.MatchingLabels{runnerpod.LabelPoolID: st.id},
		client.HasLabels{runnerpod.LabelSet},
	}
}

func showsPods(cached []*corev1.Pod, live []corev1.Pod) bool {
	states := make(map[types.UID]runnerpod.State, len(cached))
	for _, pod := range cached {
		states[pod.UID] = runnerpod.StateOf(pod)
	}
	for i := range live {
		if states[live[i].UID] < runnerpod.StateOf(&live[i]) {
			return false
		}
	}
	return true
}

func showsSets(cached, live []appsv1.StatefulSet) bool {
	return slices.IndexFunc(live, func(set appsv1.StatefulSet) bool { return !showsSet(cached, &set) }) < 0
}

func showsSet(cached []appsv1.StatefulSet, set *appsv1.StatefulSet) bool {
	return slices.ContainsFunc(cached, func(shown appsv1.StatefulSet) bool {
		return shown.UID == set.UID && shown.Generation >= set.Generation
	})
}

// depart frees the name of a deleted pool for a successor. The credential stays in memory, to deregister with:
// there is no finalizer, so its Secret may be gone already.
func (r *Reconciler) depart(st *state) {
	st.log.Info("Pool deleted; deregistering its runners and letting jobs finish")
	st.link.stopListening()
	st.locked(func() {
		st.departed, st.yieldable = true, nil
		st.ledger.Disconnected()
	})
	st.lastPodsAt = r.now()
	r.opts.Nodes.Forget(st.key)
	r.forget(st.key)
}

func (r *Reconciler) forget(pool types.NamespacedName) {
	r.metrics.forget(pool)
	r.opts.GitHub.Forget(pool.Namespace, pool.Name)
	r.opts.OnGone(pool)
}

// windDown runs a deleted pool as one with a maximum of zero, until nothing of it is left.
func (r *Reconciler) windDown(st *state) {
	pods, now := r.pods.of(st), r.now()
	if len(pods) > 0 {
		st.lastPodsAt = now
	}
	var seen observation
	var settled bool
	st.locked(func() {
		spec := planner.Spec{CannotAdmit: true, StartTimeout: giveUpAfter}
		seen.Snapshot, seen.news = st.ledger.Observe(now, spec, nil, pods)
		settled = st.ledger.IsSettled()
	})
	plan := planner.Decide(seen.Snapshot)
	r.launch(st, seen, plan)
	if !settled && now.Sub(st.lastPodsAt) < giveUpAfter {
		r.wakeAfter(st.key, lookAgainAfter)
		return
	}

	r.pools.remove(st)
	r.closeLink(st.link)
	if len(r.pools.named(st.key)) == 0 {
		r.forget(st.key) // again, for the series that deregistering brought back
	}
}

// RunnerLost has a lost runner deregistered and replaced. It is no licence to delete its pod.
func (r *Reconciler) RunnerLost(loss evictions.Loss) {
	for _, st := range r.pools.named(loss.Pool) {
		if st.id != loss.PoolID {
			continue
		}
		st.locked(func() {
			st.ledger.Lost(loss.PodUID, loss.RunnerID)
			if loss.Cause == evictions.Refused && loss.Fault != evictions.FaultNode {
				st.ledger.Unrunnable(r.now(), loss.PodUID, loss.Message)
			}
		})
	}
	r.Wake(loss.Pool)
}

// Dismissed reports whether a pod's end is no loss: it was retired, its job was complete, or its pool is gone.
func (r *Reconciler) Dismissed(pod types.UID) (dismissed bool) {
	for _, st := range r.pools.all() {
		st.locked(func() { dismissed = dismissed || st.ledger.Dismissed(pod) || (st.departed && st.ledger.Knows(pod)) })
	}
	return dismissed
}
