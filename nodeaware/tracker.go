// Package nodeaware says which nodes can take a pool's runner, how many more fit, which nodes to avoid,
// and why.
//
// It keeps a ledger of each node's free room, moved by watch events. Runners that are admitted and not
// yet bound are booked into it, so two pools never count the same room. It models selectors, node
// affinity, taints and requests; on everything else the scheduler's verdict wins. What it cannot read it
// reports, and nothing is refused or avoided on that account.
package nodeaware

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	metricsclient "k8s.io/metrics/pkg/client/clientset/versioned"
	"k8s.io/utils/clock"
)

// Options configures a Tracker. Only Client is required.
type Options struct {
	Client kubernetes.Interface
	// Metrics reads the nodes' live use, every MetricsInterval (15 s by default).
	Metrics         metricsclient.Interface
	MetricsInterval time.Duration
	// Namespaces are those that pools may be in; none means all. Nodes and pods are always read cluster-wide.
	Namespaces []string
	Registerer prometheus.Registerer
	Log        logr.Logger
	Clock      clock.WithTicker
	// OnChange is called, with no lock held, when an answer about a pool may have changed.
	OnChange func(pool types.NamespacedName)
}

// Tracker answers questions about nodes. Its methods are safe for concurrent use and do no I/O.
type Tracker struct {
	clock    clock.WithTicker
	log      logr.Logger
	onChange func(types.NamespacedName)
	readers  []reader
	wake     chan struct{}

	mu      sync.Mutex
	cluster *cluster
}

// New returns a Tracker that is loading until it is started.
func New(options Options) *Tracker {
	if options.Clock == nil {
		options.Clock = clock.RealClock{}
	}
	t := &Tracker{
		clock:    options.Clock,
		log:      options.Log,
		onChange: options.OnChange,
		wake:     make(chan struct{}, 1),
		cluster:  newCluster(options.Clock),
	}
	t.addFeeds(options.Client, options.Namespaces)
	if options.Metrics != nil {
		t.readers = append(t.readers, &usagePoller{t, options.Metrics, cmp.Or(options.MetricsInterval, defaultMetricsInterval)})
	}
	if options.Registerer != nil {
		options.Registerer.MustRegister(collector{t})
	}
	return t
}

// Survey reads the cluster once and returns a Tracker that needs no Start and is not kept up. What could
// not be read shows in Room.Blind. With no namespaces, LimitRanges are read from all.
func Survey(ctx context.Context, client kubernetes.Interface, metrics metricsclient.Interface, namespaces ...string) *Tracker {
	t := New(Options{Client: client, Metrics: metrics, Namespaces: namespaces})
	for _, r := range t.readers {
		r.once(ctx)
	}
	return t
}

// Start keeps the Tracker up to date until ctx ends. It never fails: what cannot be read is tried again.
func (t *Tracker) Start(ctx context.Context) error {
	var readers sync.WaitGroup
	for _, r := range t.readers {
		readers.Go(func() { r.run(ctx) })
	}
	t.keepTime(ctx)
	readers.Wait()
	return nil
}

// Track starts or updates the count for a pool. It is cheap when the shape has not changed.
func (t *Tracker) Track(key types.NamespacedName, shape Shape) {
	t.update(func() { t.cluster.track(key, shape) })
}

// Forget drops a pool, its metrics and the room that it holds.
func (t *Tracker) Forget(key types.NamespacedName) {
	t.update(func() { t.cluster.forget(key) })
}

// Room counts the pool's room. That of a pool that is not tracked is unknown.
func (t *Tracker) Room(key types.NamespacedName) (room Room) {
	t.withPool(key, func(p *pool) {
		room = t.cluster.room(p)
		// The caller may act on a count that is undone before the next news, and must hear of that too.
		p.retell = p.retell || min(room.Fits, plenty) < p.told.fits
	})
	return room
}

// Explain says in one line how many nodes fit the pool's runner and why the others do not.
func (t *Tracker) Explain(key types.NamespacedName) (line string) {
	t.withPool(key, func(p *pool) { line = t.cluster.explain(p) })
	return line
}

