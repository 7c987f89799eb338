package nodeaware

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"pgregory.net/rapid"
)

func TestRoomIsLimitedByTheScarcestResource(t *testing.T) {
	withInit := func(restart *corev1.ContainerRestartPolicy) func(*corev1.PodSpec) {
		return func(spec *corev1.PodSpec) {
			spec.InitContainers = []corev1.Container{container("init", "cpu=3")}
			spec.InitContainers[0].RestartPolicy = restart
		}
	}
	wholePod := func(spec *corev1.PodSpec) { spec.Resources = &corev1.ResourceRequirements{Limits: list("cpu=5")} }
	for name, test := range map[string]struct {
		shape Shape
		fits  int
		limit string
	}{
		"CPU":                   {shapeOf("cpu=1500m memory=1Gi"), 8, "cpu"},
		"memory":                {shapeOf("cpu=1 memory=10Gi"), 3, "memory"},
		"ephemeral storage":     {shapeOf("ephemeral-storage=40Gi"), 2, "ephemeral-storage"},
		"a device":              {shapeOf("cpu=1 gpu=1"), 2, "nvidia.com/gpu"},
		"a device no node has":  {shapeOf("devices.kubevirt.io/kvm=1"), 0, "devices.kubevirt.io/kvm"},
		"no requests":           {shapeOf(""), 109, "pods"},
		"a larger init":         {shapeOf("cpu=1", withInit(nil)), 4, "cpu"},
		"a sidecar":             {shapeOf("cpu=1", withInit(ptr.To(corev1.ContainerRestartPolicyAlways))), 3, "cpu"},
		"a limit on the pod":    {shapeOf("", wholePod), 2, "cpu"},
		"an unmatched selector": {shapeOf("", selecting("arch", "riscv")), 0, "nodes"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLedger(t)
			l.see(foreignPod("seen-before-its-node", "a", "cpu=4"))
			l.node("a", "cpu=16 memory=32Gi ephemeral-storage=100Gi gpu=2")
			assert.Equal(t, Room{Known: true, Fits: test.fits, LimitedBy: test.limit}, l.Room(l.pool("p", test.shape)))
		})
	}
}

func TestExplainAnswersWhyNothingFits(t *testing.T) {
	l := newLedger(t)
	pool := l.pool("gpu", shapeOf("cpu=2 gpu=1", selecting("kind", "gpu")))
	assert.Equal(t, "0 of 0 nodes fit", l.Explain(pool))
	for i := range 8 {
		l.node(fmt.Sprint("plain-", i), "cpu=8")
	}
	for i := range 3 {
		name := fmt.Sprint("gpu-", i)
		l.node(name, "cpu=8 gpu=1", labelled("kind", "gpu"))
		l.see(foreignPod("on-"+name, name, "gpu=1"))
	}
	l.node("full", "cpu=8 gpu=1", labelled("kind", "gpu"), underDiskPressure)
	assert.Equal(t, "0 of 12 nodes fit: 8 do not match the selector, 3 have no free nvidia.com/gpu, 1 has DiskPressure", l.Explain(pool))

	l.node("gpu-0", "cpu=8 gpu=2", labelled("kind", "gpu"))
	l.node("gpu-1", "cpu=1 gpu=2", labelled("kind", "gpu"))
	l.node("gpu-2", "cpu=8 gpu=2", labelled("kind", "gpu"), taintedBy("team", corev1.TaintEffectNoSchedule))
	assert.Equal(t, "1 of 12 nodes fit: 8 do not match the selector, 1 has DiskPressure, 1 has the untolerated taint team, 1 has too little free cpu", l.Explain(pool))
}

func TestExplainStaysShortOnAVariedCluster(t *testing.T) {
	l := newLedger(t)
	for i := range 100 {
		l.node(fmt.Sprint("n", i), "", taintedBy(fmt.Sprint("team-", i), corev1.TaintEffectNoExecute))
	}
	assert.Regexp(t, `^0 of 100 nodes fit: (1 has the untolerated taint team-\d+, ){6}94 have another obstacle$`, l.Explain(l.pool("p", shapeOf(""))))
}

