package planner

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/warmpool/warmpool/githubapi"
	"github.com/warmpool/warmpool/internal/runnerpod"
	"github.com/warmpool/warmpool/launcher"
)

func warmWorld(t require.TestingT, warm, maxRunners int) *world {
	w := newWorld(t, testSpec(warm, maxRunners))
	w.run(2 * time.Minute)
	require.Equal(t, warm, w.count()[runnerpod.Idle])
	return w
}

func TestASurplusIsRetiredFromTheTopAfterTheCooldown(t *testing.T) {
	w := warmWorld(t, 5, 10)
	w.spec.Warm = 2

	w.run(59 * time.Second)
	assert.Len(t, w.registrations, 5)
	w.run(10 * time.Second)
	assert.Equal(t, []int{0, 1}, w.ordinals())
	assert.Equal(t, map[Reason]int{surplus: 3}, w.reasons)
}

func TestRunnersLeftAtTheTopByABurstAreMovedDown(t *testing.T) {
	w := warmWorld(t, 3, 100)
	w.queue(40)
	w.run(10 * time.Second)
	for _, ordinal := range w.ordinals() {
		w.finishJob(ordinal)
	}
	w.run(30 * time.Second)
	require.Equal(t, [...]int{40, 0, 3, 0}, w.count())

	for range 90 {
		w.run(time.Second)
		require.GreaterOrEqual(t, len(w.registrations), 3, "new before old")
	}
	assert.Equal(t, []int{0, 1, 2}, w.ordinals())
	assert.Equal(t, map[Reason]int{compaction: 3}, w.reasons)
}

func TestAPoolWithNeighboursGrowsInSteps(t *testing.T) {
	for hasNeighbours, asked := range map[bool]int32{false: 103, true: 3 + sharedStep} {
		w := warmWorld(t, 3, 200)
		w.spec.HasNeighbours = hasNeighbours
		w.ledger.Demand(w.now, 100)
		for range 3 {
			w.reconcile(succeed)
			w.catchUp()
		}
		assert.Equal(t, asked, *w.set.Spec.Replicas, "before the StatefulSet controller has made a pod")

		w.queue(100)
		w.run(30 * time.Second)
		assert.Equal(t, [...]int{0, 0, 3, 100}, w.count())
	}
}

func TestARunnerThatIsAboutToGetAJobIsNotMarkedIdle(t *testing.T) {
	w := warmWorld(t, 0, 10)
	w.ledger.Demand(w.now, 1) // GitHub is slow to hand it over
	w.run(connectTime - time.Second)
	require.Equal(t, 1, w.plan.Idle)
	assert.Equal(t, [...]int{0, 1, 0, 0}, w.count())

	w.run(connectTime)
	assert.Equal(t, [...]int{0, 0, 1, 0}, w.count(), "its sealed config does not stay for long")
}

func TestNothingIsRetiredWhileTheDemandIsUnknown(t *testing.T) {
	w := warmWorld(t, 5, 10)
	w.spec.Warm, w.spec.MaxIdleAge = 0, time.Minute
	w.ledger.Disconnected()
	for range 10 {
		w.now = w.now.Add(time.Hour)
		w.reconcile(succeed)
		assert.Empty(t, w.plan.Actions)
	}
}

func TestAFinishedJobIsNotMistakenForAWaitingOne(t *testing.T) {
	w := warmWorld(t, 0, 10)
	w.spec.Standby = 3
	w.queue(1)
	w.run(5 * time.Second)

	w.finishJob(0)
	w.catchUp() // the pod's end is seen before GitHub's message
	w.reconcile(succeed)
	assert.Zero(t, w.plan.Load.Waiting())
	w.run(5 * time.Second)
	assert.Equal(t, 1, w.mints)
}

