package pool

import (
	"context"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warmpool/warmpool/internal/manifests"
	"github.com/warmpool/warmpool/internal/runnerpod"
)

const (
	// stalledAfter is how long a StatefulSet may make no headway before the cause is looked for.
	stalledAfter = 3 * time.Second
	// annotationNudged is changed to make the StatefulSet controller try again. Its own back-off grows to minutes.
	annotationNudged = "warmpool.dev/nudged-at"
	maxEvents        = 50
)

// stall follows a StatefulSet that has fewer pods than it should. Its status never says why.
type stall struct {
	fewest  int // missing pods, at best, since it began
	checkAt time.Time
	nudged  bool
	cause   *problem
}

func (r *Reconciler) watchForStall(ctx context.Context, st *state, seen observation) error {
	set := seen.set(seen.Spec.SetID)
	missing := missingPods(set, seen)
	switch {
	case missing == 0:
		st.stall = stall{}
		return nil
	case st.stall.cause == nil && (st.stall.checkAt.IsZero() || missing < st.stall.fewest):
		st.stall = stall{fewest: missing, checkAt: seen.Now.Add(stalledAfter)}
	}
	defer func() { r.wakeAt(st.key, st.stall.checkAt) }()
	if seen.Now.Before(st.stall.checkAt) {
		return nil
	}
	st.stall.checkAt = seen.Now.Add(stalledAfter)

	if err := r.tryPod(ctx, set); err != nil {
		st.stall.cause, st.stall.nudged = refusal(err.Error()), false
		return nil
	}
	// A pod would pass now. If the last nudge did not help either, something else is refused, such as a claim.
	st.stall.cause = nil
	if st.stall.nudged && missing >= st.stall.fewest {
		st.stall.cause = r.lastFailedCreate(ctx, set)
	}
	st.stall.nudged, st.stall.fewest = true, missing
	var patch metadataPatch
	patch.Metadata.UID = set.UID
	patch.Metadata.Annotations = map[string]*string{annotationNudged: new(seen.Now.UTC().Format(time.RFC3339))}
	return client.IgnoreNotFound(r.client.Patch(ctx, setRef(set), mergePatch(patch)))
}

func missingPods(set *appsv1.StatefulSet, seen observation) int {
	if set == nil || set.DeletionTimestamp != nil {
		return 0
	}
	replicas := int(*set.Spec.Replicas)
	missing := replicas
	for i := range seen.Runners {
		pod := seen.Runners[i].Pod
		if ordinal, _ := runnerpod.Ordinal(pod.Name); ordinal < replicas && pod.Labels[runnerpod.LabelSet] == seen.Spec.SetID {
			missing--
		}
	}
	return missing
}

// tryPod asks the API server whether it would take a pod of the set. A dry run meets validation, policy and quota alike.
func (r *Reconciler) tryPod(ctx context.Context, set *appsv1.StatefulSet) error {
	return r.client.Create(ctx, manifests.TrialPod(set), client.DryRunAll)
}

func (r *Reconciler) lastFailedCreate(ctx context.Context, set *appsv1.StatefulSet) *problem {
	var events corev1.EventList
	err := r.live.List(ctx, &events, client.InNamespace(set.Namespace), client.Limit(maxEvents),
		client.MatchingFields{"involvedObject.uid": string(set.UID), "reason": "FailedCreate"})
	if err != nil {
		return nil
	}
	var last *corev1.Event
	for i := range events.Items {
		if event := &events.Items[i]; last == nil || last.LastTimestamp.Before(&event.LastTimestamp) {
			last = event
		}
	}
	// The recorder repeats an event at least every five minutes while its cause lasts.
	if last == nil || r.now().Sub(last.LastTimestamp.Time) > 6*time.Minute {
		return nil
	}
	return refusal(last.Message)
}

// refusal keeps the part of the API server's message that names the cause.
func refusal(message string) *problem {
	if _, cause, found := strings.Cut(message, "is forbidden: "); found {
		message = cause
	}
	if strings.Contains(message, "exceeded quota") {
		return &problem{reasonQuota, "no pod can be made: " + message + "; raise that ResourceQuota, or lower standby or minIdle"}
	}
	return &problem{reasonPodsRefused, "no pod can be made: " + message}
}
