package planner

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/warmpool/warmpool/githubapi"
	"github.com/warmpool/warmpool/internal/runnerpod"
	"github.com/warmpool/warmpool/launcher"
)

const (
	testPrefix = "linux-0123abcd-"
	testSet    = "0123abcd"
)

// world is a model of Kubernetes and GitHub around one pool, in which every party moves only when told to.
// It fails the test as soon as an invariant is broken.
type world struct {
	t   require.TestingT
	now time.Time
	ids int

	pods map[int]*corev1.Pod // by ordinal; replaced on every change
	set  *appsv1.StatefulSet
	pass *setPass

	registrations map[int64]*registration
	queued, done  int
	messages      []func(*Ledger)

	// brokenRunner, if set, is how every runner ends the moment it starts.
	brokenRunner *launcher.Report

	controller
}

type registration struct {
	name         string
	online, busy bool
	deaf         bool // it looks online and takes no job
}

// setPass is a pass of the StatefulSet controller, which goes on with the spec that it began with.
type setPass struct {
	set       *appsv1.StatefulSet
	condemned []int
}

func newWorld(t require.TestingT, spec Spec) *world {
	w := &world{t: t, now: time.Unix(1_900_000_000, 0), pods: map[int]*corev1.Pod{}, registrations: map[int64]*registration{}}
	w.spec, w.room = spec, Room{Known: true, Fits: 1000}
	w.restart()
	return w
}

func testSpec(warm, maxRunners int) Spec {
	return Spec{
		Warm: warm, MaxRunners: maxRunners, MaxPending: 5, Yield: true, SetID: testSet, TemplateHash: "v1",
		Cooldown: time.Minute, StartTimeout: 15 * time.Minute, MaxIdleAge: 1000 * time.Hour,
	}
}

func (w *world) nextID() int { w.ids++; return w.ids }

func (w *world) ordinals() []int { return slices.Sorted(maps.Keys(w.pods)) }

func (w *world) changePod(ordinal int, change func(*corev1.Pod)) {
	pod := w.pods[ordinal].DeepCopy()
	change(pod)
	pod.ResourceVersion = strconv.Itoa(w.nextID())
	w.pods[ordinal] = pod
	w.publish()
}

func (w *world) registrationOf(pod *corev1.Pod) *registration {
	return w.registrations[runnerpod.RunnerID(pod)]
}

// deletePod is a delete by the controller, or by a scale-in that it asked for.
func (w *world) deletePod(ordinal int, by string) {
	if pod := w.pods[ordinal]; pod != nil {
		require.True(w.t, w.registrationOf(pod) == nil || hasEnded(pod), "%s deleted %s, whose runner has or could get a job", by, pod.Name)
		w.removePod(ordinal)
	}
}

func (w *world) removePod(ordinal int) {
	if r := w.registrationOf(w.pods[ordinal]); r != nil {
		r.online = false
	}
	delete(w.pods, ordinal)
	w.publish()
}

// stepSet has the StatefulSet controller take one step.
func (w *world) stepSet() {
	if w.pass == nil {
		if w.set != nil {
			above := slices.DeleteFunc(w.ordinals(), func(ordinal int) bool { return ordinal < int(*w.set.Spec.Replicas) })
			w.pass = &setPass{set: w.set, condemned: above}
		}
		return
	}
	for ordinal := range int(*w.pass.set.Spec.Replicas) {
		if w.pods[ordinal] == nil {
			w.makePod(ordinal)
			return
		}
	}
	if len(w.pass.condemned) > 0 {
		w.deletePod(w.pass.condemned[0], "a scale-in")
		w.pass.condemned = w.pass.condemned[1:]
		return
	}
	if w.set.Status.ObservedGeneration != w.pass.set.Generation {
		w.set = w.set.DeepCopy()
		w.set.Status.ObservedGeneration = w.pass.set.Generation
		w.publish()
	}
	w.pass = nil
}

func (w *world) makePod(ordinal int) {
	id := strconv.Itoa(w.nextID())
	w.pods[ordinal] = &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: fmt.Sprintf("linux-%d", ordinal), UID: types.UID("pod" + id), ResourceVersion: id,
			Labels:          map[string]string{runnerpod.LabelSet: testSet, runnerpod.LabelState: runnerpod.Parked.String()},
			Annotations:     maps.Clone(w.pass.set.Spec.Template.Annotations),
			OwnerReferences: []metav1.OwnerReference{{UID: w.pass.set.UID, Controller: new(true)}},
		},
		Spec: corev1.PodSpec{SchedulingGates: []corev1.PodSchedulingGate{{Name: runnerpod.Gate}}},
	}
	w.publish()
}