func TestFailedStartsBackOffToOneProbeAndRecoverAlone(t *testing.T) {
	w := newWorld(t, testSpec(5, 10))
	w.brokenRunner = &launcher.Report{Outcome: launcher.OutcomeNoJob, LogTail: "no retry needed"}

	w.run(90 * time.Second)
	assert.LessOrEqual(t, w.mints, 10)
	require.True(t, w.starts.IsProbing())
	assert.Equal(t, ReasonRunnerExited, w.starts.Last.Reason)
	assert.Equal(t, "no retry needed", w.starts.Last.Message)

	w.run(time.Hour)
	before := w.mints
	w.run(30 * time.Minute)
	assert.InDelta(t, 10, w.mints-before, 1, "probes go on, three minutes apart")

	w.brokenRunner = nil
	w.run(maxProbeDelay + provenAfter + 10*time.Second)
	assert.Equal(t, 5, w.count()[runnerpod.Idle])
	assert.Len(t, w.registrations, 5)
}

func TestATemplateEditEndsTheBackOffAtOnce(t *testing.T) {
	w := newWorld(t, testSpec(5, 10))
	w.brokenRunner = &launcher.Report{Outcome: launcher.OutcomeOutdated, ExitCode: 7}
	w.run(20 * time.Minute)
	assert.Equal(t, ReasonRunnerOutdated, w.starts.Last.Reason)

	w.brokenRunner, w.spec.TemplateHash = nil, "v2"
	w.run(3 * time.Second)
	assert.Equal(t, 5, w.count()[runnerpod.Idle])
}

func TestEvictionsNeverSlowReplacement(t *testing.T) {
	w := warmWorld(t, 1, 1)
	for range 50 {
		w.changePod(0, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed })
		w.run(2 * time.Second)
		require.Equal(t, 1, w.count()[runnerpod.Idle])
	}
	assert.Zero(t, w.starts.Failures)
	assert.Len(t, w.registrations, 1)
}

func TestRunnersThatKeepLandingOnAnAvoidedNodeAreNoLoopOfMints(t *testing.T) {
	w := newWorld(t, testSpec(1, 10))
	w.avoided, w.againstAdvice = "node", true // the world's only one, whatever room is counted
	w.run(10 * movePatience)
	assert.InDelta(t, 10, w.mints, 2)
}

func TestDeletingARunnerThatGitHubForgotIsNoLoss(t *testing.T) {
	w := warmWorld(t, 1, 1)
	w.queue(1)
	w.run(5 * time.Second)
	busy := w.pods[0]
	delete(w.registrations, runnerpod.RunnerID(busy))
	for _, action := range []Action{{Verb: Deregister, Reason: goneAtGitHub, Pod: busy}, {Verb: Delete, Reason: deregistered, Pod: busy}} {
		w.ledger.Begin(action)
		w.ledger.Finish(w.now, action, Result{})
	}
	assert.True(t, w.ledger.Dismissed(busy.UID))
}

func TestOldRunnersAreRenewedAFewAtATime(t *testing.T) {
	for name, c := range map[string]struct{ maxRunners, fewest, most int }{
		"new before old where there is room": {maxRunners: 20, fewest: 8, most: 10},
		"old before new at the maximum":      {maxRunners: 8, fewest: 6, most: 8},
	} {
		t.Run(name, func(t *testing.T) {
			w := warmWorld(t, 8, c.maxRunners)
			w.spec.MaxIdleAge = 110 * time.Second
			for range 60 {
				w.run(time.Second)
				require.GreaterOrEqual(t, len(w.registrations), c.fewest)
				require.LessOrEqual(t, len(w.registrations), c.most)
			}
			assert.Equal(t, map[Reason]int{tooOld: 8}, w.reasons)
			assert.Equal(t, 8, w.count()[runnerpod.Idle])
		})
	}
}

func TestRunnersThatSitIdleWhileJobsWaitAreRenewed(t *testing.T) {
	w := warmWorld(t, 4, 4)
	for _, r := range w.registrations {
		r.deaf = true
	}
	w.queue(1)

	w.run(deafAfter - time.Second)
	assert.Empty(t, w.reasons)
	w.run(30 * time.Second)
	assert.Zero(t, w.queued)
	assert.Equal(t, map[Reason]int{idleWhileJobWait: 4}, w.reasons)
}

