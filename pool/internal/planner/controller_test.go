package planner

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/warmpool/warmpool/githubapi"
	"github.com/warmpool/warmpool/internal/runnerpod"
)

// controller is the part of the world that a restart loses, with the I/O that the real one does around the planner.
type controller struct {
	spec          Spec
	room          Room
	avoided       string // a node
	againstAdvice bool

	ledger *Ledger
	// The caches show the first of these, and move on one change at a time, each at its own pace.
	podViews [][]*corev1.Pod
	setViews []*appsv1.StatefulSet
	written  *appsv1.StatefulSet
	calls    []*call
	// lateScale is a write that timed out, and may yet arrive.
	lateScale func()

	plan    Plan
	starts  Starts
	reasons map[Reason]int // of the retirements so far
	mints   int
}

// call is a task under way. Each step is one request, and the last one reports to the ledger.
type call struct {
	action Action
	stray  int64
	result Result
	steps  []func(c *call, luck luck)
}

// luck is how a request fares.
type luck int

const (
	succeed   luck = iota
	fail           // it has no effect
	loseReply      // it has its effect, and the caller sees an error
)

var errUnlucky = errors.New("unlucky")

func (w *world) restart() {
	w.ledger, w.calls, w.messages, w.written, w.lateScale = NewLedger(testPrefix), nil, nil, nil, nil
	w.reasons = map[Reason]int{}
	w.publish()
	w.catchUp()
	w.list()
}

func (w *world) publish() {
	pods := make([]*corev1.Pod, 0, len(w.pods))
	for _, ordinal := range w.ordinals() {
		pods = append(pods, new(*w.pods[ordinal]))
	}
	w.podViews, w.setViews = append(w.podViews, pods), append(w.setViews, w.set)
}

func (w *world) catchUp() { w.advanceCaches(len(w.podViews), len(w.setViews)) }

func (w *world) advanceCaches(pods, sets int) {
	w.podViews = w.podViews[min(pods, len(w.podViews)-1):]
	w.setViews = w.setViews[min(sets, len(w.setViews)-1):]
}

func (w *world) reconcile(scaleLuck luck) {
	var sets []Set
	if set := w.setViews[0]; w.written != nil && (set == nil || set.Generation < w.written.Generation) {
		sets = append(sets, SetOf(w.written))
	} else if set != nil {
		sets = append(sets, SetOf(set))
	}
	snapshot, _ := w.ledger.Observe(w.now, w.spec, sets, w.podViews[0])
	snapshot.Room = w.room
	for i, runner := range snapshot.Runners {
		snapshot.Runners[i].OnAvoidedNode = w.avoided != "" && runner.Pod.Spec.NodeName == w.avoided
		snapshot.Runners[i].AgainstAdvice = w.againstAdvice
	}
	w.plan, w.starts = Decide(snapshot), snapshot.Starts
	w.ledger.Adopt(w.plan)
	for _, action := range w.plan.Actions {
		w.begin(action)
	}
	for _, id := range w.plan.Strays {
		w.ledger.BeginSweep(id)
		w.calls = append(w.calls, &call{stray: id, action: Action{RunnerID: id}, steps: []func(*call, luck){w.remove}})
	}
	for _, scale := range w.plan.Scales {
		w.scale(scale, scaleLuck)
	}
}

func (w *world) begin(action Action) {
	c := &call{action: action, steps: []func(*call, luck){w.write}}
	for _, other := range w.calls {
		require.False(w.t, other.stray == 0 && other.action.Pod.UID == action.Pod.UID, "two calls at once about %s", action.Pod.Name)
	}
	switch action.Verb {
	case Admit:
		require.Less(w.t, w.live(), w.spec.MaxRunners, "admission went past maxRunners")
		c.steps = []func(*call, luck){w.mint, w.attach}
	case Deregister:
		w.reasons[action.Reason]++
		c.steps = []func(*call, luck){w.remove}
	}
	w.ledger.Begin(action)
	w.calls = append(w.calls, c)
}

// live counts the pods that have, or are about to have, a runner that could take a job.
func (w *world) live() (live int) {
	for _, pod := range w.pods {
		minting := slices.ContainsFunc(w.calls, func(c *call) bool {
			return c.action.Verb == Admit && c.action.Pod.UID == pod.UID && len(c.steps) > 0
		})
		if minting || (w.registrationOf(pod) != nil && !hasEnded(pod)) {
			live++
		}
	}
	return live
}

