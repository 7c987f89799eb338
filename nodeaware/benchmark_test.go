package nodeaware

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
)

const podsPerNode = 30

// loadedLedger has 50 pools that each match every node, and avoids one node in a hundred.
func loadedLedger(b *testing.B, nodes int) (*ledger, types.NamespacedName) {
	l := newLedger(b)
	request := requestOf(list("cpu=1 memory=2Gi"))
	for i := range nodes {
		name := fmt.Sprintf("ip-10-0-%d-%d.eu-west-1.compute.internal", i/256, i%256)
		l.node(name, "cpu=64 memory=256Gi ephemeral-storage=500Gi", labelled(corev1.LabelOSStable, "linux"))
		for range podsPerNode {
			l.cluster.setPod(&pod{uid: uuid.NewUUID(), node: name, request: slices.Clone(request)})
		}
		if i%100 == 0 {
			l.Strike(name, "NodePressure")
		}
	}
	var pool types.NamespacedName
	for i := range 50 {
		pool = l.pool(fmt.Sprint("pool-", i), shapeOf("cpu=2 memory=4Gi ephemeral-storage=10Gi", selecting(corev1.LabelOSStable, "linux")))
	}
	l.pass(time.Second)
	return l, pool
}

func atEachSize(b *testing.B, run func(b *testing.B, nodes int)) {
	for _, nodes := range []int{500, 5_000, 50_000} {
		b.Run(fmt.Sprintf("nodes=%d/pods=%d", nodes, nodes*podsPerNode), func(b *testing.B) { run(b, nodes) })
	}
}

// BenchmarkAdmission is all that a pool asks in order to admit one runner, while 200 others are on their way.
func BenchmarkAdmission(b *testing.B) {
	atEachSize(b, func(b *testing.B, nodes int) {
		before := liveHeap()
		l, pool := loadedLedger(b, nodes)
		held := liveHeap() - before
		for i := range 200 {
			l.admit(pool, fmt.Sprint("unbound-", i))
		}
		l.timeAdmissions(b, pool)
		b.ReportMetric(held, "MiB-held")
	})
}

// BenchmarkAdmissionToTheLastNode is the worst case: the only node with room is the last that is looked at.
func BenchmarkAdmissionToTheLastNode(b *testing.B) {
	atEachSize(b, func(b *testing.B, nodes int) {
		l, _ := loadedLedger(b, nodes)
		l.node("last", "cpu=128")
		l.timeAdmissions(b, l.pool("large", shapeOf("cpu=100")))
	})
}

func (l *ledger) timeAdmissions(b *testing.B, pool types.NamespacedName) {
	parked := l.parked(pool, "parked")
	for b.Loop() {
		l.Track(pool, l.shapes[pool])
		if l.Room(pool).Fits == 0 || !l.Reserve(pool, parked.UID, true) || l.Steer(pool, parked) == nil {
			b.Fatal("the runner was not admitted and steered")
		}
		l.Release(parked.UID)
	}
}

// BenchmarkPodEvent is one pod of another workload coming and going.
func BenchmarkPodEvent(b *testing.B) {
	atEachSize(b, func(b *testing.B, nodes int) {
		l, _ := loadedLedger(b, nodes)
		object := foreignPod("passing", l.cluster.nodes[1].name, "cpu=1")
		for b.Loop() {
			l.remove(l.see(object))
		}
	})
}

func liveHeap() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}