func TestPoolsNeverCountTheSameRoom(t *testing.T) {
	l := newLedger(t)
	l.node("a", "cpu=4")
	small, large := l.pool("small", shapeOf("cpu=1")), l.pool("large", shapeOf("cpu=3"))

	require.True(t, l.Reserve(large, "large-0", true))
	assert.True(t, l.Reserve(large, "large-0", true), "reserving twice takes nothing more")
	assert.Equal(t, 1, l.Room(small).Fits)
	assert.False(t, l.Reserve(large, "large-1", true))

	admitted := l.admit(large, "large-0")
	l.Release(admitted.UID)
	assert.Equal(t, 1, l.Room(small).Fits, "an admitted pod keeps its room")
	l.bind(admitted, "a")
	assert.Equal(t, 1, l.Room(small).Fits, "a bound pod is not counted twice")
	l.remove(admitted)
	assert.Equal(t, 4, l.Room(small).Fits)
}

func TestAReservationThatComesToNothingIsGivenBack(t *testing.T) {
	for name, end := range map[string]func(*ledger, *corev1.Pod){
		"released":  func(l *ledger, p *corev1.Pod) { l.Release(p.UID) },
		"deleted":   (*ledger).remove,
		"forgotten": func(l *ledger, _ *corev1.Pod) { l.pass(reservationLifetime + time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			l := newLedger(t)
			l.node("a", "cpu=1")
			pool := l.pool("p", shapeOf("cpu=1"))
			parked := l.parked(pool, "p-0")
			require.True(t, l.Reserve(pool, parked.UID, true))
			require.Zero(t, l.Room(pool).Fits)
			end(l, parked)
			assert.Equal(t, 1, l.Room(pool).Fits)
		})
	}
}

func TestFreedRoomGoesFirstToRunnersThatWait(t *testing.T) {
	l := newLedger(t)
	l.node("a", "cpu=3")
	hog := l.see(foreignPod("hog", "a", "cpu=3"))
	jobs, warm := l.pool("jobs", shapeOf("cpu=2")), l.pool("warm", shapeOf("cpu=1"))
	l.refuse(l.admit(jobs, "jobs-0"))
	l.remove(hog)
	assert.Equal(t, 1, l.Room(warm).Fits)
}

func TestBookingsShiftWhenTheSchedulerChoosesAnotherNode(t *testing.T) {
	l := newLedger(t)
	l.node("a", "cpu=1")
	l.node("b", "cpu=1")
	pool := l.pool("p", shapeOf("cpu=1"))
	first := l.admit(pool, "p-0")
	l.admit(pool, "p-1")
	l.bind(first, "b")
	assert.Zero(t, l.Room(pool).Fits)
}

func TestTheSchedulersVerdictWins(t *testing.T) {
	l := newLedger(t)
	l.node("a", "cpu=4")
	picky, other := l.pool("picky", shapeOf("cpu=2")), l.pool("other", shapeOf("cpu=1"))
	refused := l.refuse(l.admit(picky, "picky-0"))

	assert.Equal(t, Room{Known: true, LimitedBy: "scheduler"}, l.Room(picky))
	assert.Equal(t, "the scheduler finds no node: no free ports", l.Explain(picky))
	assert.False(t, l.Reserve(picky, "picky-1", true))

	assert.Equal(t, 2, l.Room(other).Fits)
	l.pass(schedulerPatience + time.Second)
	assert.Equal(t, 4, l.Room(other).Fits, "a pod that cannot be placed does not starve other pools")
	assert.Zero(t, l.Room(picky).Fits)

	l.bind(refused, "a")
	assert.Equal(t, 1, l.Room(picky).Fits)
}

func queued(spec *corev1.PodSpec) {
	spec.SchedulingGates = append(spec.SchedulingGates, corev1.PodSchedulingGate{Name: "kueue.x-k8s.io/admission"})
}

