package pool

import (
	"context"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warmpool/warmpool/internal/manifests"
)

// The container hook gives its pods, Jobs and Secrets no owner, so a runner that is killed leaves them behind.
// They are known only by the name of the runner's pod, which the next runner of that ordinal will have too.

var leftoverKinds = []schema.GroupVersionKind{
	corev1.SchemeGroupVersion.WithKind("Pod"),
	batchv1.SchemeGroupVersion.WithKind("Job"),
	corev1.SchemeGroupVersion.WithKind("Secret"),
}

// leftoverTimeout bounds a sweep.
const leftoverTimeout = 30 * time.Second

// sweepBeforeAdmission clears an ordinal. The pod is still parked, so whatever bears its name is an earlier pod's.
func (r *Reconciler) sweepBeforeAdmission(ctx context.Context, pod *corev1.Pod) error {
	return r.sweepLeftovers(ctx, pod.Namespace, pod.Name, func() bool { return true })
}

// sweepAbandoned frees what a lost runner's job held, without waiting for its ordinal to be needed again.
func (r *Reconciler) sweepAbandoned(ctx context.Context, st *state, podName string) {
	err := r.sweepLeftovers(ctx, st.key.Namespace, podName, func() (unused bool) {
		st.locked(func() { unused = !st.ledger.IsAdmitted(podName) })
		return unused
	})
	if err != nil {
		st.log.Error(err, "Leftovers stay until the ordinal is admitted again", "pod", podName)
	}
}

// sweepLeftovers lists first, then asks whether the name is unused, then deletes by UID.
// In that order it cannot hit the objects of a runner that is admitted meanwhile.
func (r *Reconciler) sweepLeftovers(ctx context.Context, namespace, podName string, isUnused func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, leftoverTimeout)
	defer cancel()
	for _, kind := range leftoverKinds {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		err := r.live.List(ctx, list, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: manifests.JobLeftovers(podName)})
		if err != nil {
			return fmt.Errorf("looking for what %s left behind: %w", podName, err)
		}
		if !isUnused() {
			return nil
		}
		for i := range list.Items {
			leftover := &list.Items[i]
			leftover.SetGroupVersionKind(kind)
			// No grace: the job is over, and the next one needs this pod's name.
			err := r.client.Delete(ctx, leftover, client.Preconditions{UID: &leftover.UID},
				client.GracePeriodSeconds(0), client.PropagationPolicy(metav1.DeletePropagationBackground))
			if client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("deleting %s %s, which %s left behind: %w", kind.Kind, leftover.Name, podName, err)
			}
		}
	}
	return nil
}