func TestRunnersThatGitHubShowsOfflineOrGoneAreReplaced(t *testing.T) {
	w := warmWorld(t, 3, 10)
	offlineID, goneID := runnerpod.RunnerID(w.pods[0]), runnerpod.RunnerID(w.pods[1])
	list := func() Plan {
		w.now = w.now.Add(30 * time.Second)
		w.ledger.Listed(githubapi.RunnerList{At: w.now, Runners: []githubapi.Runner{
			{ID: offlineID, Name: w.registrations[offlineID].name},
			{ID: runnerpod.RunnerID(w.pods[2]), Name: w.registrationOf(w.pods[2]).name, Online: true},
		}})
		w.reconcile(succeed)
		return w.plan
	}

	assert.Empty(t, list().Actions, "one list can be wrong")
	list()
	w.run(5 * time.Second)
	assert.Equal(t, map[Reason]int{offline: 1, goneAtGitHub: 1}, w.reasons)
	assert.NotContains(t, w.registrations, goneID)
	assert.Equal(t, 3, w.count()[runnerpod.Idle])
}

func TestAListThatNeverShowsThePoolRetiresNothing(t *testing.T) {
	w := warmWorld(t, 3, 10)
	w.restart()
	w.messages = nil
	for range 5 {
		w.now = w.now.Add(30 * time.Second)
		w.ledger.Listed(githubapi.RunnerList{At: w.now})
		w.reconcile(succeed)
		assert.Empty(t, w.plan.Actions)
	}
}

// TestWhatOnePodNeeds covers the cases that the world's kubelet does not produce.
func TestWhatOnePodNeeds(t *testing.T) {
	deleted := func(w *world, pod *corev1.Pod) {
		pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = new(metav1.NewTime(w.now.Add(time.Hour))), new(int64(3600))
	}
	scheduled := func(status corev1.ConditionStatus, reason, message string) func(*world, *corev1.Pod) {
		return func(w *world, pod *corev1.Pod) {
			pod.Labels[runnerpod.LabelState], pod.Status.ContainerStatuses = runnerpod.Starting.String(), nil
			pod.Annotations[runnerpod.AnnotationAdmittedAt] = w.now.Format(time.RFC3339)
			pod.Status.Conditions = []corev1.PodCondition{
				{Type: corev1.PodScheduled, Status: status, Reason: reason, Message: message, LastTransitionTime: metav1.NewTime(w.now)},
			}
			if status == corev1.ConditionFalse {
				pod.Spec.NodeName = ""
			}
		}
	}
	for name, c := range map[string]struct {
		change func(*world, *corev1.Pod)
		after  time.Duration
		want   string
	}{
		"an idle pod that someone deletes is deregistered": {deleted, 0, "deregister: DeletedByOthers"},
		"a busy pod that someone deletes is asked about, not forced": {func(w *world, pod *corev1.Pod) {
			deleted(w, pod)
			pod.Labels[runnerpod.LabelState] = runnerpod.Busy.String()
		}, askAgainAfter, "deregister: DeletedByOthers"},
		"a pod that lingers with no job is forced": {func(w *world, pod *corev1.Pod) {
			deleted(w, pod)
			w.ledger.JobCompleted(w.now, githubapi.Job{RunnerName: w.registrationOf(pod).name})
		}, lingerLimit, "force delete: Lingering"},
		"a process that outlives its job goes": {func(w *world, pod *corev1.Pod) {
			w.ledger.JobCompleted(w.now, githubapi.Job{RunnerName: w.registrationOf(pod).name})
		}, exitGrace, "delete: OutlivedJob"},
		"the start timeout counts from binding": {scheduled(corev1.ConditionTrue, "", ""), 15 * time.Minute, "deregister: FailedStart"},
		"a pod that is starting on a dead node is not waited for": {func(w *world, pod *corev1.Pod) {
			scheduled(corev1.ConditionTrue, "", "")(w, pod)
			w.avoided = pod.Spec.NodeName
		}, 0, "deregister: AvoidedNode"},
		"a credential goes stale without a node": {
			scheduled(corev1.ConditionFalse, corev1.PodReasonUnschedulable, "0/3 nodes"), credentialLife, "deregister: StaleCredential",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := warmWorld(t, 1, 1)
			w.restart()
			w.changePod(0, func(pod *corev1.Pod) { c.change(w, pod) })
			w.catchUp()
			if c.after > 0 {
				w.reconcile(succeed)
				require.Empty(t, w.plan.Actions)
				require.Equal(t, c.after, w.plan.WakeAt.Sub(w.now))
				w.now = w.plan.WakeAt
			}
			w.reconcile(succeed)
			require.Len(t, w.plan.Actions, 1)
			assert.Equal(t, c.want, fmt.Sprintf("%s: %s", w.plan.Actions[0].Verb, w.plan.Actions[0].Reason))
		})
	}
}

