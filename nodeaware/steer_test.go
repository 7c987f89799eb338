package nodeaware

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func TestAPodIsLeftAloneOnAHealthyCluster(t *testing.T) {
	l := newLedger(t)
	l.node("a", "cpu=1", labelled("kind", "ours"))
	l.node("not-ours", "cpu=1", underDiskPressure)
	pool := l.pool("p", shapeOf("cpu=1", selecting("kind", "ours")))
	assert.Nil(t, l.Steer(pool, l.parked(pool, "p-0")))
}

func TestAnExclusionIsRequiredOnlyWhileAHealthyNodeFits(t *testing.T) {
	l := newLedger(t)
	l.node("good", "cpu=1")
	l.node("bad", "cpu=8")
	l.Strike("bad", "NodePressure")
	pool := l.pool("p", shapeOf("cpu=1"))

	assert.Equal(t, []string{"good"}, l.allowed(l.admit(pool, "p-0")), "its own reservation does not count against it")

	second := l.admit(pool, "p-1")
	assert.Nil(t, second.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	assert.Greater(t, l.liking(second, "good"), l.liking(second, "bad"))
	for node, against := range map[string]bool{"good": false, "bad": true} {
		second.Spec.NodeName = node
		assert.Equal(t, against, WentAgainstAdvice(second), node)
	}
}

func TestHighCPUOnlyMakesANodeLessPreferred(t *testing.T) {
	l := newLedger(t)
	l.node("hot", "cpu=10")
	l.node("cool", "cpu=10")
	l.use("hot", "cpu=9500m")
	pool := l.pool("p", shapeOf("cpu=1"))
	assert.Equal(t, 20, l.Room(pool).Fits)

	admitted := l.admit(pool, "p-0")
	assert.Equal(t, []string{"hot", "cool"}, l.allowed(admitted))
	assert.Greater(t, l.liking(admitted, "cool"), l.liking(admitted, "hot"))
}

func TestStrikesStillSteerWhenNodesCannotBeRead(t *testing.T) {
	l := newLedger(t)
	l.report(source{resource: resourceNodes}, errors.New("no"))
	l.Strike("bad", "NodePressure")
	admitted := l.admit(l.pool("p", shapeOf("cpu=1")), "p-0")
	assert.Nil(t, admitted.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	assert.Greater(t, l.liking(admitted, "other"), l.liking(admitted, "bad"))
}

func TestSteeringStaysSmallHoweverManyNodesAreAvoided(t *testing.T) {
	for _, avoided := range []int{maxNamedByField, maxNamed, 3000} {
		l := newLedger(t)
		for i := range avoided {
			l.node(fmt.Sprintf("ip-10-0-0-%d.eu-west-1.compute.internal", i), "cpu=1", underDiskPressure)
		}
		l.node("good", "cpu=1")
		pool := l.pool("p", shapeOf("cpu=1"))
		fitting, waiting := l.admit(pool, "p-0"), l.admit(pool, "p-1")
		assert.Equal(t, []string{"good"}, l.allowed(fitting))
		assert.Less(t, max(fitting.Spec.Affinity.Size(), waiting.Spec.Affinity.Size()), 32<<10)
	}
}

func TestAnExclusionGoesStaleWhenThePodWaitsOnIt(t *testing.T) {
	for name, heal := range map[string]bool{"the node has recovered": true, "an autoscaler has to see the pod": false} {
		t.Run(name, func(t *testing.T) {
			l := newLedger(t)
			l.node("good", "cpu=1")
			l.node("bad", "cpu=1", underDiskPressure)
			pool := l.pool("p", shapeOf("cpu=1"))
			steered := l.admit(pool, "p-0")
			l.see(foreignPod("quicker", "good", "cpu=1"))
			if heal {
				l.node("bad", "cpu=1")
			}
			assert.False(t, l.StaleExclusion(pool, steered), "the scheduler has not spoken")
			assert.True(t, l.StaleExclusion(pool, l.refuse(steered)))

			l.remove(steered)
			assert.False(t, l.StaleExclusion(pool, l.refuse(l.admit(pool, "successor"))))
		})
	}
}

func TestAPodThatTheSchedulerRefusesIsReplacedOnceAndNotInALoop(t *testing.T) {
	l := newLedger(t)
	l.node("good", "cpu=4")
	l.node("bad", "cpu=4", underDiskPressure)
	pool := l.pool("p", shapeOf("cpu=1"))
	first := l.refuse(l.admit(pool, "p-0"))
	assert.False(t, l.StaleExclusion(pool, first))
	l.pass(schedulerPatience + time.Second)
	assert.True(t, l.StaleExclusion(pool, first))

	l.remove(first)
	second := l.refuse(l.admit(pool, "successor"))
	l.pass(schedulerPatience + time.Second)
	assert.False(t, l.StaleExclusion(pool, second))
}

func TestATemplatesOwnHostTermsAreNeverStale(t *testing.T) {
	l := newLedger(t)
	l.node("a", "cpu=1")
	pool := l.pool("p", shapeOf("cpu=1", func(spec *corev1.PodSpec) {
		spec.Affinity = steering{barred: l.cluster.nodes}.applyTo(nil)
	}))
	assert.False(t, l.StaleExclusion(pool, l.refuse(l.admit(pool, "p-0"))))
}

func pairedShape(changes ...func(*corev1.PodSpec)) Shape {
	shape := shapeOf("cpu=1", changes...)
	shape.Companion = list("cpu=4")
	return shape
}

func TestRunnersGoOnlyWhereTheirJobPodsFitToo(t *testing.T) {
	l := newLedger(t)
	l.node("small", "cpu=4")
	l.node("a", "cpu=6")
	l.node("b", "cpu=6")
	pool := l.pool("p", pairedShape())
	assert.Equal(t, []string{"a"}, l.allowed(l.admit(pool, "p-0")))
	assert.Equal(t, []string{"b"}, l.allowed(l.admit(pool, "p-1")))
	assert.Equal(t, "0 of 3 nodes fit a runner with its job pod: 3 have too little free cpu", l.Explain(pool))

	waiting := l.refuse(l.admit(pool, "p-2"))
	assert.Empty(t, l.allowed(waiting))
	assert.False(t, l.StaleExclusion(pool, waiting))
	assert.False(t, l.Reserve(pool, "p-3", false), "two would land on one new node")

	l.node("small", "cpu=5")
	assert.True(t, l.StaleExclusion(pool, waiting))
}

func TestARunnerBehindAnotherGateIsNotTiedToTodaysRoom(t *testing.T) {
	for _, shape := range []Shape{shapeOf("cpu=1"), pairedShape()} {
		l := newLedger(t)
		l.node("good", "cpu=6")
		l.node("bad", "cpu=6", underDiskPressure)
		admitted := l.admit(l.pool("p", shape), "p-0", queued)
		assert.Equal(t, []string{"good", "bad"}, l.allowed(admitted))
		assert.Greater(t, l.liking(admitted, "good"), l.liking(admitted, "bad"))
	}
}

func TestARunnerWithAVolumeOfItsOwnIsNotPinned(t *testing.T) {
	l := newLedger(t)
	l.node("small", "cpu=4")
	l.node("a", "cpu=6")
	l.node("b", "cpu=6")
	pool := l.pool("p", pairedShape(func(spec *corev1.PodSpec) {
		spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}}}}
	}))
	assert.Equal(t, []string{"a", "b"}, l.allowed(l.admit(pool, "p-0")))
}

func TestAPinGoesStaleWhenItsNodeFillsUp(t *testing.T) {
	l := newLedger(t)
	l.node("a", "cpu=5")
	pool := l.pool("p", pairedShape())
	pinned := l.admit(pool, "p-0")
	require.Equal(t, hostTerms{pins: 1}, hostTermsOf(pinned.Spec.Affinity))
	l.see(foreignPod("quicker", "a", "cpu=5"))
	assert.True(t, l.StaleExclusion(pool, l.refuse(pinned)))
}
