package planner

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/warmpool/warmpool/internal/runnerpod"
)

// runnerEnd returns how the runner's one run ended, or nil while it has not.
// The kubelet restarts the container in place, so the end that matters is the earlier one.
func runnerEnd(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	return firstEnd(runnerpod.RunnerStatus(pod))
}

func firstEnd(status *corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	switch {
	case status == nil:
		return nil
	case status.LastTerminationState.Terminated != nil:
		return status.LastTerminationState.Terminated
	case status.State.Terminated != nil:
		return status.State.Terminated
	case status.RestartCount > 0:
		return &corev1.ContainerStateTerminated{}
	}
	return nil
}

func hasEnded(pod *corev1.Pod) bool { return isFinal(pod) || runnerEnd(pod) != nil }

func isFinal(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// isDisrupted reports whether the cluster is ending the pod. Under restartPolicy Always, nothing that a
// container does by itself makes the phase final.
func isDisrupted(pod *corev1.Pod) bool {
	target := condition(pod, corev1.DisruptionTarget)
	return isFinal(pod) || pod.DeletionTimestamp != nil || (target != nil && target.Status == corev1.ConditionTrue)
}

// runningSince is when the runner container started, if it runs.
func runningSince(pod *corev1.Pod) (time.Time, bool) {
	status := runnerpod.RunnerStatus(pod)
	if status == nil || status.State.Running == nil {
		return time.Time{}, false
	}
	return status.State.Running.StartedAt.Time, true
}

// boundSince is when the pod got its node, or zero.
func boundSince(pod *corev1.Pod) time.Time {
	if scheduled := condition(pod, corev1.PodScheduled); scheduled != nil && scheduled.Status == corev1.ConditionTrue {
		return scheduled.LastTransitionTime.Time
	}
	return time.Time{}
}

// SchedulerVerdict returns the scheduler's message, and true, for a pod that it could not place.
func SchedulerVerdict(pod *corev1.Pod) (string, bool) {
	scheduled := condition(pod, corev1.PodScheduled)
	if pod.Spec.NodeName != "" || scheduled == nil || scheduled.Reason != corev1.PodReasonUnschedulable {
		return "", false
	}
	return scheduled.Message, true
}

// tiedClaimVerdicts are the scheduler's words, across versions, for a node that fails only on a bound volume.
// Its message is the one place that tells.
var tiedClaimVerdicts = []string{
	"volume node affinity conflict", "PersistentVolume's node affinity", "[VolumeBinding]", "no available volume zone",
}

func isTiedByClaim(pod *corev1.Pod) bool {
	verdict, _ := SchedulerVerdict(pod)
	return slices.ContainsFunc(tiedClaimVerdicts, func(words string) bool { return strings.Contains(verdict, words) })
}

// Obstacle returns what keeps one of the pod's containers from starting, or nil if it merely takes time.
func Obstacle(pod *corev1.Pod) *corev1.ContainerStateWaiting {
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range statuses {
			waiting := statuses[i].State.Waiting
			if waiting != nil && !slices.Contains([]string{"", "PodInitializing", "ContainerCreating"}, waiting.Reason) {
				return waiting
			}
		}
	}
	return nil
}

// deletedSince is when the pod's deletion was asked for. The timestamp itself is the end of the grace period.
func deletedSince(pod *corev1.Pod) time.Time {
	if pod.DeletionTimestamp == nil {
		return time.Time{}
	}
	if grace := pod.DeletionGracePeriodSeconds; grace != nil {
		return pod.DeletionTimestamp.Add(-time.Duration(*grace) * time.Second)
	}
	return pod.DeletionTimestamp.Time
}

func condition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if pod.Status.Conditions[i].Type == kind {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}