func (w *world) stepCall(i int, luck luck) {
	c := w.calls[i]
	if len(c.steps) > 0 && c.result.Err == nil {
		step := c.steps[0]
		c.steps = c.steps[1:]
		step(c, luck)
		return
	}
	w.calls = slices.Delete(w.calls, i, i+1)
	if c.stray != 0 {
		w.ledger.FinishSweep(w.now, c.stray, c.result.Err)
	} else {
		w.ledger.Finish(w.now, c.action, c.result)
	}
}

func (w *world) mint(c *call, luck luck) {
	id := int64(w.nextID())
	if luck != fail {
		w.registrations[id] = &registration{name: runnerpod.RunnerName(testPrefix, c.action.Pod.UID)}
		w.mints++
	}
	if c.result.RunnerID = id; luck != succeed {
		c.result = Result{Err: errUnlucky}
	}
}

// attach has no lost reply: the real one does not return before it knows.
func (w *world) attach(c *call, luck luck) {
	ordinal, pod := w.target(c)
	switch {
	case pod == nil:
		c.result.Err = ErrPodChanged
	case luck == fail:
		c.result.Err = errUnlucky
	default:
		require.Zero(w.t, runnerpod.RunnerID(pod), "%s was admitted twice", pod.Name)
		w.changePod(ordinal, func(pod *corev1.Pod) {
			pod.Spec.SchedulingGates = nil
			pod.Labels[runnerpod.LabelState] = runnerpod.Starting.String()
			pod.Annotations[runnerpod.AnnotationRunnerID] = strconv.FormatInt(c.result.RunnerID, 10)
			pod.Annotations[runnerpod.AnnotationAdmittedAt] = w.now.Format(time.RFC3339)
		})
	}
}

func (w *world) target(c *call) (int, *corev1.Pod) {
	ordinal, _ := runnerpod.Ordinal(c.action.Pod.Name)
	if pod := w.pods[ordinal]; pod != nil && pod.UID == c.action.Pod.UID {
		return ordinal, pod
	}
	return ordinal, nil
}

func (w *world) remove(c *call, luck luck) {
	if r := w.registrations[c.action.RunnerID]; r != nil && r.busy {
		c.result.Err = githubapi.ErrBusy
	} else if luck != fail {
		delete(w.registrations, c.action.RunnerID)
	}
	if luck != succeed {
		c.result.Err = errUnlucky
	}
}

func (w *world) write(c *call, luck luck) {
	ordinal, pod := w.target(c)
	verb := c.action.Verb
	switch {
	case luck == fail:
	case pod == nil && (verb == Delete || verb == ForceDelete):
	case pod == nil, verb == Discard && pod.ResourceVersion != c.action.Pod.ResourceVersion:
		c.result.Err = ErrPodChanged
	case verb == MarkBusy:
		w.changePod(ordinal, func(pod *corev1.Pod) { pod.Labels[runnerpod.LabelState] = runnerpod.Busy.String() })
	case verb == MarkIdle:
		require.NotEqual(w.t, runnerpod.Busy, runnerpod.StateOf(pod), "busy never reverts")
		w.changePod(ordinal, func(pod *corev1.Pod) { pod.Labels[runnerpod.LabelState] = runnerpod.Idle.String() })
	default:
		w.deletePod(ordinal, "the controller")
	}
	if luck != succeed {
		c.result.Err = errUnlucky
	}
}

func (w *world) scale(scale Scale, luck luck) {
	template := w.spec.TemplateHash
	write := func() bool {
		set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{UID: "set", Labels: map[string]string{runnerpod.LabelSet: testSet}}}
		if (scale.From == nil) != (w.set == nil) || (w.set != nil && w.set.Generation != scale.From.Generation) {
			return false
		} else if w.set != nil {
			set = w.set.DeepCopy()
		}
		set.Generation++
		set.Spec.Replicas = new(int32(scale.Replicas))
		set.Annotations = map[string]string{AnnotationFence: scale.Fence.String()}
		set.Spec.Template.Annotations = map[string]string{runnerpod.AnnotationTemplateHash: template}
		w.set = set
		w.publish()
		return true
	}
	switch luck {
	case succeed:
		if write() {
			w.written = w.set
		}
		return
	case loseReply:
		write()
	case fail:
		w.lateScale = func() { write() }
	}
	w.ledger.DoubtScale(scale)
}