func TestARunnerBehindAnotherGateCountsOnlyAgainstItsOwnPool(t *testing.T) {
	l := newLedger(t)
	l.node("a", "cpu=2")
	pool, other := l.pool("p", shapeOf("cpu=2")), l.pool("other", shapeOf("cpu=1"))
	detained := l.admit(pool, "p-0", queued)
	assert.Equal(t, 2, l.Room(other).Fits)
	assert.Zero(t, l.Room(pool).Fits)
	assert.False(t, l.Reserve(pool, "p-1", true))
	assert.Equal(t, "1 of 1 nodes fit; 1 runner waits behind another controller's scheduling gate", l.Explain(pool))

	idle := l.bind(l.admit(other, "other-0"), "a")
	assert.Empty(t, l.Victims(pool, detained, uidsOf(idle)))
	l.remove(idle)

	detained.Spec.SchedulingGates = nil
	l.see(detained)
	assert.Zero(t, l.Room(other).Fits)
}

func TestAJobPodsRoomIsHeldUntilItComes(t *testing.T) {
	l := newLedger(t)
	l.node("a", "cpu=10")
	shape := shapeOf("cpu=1")
	shape.Companion = list("cpu=3")
	pool, other := l.pool("p", shape), l.pool("other", shapeOf("cpu=1"))
	assert.Equal(t, 2, l.Room(pool).Fits)

	runner := l.bind(l.admit(pool, "p-0"), "a")
	assert.Equal(t, 6, l.Room(other).Fits)

	jobPod := foreignPod("p-0-workflow", "a", "cpu=5")
	jobPod.Labels = map[string]string{labelRunnerPod: runner.Name}
	l.see(jobPod)
	assert.Equal(t, 4, l.Room(other).Fits, "the job pod takes the place of what was held")

	l.remove(jobPod)
	l.Forget(pool)
	assert.Equal(t, 9, l.Room(other).Fits)
}

func TestOnlyPoolsWithNewsAreWoken(t *testing.T) {
	l := newLedger(t)
	l.node("a", "cpu=4 gpu=1")
	l.pool("cpu", shapeOf("cpu=2"))
	gpu := l.pool("gpu", shapeOf("gpu=1"))
	woken := func() []string {
		l.woken = nil
		l.tellPools()
		return l.woken
	}
	assert.ElementsMatch(t, []string{"cpu", "gpu"}, woken())

	l.node("a", "cpu=4 gpu=1")
	l.see(foreignPod("tiny", "a", "memory=1Mi"))
	assert.Empty(t, woken())

	l.see(foreignPod("one", "a", "cpu=1"))
	assert.Equal(t, []string{"cpu"}, woken())

	brief := l.see(foreignPod("brief", "a", "gpu=1"))
	require.Zero(t, l.Room(gpu).Fits)
	l.remove(brief)
	assert.Equal(t, []string{"gpu"}, woken(), "it saw no room, and must hear that there is some again")
}

func TestMetricsShowRoomAndAvoidedNodesUntilThePoolIsForgotten(t *testing.T) {
	l := newLedger(t)
	l.node("a", "cpu=8 gpu=2", labelled("kind", "gpu"))
	l.node("b", "cpu=8 gpu=2", labelled("kind", "gpu"), underDiskPressure)
	l.node("not-ours", "cpu=8", underDiskPressure)
	pool := l.pool("p", shapeOf("cpu=1 gpu=1", selecting("kind", "gpu")))

	families, err := l.registry.Gather()
	require.NoError(t, err)
	nonZero := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			series := []string{family.GetName()}
			for _, label := range metric.GetLabel() {
				series = append(series, label.GetName()+"="+label.GetValue())
			}
			if value := metric.GetGauge().GetValue(); value != 0 {
				nonZero[strings.Join(series, " ")] = value
			}
		}
	}
	assert.Equal(t, map[string]float64{
		"warmpool_room_runners namespace=ci pool=p resource=nvidia.com/gpu": 2,
		"warmpool_avoided_nodes namespace=ci pool=p reason=DiskPressure":    1,
	}, nonZero)

	l.Forget(pool)
	count, err := testutil.GatherAndCount(l.registry)
	require.NoError(t, err)
	assert.Zero(t, count)
}

