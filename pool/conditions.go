package pool

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/warmpool/warmpool/api/v1alpha1"
	"github.com/warmpool/warmpool/githubapi"
	"github.com/warmpool/warmpool/pool/internal/planner"
)

// Reasons of conditions, besides those of githubapi and access.
const (
	reasonReady         = "Ready"
	reasonConnected     = "Connected"
	reasonConnecting    = "Connecting"
	reasonLabelsDropped = "LabelsDropped"
	reasonNoRunnerList  = "RunnerListUnreadable"
	reasonNoQueue       = "QueueUnreadable"
	reasonNotLimited    = "NotLimited"
	reasonJobsCanRead   = "JobsCanReadSecret"

	reasonOutdatedCRD     = "OutdatedCRD"
	reasonInvalidSpec     = "InvalidSpec"
	reasonSetupFailed     = "SetupFailed"
	reasonPodsRefused     = "PodsRefused"
	reasonFailedStarts    = "FailedStarts"
	reasonStartBlocked    = "StartBlocked"
	reasonAdmissionFailed = "AdmissionFailed"
	reasonQuota           = "ResourceQuota"
	reasonNoRoom          = "NoRoom"
	reasonMaxRunners      = "MaxRunners"
)

const maxMessage = 4096

// findings is all that the conditions follow from.
type findings struct {
	outdatedCRD, spec, settings, stall *problem

	github   *githubapi.Status // nil until GitHub has answered
	starts   planner.Starts
	holdErr  error
	obstacle *problem // what keeps a runner's container from starting
	plan     planner.Plan
	noRoom   string   // why runners wait for a node
	blind    []string // what cannot be seen of the nodes
	exposure string
}

func (f findings) ready() metav1.Condition {
	faults := []*problem{f.outdatedCRD, f.spec, f.disconnected(), f.failingStarts()}
	if f.stall != nil && f.stall.reason != reasonQuota {
		faults = append(faults, f.stall)
	}
	if needsPerson(f.holdErr) {
		faults = append(faults, f.failingAdmissions())
	}
	if f.plan.Idle+f.plan.Busy == 0 {
		faults = append(faults, f.obstacle)
	}
	switch fault := cmp.Or(faults...); {
	case fault != nil:
		return condition(v1alpha1.ConditionReady, metav1.ConditionFalse, *fault)
	case f.github == nil:
		return condition(v1alpha1.ConditionReady, metav1.ConditionUnknown, connecting)
	}
	return condition(v1alpha1.ConditionReady, metav1.ConditionTrue, problem{reasonReady, "the pool can run jobs"})
}

var connecting = problem{reasonConnecting, "waiting for GitHub's first answer"}

func (f findings) connected() metav1.Condition {
	const kind = v1alpha1.ConditionGitHubConnected
	switch fault := f.disconnected(); {
	case fault != nil:
		return condition(kind, metav1.ConditionFalse, *fault)
	case f.github == nil:
		return condition(kind, metav1.ConditionUnknown, connecting)
	case len(f.github.DroppedLabels) > 0:
		return condition(kind, metav1.ConditionTrue, problem{reasonLabelsDropped, fmt.Sprintf(
			"GitHub dropped %s of spec.github.labels, so jobs that ask for them will not come: use the name in runs-on, or set spec.github.mode: Classic",
			strings.Join(f.github.DroppedLabels, ", "))})
	case f.github.QueueErr != nil:
		return condition(kind, metav1.ConditionTrue, problem{reasonNoQueue, "jobs may wait unseen: " + f.github.QueueErr.Error()})
	case f.github.ListErr != nil:
		return condition(kind, metav1.ConditionTrue, problem{reasonNoRunnerList,
			"jobs arrive, but offline runners and leftover registrations go unnoticed: " + f.github.ListErr.Error()})
	}
	return condition(kind, metav1.ConditionTrue, problem{reasonConnected, "GitHub tells the pool of its jobs"})
}

// limited answers "why is my job waiting?" in one line.
func (f findings) limited() metav1.Condition {
	load := f.plan.Load
	var short []*problem
	if load.Free < load.WantedFree() {
		short = []*problem{f.outdatedCRD, f.stall, f.failingStarts(), f.failingAdmissions(), f.settings}
	}
	limit := cmp.Or(append(short, f.lackOfRoom(), f.obstacle, f.atMaximum())...)
	if limit == nil {
		return condition(v1alpha1.ConditionLimited, metav1.ConditionFalse, problem{reasonNotLimited, f.withBlindness("nothing holds the pool back")})
	}
	who := "short of free runners"
	if waiting := load.Waiting(); waiting > 0 {
		who = plural(waiting, "job") + " waiting"
	}
	return condition(v1alpha1.ConditionLimited, metav1.ConditionTrue, problem{limit.reason, f.withBlindness(who + "; " + limit.message)})
}

func (f findings) withBlindness(message string) string {
	if len(f.blind) == 0 {
		return message
	}
	return message + " (" + strings.Join(f.blind, "; ") + ")"
}

func (f findings) disconnected() *problem {
	if f.settings == nil && f.github != nil && f.github.Err != nil {
		return &problem{reasonOf(f.github.Err), f.github.Err.Error()}
	}
	return f.settings
}

func (f findings) failingAdmissions() *problem {
	if f.holdErr == nil {
		return nil
	}
	return &problem{reasonOf(f.holdErr), "no runner can be registered: " + f.holdErr.Error()}
}

func (f findings) failingStarts() *problem {
	if !f.starts.IsProbing() {
		return nil
	}
	last := f.starts.Last
	cause := last.Reason
	if last.ExitCode != nil {
		cause += fmt.Sprintf(", exit code %d", *last.ExitCode)
	}
	if last.Reason == planner.ReasonRunnerOutdated {
		return &problem{planner.ReasonRunnerOutdated, fmt.Sprintf(
			"GitHub no longer accepts this runner version: set a newer image in spec.template (%s): %s", cause, last.Message)}
	}
	return &problem{reasonFailedStarts, fmt.Sprintf("%s in a row, so one runner is tried at a time; the last was %s (%s): %s",
		plural(f.starts.Failures, "failed start"), last.Pod, cause, last.Message)}
}

func (f findings) lackOfRoom() *problem {
	if f.noRoom == "" {
		return nil
	}
	return &problem{reasonNoRoom, f.noRoom}
}

func (f findings) atMaximum() *problem {
	load := f.plan.Load
	// GitHub assigns a full pool no further jobs, so those that wait for it cannot be seen.
	if full := load.Busy > 0 && load.Busy >= load.Max; !full && load.Busy+load.Waiting()+load.Warm <= load.Max {
		return nil
	}
	return &problem{reasonMaxRunners, fmt.Sprintf("spec.maxRunners is %d, with %d busy", load.Max, load.Busy)}
}

func condition(kind string, status metav1.ConditionStatus, why problem) metav1.Condition {
	return metav1.Condition{Type: kind, Status: status, Reason: why.reason, Message: clip(why.message, maxMessage)}
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