// Avoided reports whether runners should stay off a node, with a reason such as "DiskPressure".
func (t *Tracker) Avoided(node string) (reason string, avoided bool) {
	t.update(func() {
		if n := t.cluster.nodesByName[node]; n != nil {
			reason = n.avoided.String()
		}
	})
	return reason, reason != ""
}

// Reserve takes room for a pod that is about to be admitted, until it is bound, gone or released. With
// mustFit it refuses when there is none. Without, it refuses only a second runner with a Companion that
// would have to wait for a node. While room is unknown it never refuses.
func (t *Tracker) Reserve(key types.NamespacedName, podUID types.UID, mustFit bool) bool {
	ok := true
	t.withPool(key, func(p *pool) { ok = t.cluster.reserve(p, podUID, mustFit) })
	return ok
}

// Release gives back the room of a pod that was reserved and then not admitted.
func (t *Tracker) Release(podUID types.UID) {
	t.update(func() { t.cluster.release(podUID) })
}

// Steer returns the whole affinity that a gated pod should be admitted with, or nil if its own will do.
// Avoided nodes are excluded by a required term when the pod fits a healthy node, and by a preferred one
// otherwise, because Karpenter launches nothing for a pod that requires anything of a node's name.
func (t *Tracker) Steer(key types.NamespacedName, gated *corev1.Pod) (affinity *corev1.Affinity) {
	t.withPool(key, func(p *pool) { affinity = t.cluster.steer(p, gated).applyTo(gated.Spec.Affinity) })
	return affinity
}

// StaleExclusion reports whether an admitted pod waits for a node because of steering that no longer
// holds. Its affinity is frozen, so the mend is to replace it.
func (t *Tracker) StaleExclusion(key types.NamespacedName, admitted *corev1.Pod) (stale bool) {
	t.withPool(key, func(p *pool) {
		t.cluster.settle()
		cl := t.cluster.claimsByUID[admitted.UID]
		stale = cl != nil && admitted.Spec.NodeName == "" && t.cluster.known() && t.cluster.staleExclusion(p, cl)
	})
	return stale
}

// Strike has a node avoided for a while, because it evicted or refused a runner through its own fault.
func (t *Tracker) Strike(node, reason string) {
	var fresh bool
	var ban time.Duration
	t.update(func() {
		fresh = !t.cluster.nodeNamed(node).strikes.active(t.clock.Now())
		ban = t.cluster.strike(node).strikes.ban
	})
	if fresh {
		t.log.Info("Avoiding a node that lost a runner", "node", node, "reason", reason, "duration", ban)
	}
}

// Victims picks the fewest candidates, all on one node, whose leaving lets an admitted pod of the pool
// fit, and holds their room for it. It picks none if the pod fits already or would not fit anyway.
// Candidates that are themselves waiting for a node are returned too if they could take that room.
// Asking again gives the same answer, less those that are gone or no longer candidates.
func (t *Tracker) Victims(key types.NamespacedName, waiting *corev1.Pod, candidates []types.UID) (victims []types.UID) {
	t.withPool(key, func(p *pool) {
		t.cluster.settle()
		if cl := t.cluster.claimsByUID[waiting.UID]; cl != nil && t.cluster.known() {
			victims = t.cluster.victims(p, cl, sets.New(candidates...))
		}
	})
	return victims
}

// update runs f under the lock, and has pools told if it changed anything.
func (t *Tracker) update(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f()
	if t.cluster.untold {
		select {
		case t.wake <- struct{}{}:
		default:
		}
	}
}

func (t *Tracker) withPool(key types.NamespacedName, f func(*pool)) (tracked bool) {
	t.update(func() {
		var p *pool
		if p, tracked = t.cluster.pools[key]; tracked {
			f(p)
		}
	})
	return tracked
}

// report notes whether a source can be read, and logs when that changes.
func (t *Tracker) report(s source, err error) {
	var before, after string
	t.update(func() {
		before = t.cluster.sources[s].problem
		t.cluster.setSource(s, err)
		after = t.cluster.sources[s].problem
	})
	switch {
	case before == "" && after != "":
		t.log.Info("Going on without part of the cluster's state", "problem", after)
	case before != "" && after == "":
		t.log.Info("Reading part of the cluster's state again", "resource", s.resource)
	}
}
