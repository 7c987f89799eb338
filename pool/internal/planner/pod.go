package planner

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/warmpool/warmpool/internal/runnerpod"
)

func hasEnded(pod *corev1.Pod) bool { return runnerpod.IsFinal(pod) || runnerpod.RunnerEnd(pod) != nil }

// isDisrupted reports whether the cluster is ending the pod. Under restartPolicy Always, nothing that a
// container does by itself makes the phase final.
func isDisrupted(pod *corev1.Pod) bool {
	return runnerpod.IsFinal(pod) || pod.DeletionTimestamp != nil || runnerpod.Condition(pod, corev1.DisruptionTarget).Status == corev1.ConditionTrue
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
	if scheduled := runnerpod.Condition(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionTrue {
		return scheduled.LastTransitionTime.Time
	}
	return time.Time{}
}

// tiedClaimVerdicts are the scheduler's words, across versions, for a node that fails only on a bound volume.
// Its message is the one place that tells.
var tiedClaimVerdicts = []string{
	"volume node affinity conflict", "PersistentVolume's node affinity", "[VolumeBinding]", "no available volume zone",
}

func isTiedByClaim(pod *corev1.Pod) bool {
	verdict, _ := runnerpod.SchedulerVerdict(pod)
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