func TestGivenUpOrdinalsWaitForTheStatefulSetControllerAcrossARestart(t *testing.T) {
	w := warmWorld(t, 0, 24)
	w.spec.Standby = 24
	w.run(time.Second)
	w.spec.Standby, w.spec.MaxRunners = 2, 2
	w.catchUp()
	w.reconcile(succeed)
	w.stepSet() // it has begun on the 2, and deleted nothing yet

	w.restart()
	w.deliver()
	w.spec.Warm, w.spec.MaxRunners = 24, 24
	for range 3 {
		w.catchUp()
		w.reconcile(succeed)
	}
	assert.Len(t, w.calls, 2, "only the ordinals that were never given up are admitted")

	w.run(5 * time.Second)
	assert.Equal(t, 24, w.count()[runnerpod.Idle])
}

func TestAFirstBurstIsAdmittedWhileItsPodsAreBeingMade(t *testing.T) {
	w := warmWorld(t, 1, 100)
	w.queue(50)
	w.deliver()
	w.reconcile(succeed)
	for range 11 {
		w.stepSet()
	}
	w.catchUp()
	w.reconcile(succeed)
	assert.Len(t, w.calls, 10)
}

func TestAFrozenPoolOnlyClearsAway(t *testing.T) {
	w := warmWorld(t, 3, 4)
	w.queue(1)
	w.run(5 * time.Second)
	w.spec = Spec{Frozen: true, MaxRunners: 200, Warm: 200, SetID: testSet, TemplateHash: "pruned", StartTimeout: time.Hour}
	w.finishJob(0)
	w.run(10 * time.Minute)
	assert.Equal(t, [...]int{1, 0, 3, 0}, w.count())
	assert.Equal(t, 4, w.mints)
}

func TestARateLimitedRemovalDoesNotKeepAJobUnprotected(t *testing.T) {
	w := warmWorld(t, 1, 1)
	retire := Action{Verb: Deregister, Pod: w.pods[0]}
	w.ledger.Begin(retire)
	w.ledger.Finish(w.now, retire, Result{Err: &githubapi.Error{Kind: githubapi.WaitUntil, Until: w.now.Add(time.Hour)}})

	w.queue(1)
	w.run(2 * time.Second)
	assert.Equal(t, 1, w.count()[runnerpod.Busy])
	w.finishJob(0)
	w.run(2 * time.Second)
	assert.Equal(t, 1, w.count()[runnerpod.Idle])
}

func TestARunnerMarkedBusyForAJobItNeverTookIsReplaced(t *testing.T) {
	w := warmWorld(t, 1, 1)
	w.registrationOf(w.pods[0]).deaf = true
	w.ledger.JobStarted(githubapi.Job{RunnerName: w.registrationOf(w.pods[0]).name})
	w.queue(1)

	w.run(3 * time.Minute)
	assert.Equal(t, map[Reason]int{jobNeverRan: 1}, w.reasons)
	assert.Zero(t, w.queued)
}

func TestAParkedPodThatWillNotGoIsPassedOver(t *testing.T) {
	w := warmWorld(t, 0, 5)
	w.spec.Standby = 1
	w.run(time.Second)
	w.changePod(0, func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.NewTime(w.now)) })
	w.spec.Standby = 0
	w.queue(1)

	w.run(lingerLimit + 3*time.Second)
	assert.Zero(t, w.queued)
}
