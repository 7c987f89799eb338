package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warmpool/warmpool/githubapi"
	"github.com/warmpool/warmpool/internal/runnerpod"
	"github.com/warmpool/warmpool/launcher"
	"github.com/warmpool/warmpool/pool/internal/planner"
)

// doubtLimit is how long a patch of unknown outcome is repeated before GitHub is asked to settle it.
const doubtLimit = 30 * time.Second

// credential is a registration on its way to a pod.
type credential struct {
	runnerID    int64
	annotations map[string]string
}

// admit turns a parked pod into a runner: one call to GitHub, one patch.
func (r *Reconciler) admit(ctx context.Context, t task) planner.Result {
	if t.jobPods {
		if err := r.sweepBeforeAdmission(ctx, t.Pod); err != nil {
			return planner.Result{Err: err}
		}
	}
	name := runnerpod.RunnerName(t.state.prefix, t.Pod.UID)
	registration, err := t.link.client.Register(ctx, name)
	if err != nil {
		return planner.Result{Err: err}
	}
	sealed, err := launcher.Seal(t.sealKey, string(t.Pod.UID), registration.JITConfig)
	if err == nil {
		err = r.attach(ctx, t, credential{runnerID: registration.ID, annotations: map[string]string{
			runnerpod.AnnotationRunnerName:   name,
			runnerpod.AnnotationRunnerID:     strconv.FormatInt(registration.ID, 10),
			runnerpod.AnnotationAdmittedAt:   r.now().UTC().Format(time.RFC3339),
			runnerpod.AnnotationSealedConfig: sealed,
			planner.AnnotationRegisteredAs:   t.link.registeredAs(),
		}})
	}
	return planner.Result{RunnerID: registration.ID, Err: err}
}

// attach returns only when it knows whether the pod can use the credential, because until then the pod
// has to count as admitted. Repeating the patch is safe: its resource version lets only one through.
func (r *Reconciler) attach(ctx context.Context, t task, c credential) error {
	pod, began := t.Pod, r.now()
	for pause := time.Duration(0); ; pause = min(2*pause+50*time.Millisecond, 5*time.Second) {
		patchErr := r.patchAdmission(ctx, t, pod, c)
		if patchErr == nil {
			return nil
		}
		live, known, err := r.outcome(ctx, pod, c.runnerID, patchErr)
		if known {
			return err
		}
		pod = live

		if r.now().Sub(began) > doubtLimit {
			if err := t.link.remove(ctx, c.runnerID); err == nil {
				return fmt.Errorf("admitting pod %s: %w", pod.Name, patchErr)
			} else if errors.Is(err, githubapi.ErrBusy) {
				return nil
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-r.opts.Clock.After(pause):
		}
	}
}

// outcome looks at the pod after a failed patch. Unless the outcome is known, it returns the pod to patch next.
func (r *Reconciler) outcome(ctx context.Context, pod *corev1.Pod, runnerID int64, patchErr error) (next *corev1.Pod, known bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	live := &corev1.Pod{}
	switch err := r.live.Get(ctx, client.ObjectKeyFromObject(pod), live); {
	case apierrors.IsNotFound(err), err == nil && live.UID != pod.UID:
		return nil, true, planner.ErrPodChanged
	case err != nil:
		return pod, false, nil
	case runnerpod.RunnerID(live) == runnerID:
		return nil, true, nil
	case live.DeletionTimestamp != nil || !runnerpod.IsGated(live):
		return nil, true, planner.ErrPodChanged
	case isRefusal(patchErr) && !apierrors.IsConflict(patchErr):
		return nil, true, fmt.Errorf("admitting pod %s: %w", pod.Name, patchErr)
	}
	return live, false, nil
}

// admissionPatch is a merge patch.
type admissionPatch struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		SchedulingGates []corev1.PodSchedulingGate `json:"schedulingGates"`
		Affinity        *corev1.Affinity           `json:"affinity,omitempty"`
	} `json:"spec"`
}

// patchAdmission attaches the credential, steers the pod away from bad nodes, and lifts our gate and no other.
func (r *Reconciler) patchAdmission(ctx context.Context, t task, pod *corev1.Pod, c credential) error {
	patch := admissionPatch{Metadata: metav1.ObjectMeta{
		UID:             pod.UID,
		ResourceVersion: pod.ResourceVersion,
		Labels:          map[string]string{runnerpod.LabelState: runnerpod.Starting.String()},
		Annotations:     c.annotations,
	}}
	patch.Spec.SchedulingGates = slices.DeleteFunc(slices.Clone(pod.Spec.SchedulingGates), func(gate corev1.PodSchedulingGate) bool {
		return gate.Name == runnerpod.Gate
	})
	patch.Spec.Affinity = r.opts.Nodes.Steer(t.state.key, pod)

	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return r.client.Patch(ctx, podRef(pod), mergePatch(patch))
}
