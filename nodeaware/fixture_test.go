package nodeaware

import (
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/warmpool/warmpool/internal/runnerpod"
)

// list reads "cpu=2 memory=1Gi"; "gpu" is short for nvidia.com/gpu.
func list(text string) corev1.ResourceList {
	result := corev1.ResourceList{}
	for _, pair := range strings.Fields(text) {
		name, value, _ := strings.Cut(pair, "=")
		if name == "gpu" {
			name = "nvidia.com/gpu"
		}
		result[corev1.ResourceName(name)] = resource.MustParse(value)
	}
	return result
}

// container sets limits only, as people do for devices, and leaves the requests to defaulting.
func container(name, limits string) corev1.Container {
	return corev1.Container{Name: name, Image: "runner", Resources: corev1.ResourceRequirements{Limits: list(limits)}}
}

func shapeOf(limits string, changes ...func(*corev1.PodSpec)) Shape {
	template := &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{container("runner", limits)}}}
	for _, change := range changes {
		change(&template.Spec)
	}
	return Shape{Template: template}
}

func selecting(key, value string) func(*corev1.PodSpec) {
	return func(spec *corev1.PodSpec) {
		spec.NodeSelector = merged(spec.NodeSelector, map[string]string{key: value})
	}
}

func toleratingAll(spec *corev1.PodSpec) {
	spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

func nodeObject(name, allocatable string, changes ...func(*corev1.Node)) *corev1.Node {
	object := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Status:     corev1.NodeStatus{Allocatable: list("pods=110 " + allocatable)},
	}
	for _, change := range changes {
		change(object)
	}
	return object
}

func labelled(key, value string) func(*corev1.Node) {
	return func(n *corev1.Node) { n.Labels[key] = value }
}

func taintedBy(key string, effect corev1.TaintEffect) func(*corev1.Node) {
	return func(n *corev1.Node) { n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: effect}) }
}

func reporting(kind corev1.NodeConditionType, status corev1.ConditionStatus) func(*corev1.Node) {
	return func(n *corev1.Node) {
		n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{Type: kind, Status: status})
	}
}

var underDiskPressure = reporting(corev1.NodeDiskPressure, corev1.ConditionTrue)

// parkedPod is what the pool's StatefulSet would make of the shape.
func parkedPod(pool types.NamespacedName, shape Shape, name string) *corev1.Pod {
	object := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   pool.Namespace,
			Name:        name,
			Labels:      map[string]string{runnerpod.LabelSet: "set"},
			Annotations: map[string]string{runnerpod.AnnotationPoolName: pool.Name, runnerpod.AnnotationTemplateHash: shape.Template.Annotations[runnerpod.AnnotationTemplateHash]},
		},
		Spec: *shape.Template.Spec.DeepCopy(),
	}
	object.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: runnerpod.Gate}}
	return object
}

// ledger is a Tracker that is fed by hand instead of by an API server.
type ledger struct {
	*Tracker
	t        testing.TB
	clock    *clocktesting.FakeClock
	registry *prometheus.Registry
	shapes   map[types.NamespacedName]Shape
	woken    []string
}

func newLedger(t testing.TB) *ledger {
	l := &ledger{t: t, clock: clocktesting.NewFakeClock(time.Now()), registry: prometheus.NewPedanticRegistry(), shapes: map[types.NamespacedName]Shape{}}
	l.Tracker = New(Options{
		Client:     kubernetes.NewForConfigOrDie(&rest.Config{}), // never called, since the Tracker is not started
		Clock:      l.clock,
		Registerer: l.registry,
		OnChange:   func(pool types.NamespacedName) { l.woken = append(l.woken, pool.Name) },
	})
	clear(l.cluster.sources)
	return l
}

func (l *ledger) pass(d time.Duration) {
	l.cluster.settle()
	l.clock.Step(d)
	l.cluster.age()
}

func (l *ledger) node(name, allocatable string, changes ...func(*corev1.Node)) {
	l.cluster.setNode(factsOf(nodeObject(name, allocatable, changes...)))
}

func (l *ledger) use(node, usage string) {
	l.cluster.setUsage(node, amountsOf(list(usage)), l.clock.Now().Add(time.Minute))
}

func (l *ledger) pool(name string, shape Shape) types.NamespacedName {
	key := types.NamespacedName{Namespace: "ci", Name: name}
	l.shapes[key] = shape
	l.Track(key, shape)
	return key
}

func (l *ledger) see(object *corev1.Pod) *corev1.Pod {
	applyRequestDefaults(object, nil)
	l.cluster.setPod(podOf(object))
	return object
}

func (l *ledger) remove(object *corev1.Pod) { l.cluster.removePod(podOf(object)) }

func foreignPod(name, node, limits string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ci", Name: name, UID: types.UID(name)},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{container("main", limits)}},
	}
}

// parked makes a pod of the pool, with what webhooks do to it.
func (l *ledger) parked(pool types.NamespacedName, name string, webhooks ...func(*corev1.PodSpec)) *corev1.Pod {
	object := parkedPod(pool, l.shapes[pool], name)
	object.UID = types.UID(name)
	for _, mutate := range webhooks {
		mutate(&object.Spec)
	}
	return l.see(object)
}

// admit does what the pool's controller does: reserve, steer, lift the gate.
func (l *ledger) admit(pool types.NamespacedName, name string, webhooks ...func(*corev1.PodSpec)) *corev1.Pod {
	object := l.parked(pool, name, webhooks...)
	require.True(l.t, l.Reserve(pool, object.UID, false))
	if affinity := l.Steer(pool, object); affinity != nil {
		object.Spec.Affinity = affinity
	}
	object.Spec.SchedulingGates = object.Spec.SchedulingGates[1:]
	object.Annotations[runnerpod.AnnotationRunnerID] = "1"
	return l.see(object)
}

func (l *ledger) bind(object *corev1.Pod, node string) *corev1.Pod {
	object.Spec.NodeName, object.Status.Conditions = node, nil
	return l.see(object)
}

func (l *ledger) refuse(object *corev1.Pod) *corev1.Pod {
	object.Status.Conditions = []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: "no free ports",
	}}
	return l.see(object)
}

// allowed lists the nodes that the pod's required terms let it onto.
func (l *ledger) allowed(object *corev1.Pod) []string {
	var names []string
	required := nodeaffinity.GetRequiredNodeAffinity(object)
	for _, n := range l.cluster.nodes {
		ok, err := required.Match(n.facts.object())
		require.NoError(l.t, err)
		if ok {
			names = append(names, n.name)
		}
	}
	return names
}

// liking is the scheduler's score of a node by the pod's preferred terms.
func (l *ledger) liking(object *corev1.Pod, node string) int64 {
	terms, err := nodeaffinity.NewPreferredSchedulingTerms(object.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	require.NoError(l.t, err)
	return terms.Score(nodeObject(node, ""))
}
