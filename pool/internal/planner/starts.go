package planner

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/warmpool/warmpool/api/v1alpha1"
	"github.com/warmpool/warmpool/internal/runnerpod"
	"github.com/warmpool/warmpool/launcher"
)

const (
	// failuresToProbe keeps one unlucky start from throttling a healthy pool.
	failuresToProbe = 3
	firstProbeDelay = 5 * time.Second
	maxProbeDelay   = 3 * time.Minute
)

// Reasons of a failed start, besides the kubelet's own.
const (
	ReasonRunnerExited   = "RunnerExited"
	ReasonRunnerOutdated = "RunnerOutdated"
	ReasonCouldNotStart  = "CouldNotStart"
	ReasonStartTimeout   = "StartTimeout"
	ReasonKubeletRefused = "KubeletRefused"
	ReasonNeverOnline    = "NeverOnline"
)

// Starts is the record of a template's failed starts since its last successful one.
type Starts struct {
	// Failures is their number.
	Failures int
	// Last is the latest failure. It outlives the streak, for the status.
	Last *v1alpha1.FailedStart

	template     string
	probingSince time.Time
	probes       int
}

// IsProbing reports whether the pool has backed off to one runner at a time.
func (s Starts) IsProbing() bool { return !s.probingSince.IsZero() }

func (s Starts) nextProbe() time.Time {
	return s.Last.Time.Add(backoff(firstProbeDelay, maxProbeDelay, s.probes))
}

// forTemplate gives a new template a clean record, so that a mend takes effect at once.
func (s Starts) forTemplate(hash string) Starts {
	if hash == s.template {
		return s
	}
	return Starts{template: hash, Last: s.Last}
}

func (s Starts) afterSuccess() Starts { return Starts{template: s.template, Last: s.Last} }

// afterFailure lengthens the delay only for a probe: 200 runners that fail together are one piece of news.
func (s Starts) afterFailure(failure *v1alpha1.FailedStart, admittedAt time.Time) Starts {
	s.Failures++
	s.Last = failure
	switch {
	case s.IsProbing() && admittedAt.After(s.probingSince):
		s.probes++
	case !s.IsProbing() && s.Failures >= failuresToProbe:
		s.probingSince = failure.Time.Time
	}
	return s
}

// judgeStart counts each runner's start once, and reports whether this one has just failed.
func (l *Ledger) judgeStart(now time.Time, spec Spec, pod *corev1.Pod, r *record) bool {
	if r.state == runnerpod.Parked || r.failed || r.doing == Deregister || !r.releasedAt.IsZero() {
		return false
	}
	failure := startFailure(now, spec, pod, r)
	// An outdated runner is a failure however long it waited before GitHub told it so.
	if failure != nil && (!r.judged || failure.Reason == ReasonRunnerOutdated) {
		l.fail(now, r, failure)
		return true
	}
	if !r.judged && r.isProven(now) {
		r.judged = true
		if r.template == l.starts.template {
			l.starts = l.starts.afterSuccess()
		}
	}
	return false
}

// Unrunnable counts a pod that the kubelet refused for its own spec as a failed start: any node would do the same.
func (l *Ledger) Unrunnable(now time.Time, pod types.UID, message string) {
	if r := l.record(pod); !r.judged {
		l.fail(now, r, &v1alpha1.FailedStart{Reason: ReasonKubeletRefused, Message: message})
	}
}

func (l *Ledger) fail(now time.Time, r *record, failure *v1alpha1.FailedStart) {
	r.judged, r.failed = true, true
	failure.Time, failure.Pod = metav1.NewTime(now), r.podName
	if r.template == l.starts.template {
		l.starts = l.starts.afterFailure(failure, r.admittedAt)
	}
}

func (r *record) isProven(now time.Time) bool {
	lasted := !r.runningAt.IsZero() && r.endedAt.IsZero() && now.Sub(r.runningAt) >= provenAfter
	return r.hasJob || r.ranJob || (lasted && r.listedOffline == 0)
}

// startFailure says why a runner will never wait for a job. Evictions and waiting for a node are no failures.
func startFailure(now time.Time, spec Spec, pod *corev1.Pod, r *record) *v1alpha1.FailedStart {
	if r.hasJob || r.ranJob || isDisrupted(pod) {
		return nil
	}
	if end := cmp.Or(runnerpod.RunnerEnd(pod), unsealFailure(pod)); end != nil {
		return failedExit(end)
	}
	if r.listedOffline >= listsToBelieve {
		return &v1alpha1.FailedStart{
			Reason:  ReasonNeverOnline,
			Message: "the runner runs but GitHub shows it offline: check that its pod can reach GitHub",
		}
	}
	bound := boundSince(pod)
	if !r.runningAt.IsZero() || bound.IsZero() || now.Sub(bound) < spec.StartTimeout {
		return nil
	}
	if obstacle := Obstacle(pod); obstacle != nil {
		return &v1alpha1.FailedStart{Reason: obstacle.Reason, Message: obstacle.Message}
	}
	return &v1alpha1.FailedStart{
		Reason:  ReasonStartTimeout,
		Message: fmt.Sprintf("not running %s after it got node %s: see the pod's events, or raise spec.startTimeout", spec.StartTimeout, pod.Spec.NodeName),
	}
}

// unsealFailure is the end of our init container, if it failed. Trying again would not help it.
func unsealFailure(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	for i := range pod.Status.InitContainerStatuses {
		if status := &pod.Status.InitContainerStatuses[i]; status.Name == runnerpod.InitContainer {
			if end := runnerpod.FirstEnd(status); end != nil && end.ExitCode != 0 {
				return end
			}
		}
	}
	return nil
}

func failedExit(end *corev1.ContainerStateTerminated) *v1alpha1.FailedStart {
	report, ok := launcher.ParseReport(end.Message)
	if !ok {
		return &v1alpha1.FailedStart{Reason: cmp.Or(end.Reason, ReasonRunnerExited), ExitCode: new(end.ExitCode), Message: end.Message}
	}
	failure := &v1alpha1.FailedStart{Reason: ReasonRunnerExited, ExitCode: new(int32(report.ExitCode)), Message: report.LogTail}
	switch report.Outcome {
	case launcher.OutcomeOutdated:
		failure.Reason = ReasonRunnerOutdated
	case launcher.OutcomeCouldNotStart:
		failure.Reason = ReasonCouldNotStart
	}
	return failure
}
