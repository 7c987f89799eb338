package pool

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warmpool/warmpool/internal/manifests"
	"github.com/warmpool/warmpool/internal/runnerpod"
	"github.com/warmpool/warmpool/nodeaware"
	"github.com/warmpool/warmpool/pool/internal/planner"
	"github.com/warmpool/warmpool/warmer"
)

// trustWritesFor is how long an own write stands in for the cache before the API server is asked again.
const trustWritesFor = 30 * time.Second

// observation is the planner's snapshot, with what acting and reporting need besides.
type observation struct {
	planner.Snapshot
	news   planner.News
	sets   []appsv1.StatefulSet
	wanted *appsv1.StatefulSet // the set that new runners come from, or nil
	target warmer.Target
	room   nodeaware.Room
}

func (r *Reconciler) observe(ctx context.Context, st *state) (observation, error) {
	sets, err := r.cachedSets(ctx, st)
	if err != nil {
		return observation{}, err
	}
	pods, now := r.pods.of(st), r.now()
	seen := observation{sets: st.withOwnWrites(now, sets)}
	seen.wanted = wantedSet(st.config, seen.sets)
	planned := make([]planner.Set, len(seen.sets))
	for i := range seen.sets {
		planned[i] = planner.SetOf(&seen.sets[i])
	}

	hasNeighbours := len(r.pools.all()) > 1
	st.locked(func() {
		if st.link.isConnected() {
			st.history.Observe(now)
		}
		seen.target = st.config.policy.Target(now, &st.history)
		seen.Snapshot, seen.news = st.ledger.Observe(now, st.spec(seen.wanted, seen.target, hasNeighbours), planned, pods)
		for _, took := range seen.news.StartTimes {
			st.history.RunnerStarted(took)
		}
	})
	seen.Stalled = st.stall.cause != nil
	seen.AtQuota = seen.Stalled && st.stall.cause.reason == reasonQuota
	r.observeNodes(st, &seen)
	return seen, nil
}

// cachedSets returns the pool's StatefulSets. They share memory with the cache, and must not be changed.
func (r *Reconciler) cachedSets(ctx context.Context, st *state) ([]appsv1.StatefulSet, error) {
	var sets appsv1.StatefulSetList
	err := r.client.List(ctx, &sets,
		client.InNamespace(st.key.Namespace), client.MatchingFields{indexPoolID: st.id}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("reading the cache: %w", err)
	}
	return sets.Items, nil
}

// withOwnWrites puts the result of each write in the place of what the cache still shows.
func (st *state) withOwnWrites(now time.Time, sets []appsv1.StatefulSet) []appsv1.StatefulSet {
	for id, written := range st.written {
		if showsSet(sets, written.set) {
			delete(st.written, id)
			continue
		}
		if now.Sub(written.at) > trustWritesFor {
			// The set was deleted, or the cache is far behind. This pass goes on; the next one finds out.
			delete(st.written, id)
			st.caughtUp = false
		}
		sets = slices.DeleteFunc(sets, func(set appsv1.StatefulSet) bool { return set.Name == written.set.Name })
		sets = append(sets, *written.set)
	}
	return sets
}

// wantedSet falls back on the newest existing set, so that a bad edit disturbs nothing.
func wantedSet(config config, sets []appsv1.StatefulSet) *appsv1.StatefulSet {
	if config.set != nil {
		return config.set
	}
	var newest *appsv1.StatefulSet
	for i := range sets {
		if sets[i].Name == runnerpod.SetName(config.pool) {
			return &sets[i]
		}
		if newest == nil || newest.CreationTimestamp.Before(&sets[i].CreationTimestamp) {
			newest = &sets[i]
		}
	}
	return newest
}

func (st *state) spec(wanted *appsv1.StatefulSet, target warmer.Target, hasNeighbours bool) planner.Spec {
	pool := &st.config.pool.Spec
	spec := planner.Spec{
		Warm:          target.Warm,
		MaxRunners:    int(*pool.MaxRunners),
		Standby:       int(*pool.Standby),
		MaxPending:    int(*pool.MaxPending),
		Cooldown:      pool.Cooldown.Duration,
		StartTimeout:  pool.StartTimeout.Duration,
		MaxIdleAge:    pool.MaxIdleAge.Duration,
		Yield:         *pool.Yield,
		RegisteredAs:  st.link.registeredAs(),
		HasNeighbours: hasNeighbours,
		CannotAdmit:   wanted == nil || st.sealKey == "" || !st.link.canMint(),
		Frozen:        st.config.outdatedCRD != nil,
	}
	if wanted != nil {
		set := planner.SetOf(wanted)
		spec.SetID, spec.TemplateHash = set.ID, set.TemplateHash
	}
	return spec
}

func (r *Reconciler) observeNodes(st *state, seen *observation) {
	if seen.wanted == nil {
		return
	}
	nodes := r.opts.Nodes
	nodes.Track(st.key, nodeaware.Shape{Template: &seen.wanted.Spec.Template, Companion: manifests.JobPodRequests(st.config.pool)})
	seen.room = nodes.Room(st.key)
	seen.Room = planner.Room{Known: seen.room.Known, Loading: seen.room.Loading, Fits: seen.room.Fits, Yielding: seen.room.Yielding}
	for i := range seen.Runners {
		switch runner := &seen.Runners[i]; {
		case !runner.IsAdmitted():
		case runner.Pod.Spec.NodeName != "":
			_, runner.OnAvoidedNode = nodes.Avoided(runner.Pod.Spec.NodeName)
			runner.AgainstAdvice = runner.OnAvoidedNode && nodeaware.WentAgainstAdvice(runner.Pod)
		case !runnerpod.IsGated(runner.Pod):
			runner.StaleExclusion = nodes.StaleExclusion(st.key, runner.Pod)
		}
	}
}
