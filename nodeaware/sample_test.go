package nodeaware

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/warmpool/warmpool/internal/runnerpod"
)

func withSidecar(limits string) func(*corev1.PodSpec) {
	return func(spec *corev1.PodSpec) { spec.Containers = append(spec.Containers, container("injected", limits)) }
}

func TestAPodThatOutgrowsItsTemplateIsNotReplacedInALoop(t *testing.T) {
	for name, webhook := range map[string]func(*corev1.PodSpec){
		"a sidecar":  withSidecar("cpu=2"),
		"overhead":   func(spec *corev1.PodSpec) { spec.Overhead = list("cpu=2") },
		"a selector": selecting("zone", "b"),
		"a host term": func(spec *corev1.PodSpec) {
			spec.Affinity = steering{pin: &node{name: "bad"}}.applyTo(nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLedger(t)
			l.node("good", "cpu=2")
			l.node("bad", "cpu=8", labelled("zone", "b"), underDiskPressure)
			pool := l.pool("p", shapeOf("cpu=1"))
			parked := l.parked(pool, "p-0", webhook)
			assert.Zero(t, l.Room(pool).Fits)
			assert.False(t, l.Reserve(pool, parked.UID, true))

			forJob := l.refuse(l.admit(pool, "p-0", webhook))
			assert.Contains(t, l.allowed(forJob), "bad")
			assert.False(t, l.StaleExclusion(pool, forJob))
		})
	}
}

func TestAnAddedTolerationOpensNodes(t *testing.T) {
	l := newLedger(t)
	l.node("a", "gpu=2", taintedBy("nvidia.com/gpu", corev1.TaintEffectNoSchedule))
	pool := l.pool("p", shapeOf("gpu=1"))
	require.Zero(t, l.Room(pool).Fits)
	l.parked(pool, "p-0", toleratingAll)
	assert.Equal(t, 2, l.Room(pool).Fits)
}

func TestSteeringGoesByThePodEvenBeforeTheWatchShowsIt(t *testing.T) {
	l := newLedger(t)
	l.node("good", "cpu=2")
	l.node("bad", "cpu=8", underDiskPressure)
	pool := l.pool("p", shapeOf("cpu=1"))
	unseen := parkedPod(pool, l.shapes[pool], "p-0")
	unseen.UID, unseen.Spec.Overhead = "p-0", list("cpu=3")
	require.True(t, l.Reserve(pool, unseen.UID, true))
	assert.Nil(t, l.Steer(pool, unseen).NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
}

func TestRoomIsCountedByThePodThatIsNextInLine(t *testing.T) {
	l := newLedger(t)
	l.node("a", "cpu=12")
	shape := shapeOf("cpu=1")
	pool := l.pool("p", shape)
	next := l.parked(pool, "p-9", withSidecar("cpu=1"))
	huge := l.parked(pool, "p-10", withSidecar("cpu=20"))
	assert.Equal(t, 6, l.Room(pool).Fits)
	assert.False(t, l.Reserve(pool, huge.UID, true), "a reservation goes by its own pod")

	l.remove(next)
	assert.Zero(t, l.Room(pool).Fits)

	shape.Template.Annotations = map[string]string{runnerpod.AnnotationTemplateHash: "new"}
	l.Track(pool, shape)
	assert.Equal(t, 12, l.Room(pool).Fits, "an outdated pod says nothing of the next")
}

func TestARealPodsSizeIsRememberedButNotForGood(t *testing.T) {
	l := newLedger(t)
	l.node("a", "cpu=12")
	pool := l.pool("p", shapeOf("cpu=1"))
	runner := l.bind(l.admit(pool, "p-0", withSidecar("cpu=3")), "a")
	l.pass(time.Hour)
	assert.Equal(t, 2, l.Room(pool).Fits)

	l.remove(runner)
	l.pass(sampleLifetime - time.Second)
	assert.Equal(t, 3, l.Room(pool).Fits)
	l.pass(2 * time.Second)
	assert.Equal(t, 12, l.Room(pool).Fits)
}
