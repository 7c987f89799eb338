package pool

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warmpool/warmpool/internal/runnerpod"
	"github.com/warmpool/warmpool/pool/internal/planner"
)

// maxJobText bounds each annotation that holds a workflow author's text.
const maxJobText = 512

// metadataPatch is a merge patch, in which a nil value removes a key.
type metadataPatch struct {
	Metadata struct {
		UID         types.UID          `json:"uid"`
		Labels      map[string]string  `json:"labels,omitempty"`
		Annotations map[string]*string `json:"annotations"`
	} `json:"metadata"`
}

// mark moves a pod's state label, and drops the sealed config, which log shippers would copy.
func (r *Reconciler) mark(ctx context.Context, t task) error {
	patch := idlePatch(t.Pod)
	if t.Verb == planner.MarkBusy {
		patch = busyPatch(t.Pod, t.Job)
	}
	err := r.client.Patch(ctx, podRef(t.Pod), patch)
	if apierrors.IsNotFound(err) || apierrors.IsInvalid(err) || apierrors.IsConflict(err) {
		return planner.ErrPodChanged
	}
	if err != nil || t.Verb != planner.MarkBusy {
		return err
	}
	return r.holdForJob(ctx, t.Pod, t.hook)
}

// idlePatch tests the label, so that it can never undo a busy mark that the cache does not show yet.
func idlePatch(pod *corev1.Pod) client.Patch {
	state := labelPath(runnerpod.LabelState)
	operations := []operation{{Op: "test", Path: "/metadata/uid", Value: pod.UID}}
	if label, ok := pod.Labels[runnerpod.LabelState]; ok {
		operations = append(operations, operation{Op: "test", Path: state, Value: label})
	}
	operations = append(operations, operation{Op: "add", Path: state, Value: runnerpod.Idle.String()})
	if _, ok := pod.Annotations[runnerpod.AnnotationSealedConfig]; ok {
		operations = append(operations, operation{Op: "remove", Path: annotationPath(runnerpod.AnnotationSealedConfig)})
	}
	return jsonPatch(operations...)
}

// busyPatch puts the pod under the disruption budget and the autoscalers' protection in one step.
func busyPatch(pod *corev1.Pod, job runnerpod.Job) client.Patch {
	var patch metadataPatch
	patch.Metadata.UID = pod.UID
	patch.Metadata.Labels = map[string]string{runnerpod.LabelState: runnerpod.Busy.String()}
	patch.Metadata.Annotations = map[string]*string{
		runnerpod.AnnotationSealedConfig: nil,
		runnerpod.AnnotationDoNotDisrupt: new("true"),
		runnerpod.AnnotationSafeToEvict:  new("false"),
	}
	for key, text := range map[string]string{
		runnerpod.AnnotationRepository: job.Repository,
		runnerpod.AnnotationWorkflow:   job.Workflow,
		runnerpod.AnnotationJob:        job.Name,
		runnerpod.AnnotationRunID:      job.RunID,
	} {
		if text != "" {
			patch.Metadata.Annotations[key] = new(clip(text, maxJobText))
		}
	}
	return mergePatch(patch)
}

// deletePod deletes exactly the pod that was decided on: its name will be many pods' over time.
func (r *Reconciler) deletePod(ctx context.Context, action planner.Action) error {
	pod := action.Pod
	only, grace := client.Preconditions{UID: &pod.UID}, int64(planner.DeleteGrace.Seconds())
	switch action.Verb {
	case planner.Discard:
		only.ResourceVersion = &pod.ResourceVersion
	case planner.ForceDelete:
		grace = 0
	}
	if action.DropClaims && action.Verb == planner.Delete {
		if err := r.dropCaches(ctx, pod); err != nil {
			return err
		}
	}
	err := r.client.Delete(ctx, podRef(pod), only, client.GracePeriodSeconds(grace))
	switch {
	case apierrors.IsConflict(err) && action.Verb == planner.Discard:
		return planner.ErrPodChanged
	case apierrors.IsConflict(err): // the name is another pod's already
		return nil
	}
	return client.IgnoreNotFound(err)
}

// dropCaches deletes the claims that the StatefulSet made for a pod's ordinal. Its successor gets empty ones.
func (r *Reconciler) dropCaches(ctx context.Context, pod *corev1.Pod) error {
	for _, volume := range pod.Spec.Volumes {
		source := volume.PersistentVolumeClaim
		if source == nil || source.ClaimName != volume.Name+"-"+pod.Name {
			continue
		}
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: source.ClaimName}}
		if err := r.client.Delete(ctx, claim); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting claim %s: %w", claim.Name, err)
		}
	}
	return nil
}

// clip keeps at most limit bytes of valid text.
func clip(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit-len("…")] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
