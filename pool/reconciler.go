// Package pool reconciles RunnerPools: it observes a pool, has the planner decide, acts, and reports.
//
// Every call about a single pod, and every call to GitHub, runs as a task off the reconcile path, so a
// slow one delays no other decision. A finished task tells the pool's ledger and wakes the pool.
package pool

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/warmpool/warmpool/api/v1alpha1"
	"github.com/warmpool/warmpool/githubapi"
	"github.com/warmpool/warmpool/nodeaware"
	"github.com/warmpool/warmpool/pool/internal/planner"
)

const (
	// passTimeout bounds one reconcile, and callTimeout one call of a task to the API server.
	passTimeout = 30 * time.Second
	callTimeout = 15 * time.Second
	// lookAgainAfter is the longest that a pool goes unobserved.
	lookAgainAfter = 10 * time.Second
)

// Options are a Reconciler's dependencies.
type Options struct {
	LauncherImage string
	GitHub        *githubapi.Hub
	Nodes         *nodeaware.Tracker
	// OnGone is called when a pool has been deleted, for others to drop what they keep of it.
	OnGone     func(pool types.NamespacedName)
	Registerer prometheus.Registerer
	Clock      clock.Clock
	Log        logr.Logger
}

// Reconciler runs every pool that its manager's cache shows.
type Reconciler struct {
	opts    Options
	client  client.Client // reads from the cache
	live    client.Reader
	pods    podIndex
	events  events.EventRecorder
	crd     *crdWatch
	metrics *metrics
	pools   registry
	queue   atomic.Pointer[requestQueue]

	// Tasks and GitHub sessions outlive a reconcile, and end with background.
	background context.Context
	abort      context.CancelFunc
	tasks      sync.WaitGroup
	passes     sync.RWMutex // held for reading by each reconcile, so that stop can wait for them
	stopped    bool
}

// Reconcile takes one pool, and any deleted pools of the same name, one step further.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	r.passes.RLock()
	defer r.passes.RUnlock()
	if r.stopped {
		return reconcile.Result{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()

	pool := &v1alpha1.RunnerPool{}
	if err := r.client.Get(ctx, request.NamespacedName, pool); apierrors.IsNotFound(err) || pool.DeletionTimestamp != nil {
		pool = nil
	} else if err != nil {
		return reconcile.Result{}, err
	}

	var errs []error
	for _, st := range r.statesFor(request.NamespacedName, pool) {
		if st.isDeparted() {
			r.windDown(st)
		} else {
			errs = append(errs, r.run(ctx, st, pool))
		}
	}
	return reconcile.Result{}, errors.Join(errs...)
}

func (r *Reconciler) run(ctx context.Context, st *state, pool *v1alpha1.RunnerPool) error {
	r.wakeAfter(st.key, lookAgainAfter)
	if ready, err := r.takeOver(ctx, st); !ready {
		return err
	}
	r.configure(ctx, st, pool)

	seen, err := r.observe(ctx, st)
	if err != nil {
		return err
	}
	plan := planner.Decide(seen.Snapshot)
	err = r.act(ctx, st, seen, plan)
	return errors.Join(err, r.report(ctx, st, pool, seen, plan))
}

// Wake has a pool reconciled soon. It does nothing on a replica that does not lead.
func (r *Reconciler) Wake(pool types.NamespacedName) { r.wakeAfter(pool, 0) }

func (r *Reconciler) wakeAfter(pool types.NamespacedName, delay time.Duration) {
	if queue := r.queue.Load(); queue != nil {
		(*queue).AddAfter(reconcile.Request{NamespacedName: pool}, delay)
	}
}

func (r *Reconciler) wakeAt(pool types.NamespacedName, at time.Time) {
	if !at.IsZero() {
		r.wakeAfter(pool, at.Sub(r.now()))
	}
}

func (r *Reconciler) now() time.Time { return r.opts.Clock.Now() }
