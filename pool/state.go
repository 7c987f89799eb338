package pool

import (
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/warmpool/warmpool/api/v1alpha1"
	"github.com/warmpool/warmpool/internal/runnerpod"
	"github.com/warmpool/warmpool/launcher"
	"github.com/warmpool/warmpool/pool/internal/planner"
	"github.com/warmpool/warmpool/warmer"
)

// maxPodWrites bounds one pool's writes to pods that are under way, admissions aside.
const maxPodWrites = 16

// state is what the controller keeps of one pool. All of it can be lost.
type state struct {
	key    types.NamespacedName
	uid    types.UID
	id     string
	prefix string
	log    logr.Logger
	writes chan struct{} // a semaphore

	// These belong to the pool's reconcile, of which one runs at a time.
	caughtUp   bool
	config     config
	sealKey    launcher.Key
	link       *link
	written    map[string]writtenSet // by SetID
	refusedSet *problem
	stall      stall
	stored     storedHistory
	reported   reported
	hookGone   bool // the objects of jobPods are known not to exist
	lastPodsAt time.Time

	// These are shared with tasks, GitHub's callbacks and other pools.
	mu        sync.Mutex
	ledger    *planner.Ledger
	history   warmer.History
	heldBack  bool        // a limit, not the warm target, decides whether jobs start warm
	yieldable []types.UID // as of the last plan
	departed  bool
}

// writtenSet is the result of an own write, kept until the cache shows it.
type writtenSet struct {
	set *appsv1.StatefulSet
	at  time.Time
}

func newState(pool *v1alpha1.RunnerPool, log logr.Logger) *state {
	prefix := runnerpod.RunnerPrefix(pool)
	return &state{
		key:     types.NamespacedName{Namespace: pool.Namespace, Name: pool.Name},
		uid:     pool.UID,
		id:      runnerpod.PoolID(pool),
		prefix:  prefix,
		log:     log.WithValues("namespace", pool.Namespace, "pool", pool.Name),
		writes:  make(chan struct{}, maxPodWrites),
		written: map[string]writtenSet{},
		ledger:  planner.NewLedger(prefix),
	}
}

// locked runs f with the shared fields to itself. f must not do I/O.
func (st *state) locked(f func()) {
	st.mu.Lock()
	defer st.mu.Unlock()
	f()
}

func (st *state) isDeparted() (departed bool) {
	st.locked(func() { departed = st.departed })
	return departed
}

// registry holds the states. A name has several while a deleted pool's jobs finish beside its successor.
type registry struct {
	mu     sync.Mutex
	states []*state
}

func (g *registry) all() []*state {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.states)
}

func (g *registry) named(key types.NamespacedName) []*state {
	return slices.DeleteFunc(g.all(), func(st *state) bool { return st.key != key })
}

func (g *registry) add(st *state) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.states = append(g.states, st)
}

func (g *registry) remove(st *state) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.states = slices.DeleteFunc(g.states, func(other *state) bool { return other == st })
}
