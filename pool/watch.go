package pool

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/warmpool/warmpool/internal/runnerpod"
)

// gatherFor lets news that no job waits on pile up, so that a burst does not cost one pass for each status of each pod.
const gatherFor = 50 * time.Millisecond

type requestQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// podIndex holds the cache's own pods by pool. Listing them from the cache would copy each one in every pass.
type podIndex struct{ store toolscache.Indexer }

func newPodIndex() podIndex {
	byPool := func(object any) ([]string, error) {
		pod := object.(*corev1.Pod)
		return []string{pod.Namespace + "/" + pod.Labels[runnerpod.LabelPoolID]}, nil
	}
	return podIndex{toolscache.NewIndexer(toolscache.MetaNamespaceKeyFunc, toolscache.Indexers{indexPoolID: byPool})}
}

// of returns the pool's pods, which must not be changed.
func (x podIndex) of(st *state) []*corev1.Pod {
	objects, _ := x.store.ByIndex(indexPoolID, st.key.Namespace+"/"+st.id) // fails only for an unknown index
	pods := make([]*corev1.Pod, len(objects))
	for i, object := range objects {
		pods[i] = object.(*corev1.Pod)
	}
	return pods
}

// handler keeps the index, and wakes a pod's pool only once the index shows the change.
func (x podIndex) handler() handler.TypedEventHandler[*corev1.Pod, reconcile.Request] {
	wake := func(queue requestQueue, pod *corev1.Pod, delay time.Duration) {
		if pool, ours := runnerpod.PoolOf(pod); ours {
			queue.AddAfter(reconcile.Request{NamespacedName: pool}, delay)
		}
	}
	// The store fails only for an object without a name.
	return handler.TypedFuncs[*corev1.Pod, reconcile.Request]{
		CreateFunc: func(_ context.Context, e event.TypedCreateEvent[*corev1.Pod], queue requestQueue) {
			_ = x.store.Add(e.Object)
			wake(queue, e.Object, 0)
		},
		UpdateFunc: func(_ context.Context, e event.TypedUpdateEvent[*corev1.Pod], queue requestQueue) {
			_ = x.store.Update(e.ObjectNew)
			wake(queue, e.ObjectOld, gatherFor)
			wake(queue, e.ObjectNew, gatherFor)
		},
		DeleteFunc: func(_ context.Context, e event.TypedDeleteEvent[*corev1.Pod], queue requestQueue) {
			_ = x.store.Delete(e.Object)
			wake(queue, e.Object, gatherFor)
		},
	}
}

// setChanged leaves out a StatefulSet's counts of its pods, which the pods tell themselves.
func setChanged(e event.TypedUpdateEvent[client.Object]) bool {
	old, set := e.ObjectOld.(*appsv1.StatefulSet), e.ObjectNew.(*appsv1.StatefulSet)
	return old.UID != set.UID || old.Generation != set.Generation || old.Status.ObservedGeneration != set.Status.ObservedGeneration ||
		!old.DeletionTimestamp.Equal(set.DeletionTimestamp)
}
