package pool

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/warmpool/warmpool/api/v1alpha1"
	"github.com/warmpool/warmpool/internal/crdcheck"
	"github.com/warmpool/warmpool/internal/runnerpod"
)

const (
	indexPoolID = "poolID"
	workers     = 16
	// drainTimeout is how long tasks may go on after the controller is told to stop.
	drainTimeout = 5 * time.Second
)

// CacheOptions limits a manager's cache to the given namespaces, or none for all, and to warmpool's own objects.
func CacheOptions(namespaces []string) (cache.Options, error) {
	ours, err := labels.NewRequirement(runnerpod.LabelSet, selection.Exists, nil)
	if err != nil {
		return cache.Options{}, err
	}
	own := cache.ByObject{Label: labels.NewSelector().Add(*ours), Transform: cache.TransformStripManagedFields()}
	options := cache.Options{
		ByObject: map[client.Object]cache.ByObject{&corev1.Pod{}: own, &appsv1.StatefulSet{}: own},
		// A cached read of any other kind, a Secret above all, would start a cluster-wide watch.
		ReaderFailOnMissingInformer: true,
	}
	if len(namespaces) > 0 {
		options.DefaultNamespaces = map[string]cache.Config{}
	}
	for _, namespace := range namespaces {
		options.DefaultNamespaces[namespace] = cache.Config{}
	}
	return options, nil
}

// Setup adds a Reconciler to a manager whose cache has CacheOptions.
func Setup(ctx context.Context, mgr manager.Manager, opts Options) (*Reconciler, error) {
	discoverer, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	r := &Reconciler{
		opts:    opts,
		client:  client.WithFieldOwner(mgr.GetClient(), "warmpool"),
		live:    mgr.GetAPIReader(),
		events:  mgr.GetEventRecorder("warmpool"),
		crd:     &crdWatch{checker: crdcheck.New(discoverer.RESTClient()), log: opts.Log},
		pods:    newPodIndex(),
		metrics: newMetrics(opts.Registerer),
	}
	r.background, r.abort = context.WithCancel(context.WithoutCancel(ctx))

	// Asked for now, so that a replica that does not lead reads the pods too, and is not ready if it cannot.
	if _, err := mgr.GetCache().GetInformer(ctx, &corev1.Pod{}); err != nil {
		return nil, fmt.Errorf("watching pods: %w", err)
	}
	if err := mgr.GetFieldIndexer().IndexField(ctx, &appsv1.StatefulSet{}, indexPoolID, poolIDOf); err != nil {
		return nil, fmt.Errorf("indexing StatefulSets: %w", err)
	}
	if err := mgr.Add(manager.RunnableFunc(r.runUntilStopped)); err != nil {
		return nil, err
	}
	return r, builder.ControllerManagedBy(mgr).
		For(&v1alpha1.RunnerPool{}).
		Owns(&appsv1.StatefulSet{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: setChanged})).
		WatchesRawSource(source.Kind(mgr.GetCache(), &corev1.Pod{}, r.pods.handler())).
		WatchesRawSource(source.Func(func(_ context.Context, queue requestQueue) error {
			r.queue.Store(&queue)
			return nil
		})).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, lookAgainAfter),
		}).
		Complete(r)
}

func poolIDOf(object client.Object) []string {
	return []string{object.GetLabels()[runnerpod.LabelPoolID]}
}

// runUntilStopped runs on the leader. The manager gives up the lease only after it has returned,
// so the next leader finds every message session closed.
func (r *Reconciler) runUntilStopped(ctx context.Context) error {
	r.crd.watch(ctx, r.opts.Clock)

	r.passes.Lock()
	r.stopped = true
	r.passes.Unlock()

	for _, st := range r.pools.all() {
		st.link.stopListening()
		r.tasks.Go(func() { r.saveHistory(r.background, st) })
	}
	drained := make(chan struct{})
	go func() {
		r.tasks.Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-r.opts.Clock.After(drainTimeout):
	}
	r.abort()
	<-drained
	return nil
}
