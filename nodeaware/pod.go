package nodeaware

import (
	"cmp"
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/resource"

	"github.com/warmpool/warmpool/internal/runnerpod"
)

// labelRunnerPod is how the container hooks mark a job pod with its runner's pod name.
const labelRunnerPod = "runner-pod"

// pod is the part of a Pod object that matters here. There is one for each running pod of the cluster.
type pod struct {
	uid     types.UID
	node    string // empty until it is bound
	request amounts
	runner  *runner // set on a pool's pod
	serves  *seat   // set on a job pod
}

// seat is a runner pod on its node.
type seat struct{ namespace, name, node string }

type runner struct {
	runnerState
	demand *demand // kept only until it is bound
	held   amounts // taken from its node for a companion that is not there yet
}

type runnerState struct {
	pool          types.NamespacedName
	seat          seat
	template      string // its hash
	gated         bool
	detained      bool // behind another controller's gate
	busy          bool
	leaving       bool
	unschedulable string // the scheduler's message
}

func podOf(object *corev1.Pod) *pod {
	p := &pod{
		uid:     object.UID,
		node:    unique.Make(object.Spec.NodeName).Value(),
		request: requestOf(resource.PodRequests(object, resource.PodResourcesOptions{UseStatusResources: true})),
	}
	if name := object.Labels[labelRunnerPod]; name != "" {
		p.serves = &seat{object.Namespace, name, p.node}
	}
	pool, ok := runnerpod.PoolOf(object)
	if !ok {
		return p
	}
	p.runner = &runner{runnerState: runnerState{
		pool:     pool,
		seat:     seat{object.Namespace, object.Name, p.node},
		template: object.Annotations[runnerpod.AnnotationTemplateHash],
		gated:    runnerpod.IsGated(object),
		detained: hasForeignGate(object),
		busy:     runnerpod.StateOf(object) == runnerpod.Busy,
		leaving:  object.DeletionTimestamp != nil,
	}}
	if p.node == "" {
		p.runner.demand = demandOf(object)
		if verdict, refused := runnerpod.SchedulerVerdict(object); refused {
			p.runner.unschedulable = cmp.Or(verdict, corev1.PodReasonUnschedulable)
		}
	}
	return p
}

// requestOf adds the pod slot that every pod takes.
func requestOf(requests corev1.ResourceList) amounts {
	return slices.Concat(amountsOf(requests), amounts{{podSlots, 1}})
}

func hasForeignGate(object *corev1.Pod) bool {
	return slices.ContainsFunc(object.Spec.SchedulingGates, func(gate corev1.PodSchedulingGate) bool { return gate.Name != runnerpod.Gate })
}

func (p *pod) waitsForNode() bool {
	return p.node == "" && p.runner != nil && !p.runner.gated && !p.runner.leaving
}

func (p *pod) isParked() bool {
	return p.node == "" && p.runner != nil && p.runner.gated && !p.runner.leaving
}

// byOrdinal orders the runners of one StatefulSet.
func byOrdinal(a, b *pod) int {
	x, y := a.runner.seat.name, b.runner.seat.name
	return cmp.Or(len(x)-len(y), cmp.Compare(x, y))
}

// footprint is what a bound runner's node gets back when it leaves.
func (p *pod) footprint() amounts { return p.request.plus(p.runner.held) }

func (p *pod) equal(other *pod) bool {
	if other == nil || p.node != other.node || !slices.Equal(p.request, other.request) {
		return false
	}
	if (p.serves == nil) != (other.serves == nil) || (p.runner == nil) != (other.runner == nil) {
		return false
	}
	return p.runner == nil || (p.runner.runnerState == other.runner.runnerState && p.runner.demand.equal(other.runner.demand))
}