// The ledger is only ever stepped, so a step that is not undone exactly would skew it for good.
func TestTheLedgerNeverDrifts(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		l := newLedger(t)
		paired := shapeOf("cpu=1")
		paired.Companion = list("cpu=2")
		pools := []types.NamespacedName{l.pool("plain", shapeOf("cpu=2")), l.pool("paired", paired)}
		nodes := []string{"a", "b", "c"}
		aNode, aPool := rapid.SampledFrom(nodes), rapid.SampledFrom(pools)
		aWebhook := rapid.SampledFrom([]func(*corev1.PodSpec){toleratingAll, withSidecar("cpu=1"), queued})
		var pods []*corev1.Pod
		var uids []types.UID
		add := func(p *corev1.Pod) { pods, uids = append(pods, p), append(uids, p.UID) }
		onPod := func(act func(*corev1.Pod)) func(*rapid.T) {
			return func(rt *rapid.T) {
				if len(pods) > 0 {
					act(pods[rapid.IntRange(0, len(pods)-1).Draw(rt, "pod")])
				}
			}
		}
		rt.Repeat(map[string]func(*rapid.T){
			"set a node":    func(rt *rapid.T) { l.node(aNode.Draw(rt, ""), fmt.Sprint("cpu=", rapid.IntRange(1, 8).Draw(rt, ""))) },
			"remove a node": func(rt *rapid.T) { l.cluster.removeNode(&nodeFacts{name: aNode.Draw(rt, "")}) },
			"strike":        func(rt *rapid.T) { l.Strike(aNode.Draw(rt, ""), "test") },
			"wait":          func(rt *rapid.T) { l.pass(time.Duration(rapid.IntRange(1, 400).Draw(rt, "")) * time.Second) },
			"forget":        func(rt *rapid.T) { l.Forget(aPool.Draw(rt, "")) },
			"track":         func(rt *rapid.T) { pool := aPool.Draw(rt, ""); l.Track(pool, l.shapes[pool]) },
			"admit": func(rt *rapid.T) {
				if pool, name := aPool.Draw(rt, ""), fmt.Sprint("pod-", len(pods)); l.Reserve(pool, types.UID(name), false) {
					add(l.refuse(l.admit(pool, name, aWebhook.Draw(rt, ""))))
				}
			},
			"bind": onPod(func(p *corev1.Pod) { l.bind(p, aNode.Draw(rt, "")) }),
			"start a job pod": onPod(func(p *corev1.Pod) {
				jobPod := foreignPod(fmt.Sprint("pod-", len(pods)), p.Spec.NodeName, "cpu=1")
				jobPod.Labels = map[string]string{labelRunnerPod: p.Name}
				add(l.see(jobPod))
			}),
			"terminate": onPod(func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{}; l.see(p) }),
			"remove":    onPod(l.remove),
			"yield": onPod(func(p *corev1.Pod) {
				if runner := podOf(p).runner; runner != nil {
					l.Victims(runner.pool, p, uids)
				}
			}),
			"": func(rt *rapid.T) {
				l.tellPools()
				for _, p := range l.cluster.pools {
					recount := pool{need: p.need, access: p.access, hasRoom: make([]bool, len(p.access))}
					for _, n := range l.cluster.nodes {
						recount.tally(n, 1)
					}
					require.Equal(rt, recount.fits, p.fits)
					require.Equal(rt, recount.hasRoom, p.hasRoom)
				}
			},
		})

		l.cluster.replacePods(nil)
		for _, name := range nodes {
			l.node(name, "cpu=6")
		}
		l.pass(longestBan + time.Second)
		l.Track(pools[0], l.shapes[pools[0]])
		require.Equal(rt, 9, l.Room(pools[0]).Fits)
		for _, n := range l.cluster.nodes {
			require.Equal(rt, []int64{6000, 110}, []int64{n.free.get(cpu), n.free.get(podSlots)})
		}
		l.cluster.replaceNodes(nil)
		l.pass(time.Second)
		require.Zero(rt, len(l.cluster.nodes)+len(l.cluster.claims)+len(l.cluster.runners)+len(l.cluster.parked)+len(l.cluster.jobPods))
	})
}