// stepPod moves a pod on by itself: it starts, takes a job, or exits for want of a registration.
func (w *world) stepPod(ordinal int) {
	pod := w.pods[ordinal]
	if pod == nil || runnerpod.IsGated(pod) || hasEnded(pod) {
		return
	}
	switch r := w.registrationOf(pod); {
	case pod.Spec.NodeName == "":
		w.changePod(ordinal, func(pod *corev1.Pod) {
			pod.Spec.NodeName = "node"
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: runnerpod.RunnerContainer, State: corev1.ContainerState{
				Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(w.now)},
			}}}
		})
	case r == nil:
		w.endRunner(ordinal, launcher.Report{Outcome: launcher.OutcomeNoJob})
	case w.brokenRunner != nil:
		w.endRunner(ordinal, *w.brokenRunner)
	case !r.online:
		r.online = true
	case !r.busy && !r.deaf && w.queued > 0:
		r.busy, w.queued = true, w.queued-1
		job := githubapi.Job{RunnerName: r.name, RunnerID: runnerpod.RunnerID(pod), Repository: "acme/app"}
		w.send(func(l *Ledger) { l.JobStarted(job) })
	}
}

func (w *world) endRunner(ordinal int, report launcher.Report) {
	w.changePod(ordinal, func(pod *corev1.Pod) {
		status := runnerpod.RunnerStatus(pod)
		status.RestartCount++
		status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{Message: report.Encode()}
	})
}

func (w *world) finishJob(ordinal int) {
	pod := w.pods[ordinal]
	if pod == nil || w.registrationOf(pod) == nil || !w.registrationOf(pod).busy {
		return
	}
	job := githubapi.Job{RunnerName: w.registrationOf(pod).name, RunnerID: runnerpod.RunnerID(pod)}
	delete(w.registrations, job.RunnerID)
	w.done++
	w.send(func(l *Ledger) { l.JobCompleted(w.now, job) })
	w.endRunner(ordinal, launcher.Report{Outcome: launcher.OutcomeRanJob})
}

// evict loses a pod that has no job, as a kubelet would.
func (w *world) evict(ordinal int) {
	if pod := w.pods[ordinal]; pod != nil && (w.registrationOf(pod) == nil || !w.registrationOf(pod).busy) {
		w.removePod(ordinal)
	}
}

func (w *world) queue(jobs int) {
	w.queued += jobs
	w.send(func(*Ledger) {})
}

// send queues a message: an event, and the total of the moment.
func (w *world) send(event func(*Ledger)) {
	assigned := w.assigned()
	w.messages = append(w.messages, func(l *Ledger) {
		event(l)
		l.Demand(w.now, assigned)
	})
}

func (w *world) assigned() int {
	assigned := w.queued
	for _, r := range w.registrations {
		if r.busy {
			assigned++
		}
	}
	return assigned
}

// list reads the runner list now, for the ledger to get later.
func (w *world) list() {
	list := githubapi.RunnerList{At: w.now}
	for _, id := range slices.Sorted(maps.Keys(w.registrations)) {
		r := w.registrations[id]
		list.Runners = append(list.Runners, githubapi.Runner{ID: id, Name: r.name, Online: r.online, Busy: r.busy})
	}
	w.send(func(l *Ledger) { l.Listed(list) })
}

func (w *world) deliver() {
	if len(w.messages) > 0 {
		w.messages[0](w.ledger)
		w.messages = w.messages[1:]
	}
}

// run lets every party keep up for the given time. Jobs start but do not end.
func (w *world) run(duration time.Duration) {
	for end := w.now.Add(duration); w.now.Before(end); w.now = w.now.Add(time.Second) {
		if w.now.Unix()%30 == 0 {
			w.list()
		}
		for range 3 {
			for len(w.messages) > 0 {
				w.deliver()
			}
			w.catchUp()
			w.reconcile(succeed)
			for len(w.calls) > 0 {
				w.stepCall(0, succeed)
			}
			for w.stepSet(); w.pass != nil; {
				w.stepSet()
			}
			for _, ordinal := range w.ordinals() {
				w.stepPod(ordinal)
			}
		}
	}
}

// count returns the number of pods in each state.
func (w *world) count() (counts [runnerpod.Busy + 1]int) {
	for _, pod := range w.pods {
		counts[runnerpod.StateOf(pod)]++
	}
	return counts
}
