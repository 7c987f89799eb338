package planner

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/warmpool/warmpool/internal/runnerpod"
)

// BenchmarkPlan observes and plans a half-busy pool, of whose pods a tenth are new versions in each pass.
func BenchmarkPlan(b *testing.B) {
	for _, runners := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(runners), func(b *testing.B) {
			w := warmWorld(b, 1, 1)
			pods := make([]*corev1.Pod, runners)
			for i := range pods {
				pod := w.pods[0].DeepCopy()
				pod.Name, pod.UID = fmt.Sprintf("linux-%d", i*7919%runners), types.UID(fmt.Sprint("uid", i))
				pod.Labels[runnerpod.LabelState] = (runnerpod.Idle + runnerpod.State(i%2)).String()
				pods[i] = pod
			}
			w.set.Spec.Replicas = new(int32(runners))
			ledger, spec := NewLedger(testPrefix), testSpec(runners/2, runners)
			ledger.Demand(w.now, runners/2)
			spare := make([]*corev1.Pod, runners/10)
			for i := range spare {
				spare[i] = pods[i].DeepCopy()
			}
			for b.Loop() {
				for i := range spare {
					pods[i], spare[i] = spare[i], pods[i]
				}
				snapshot, _ := ledger.Observe(w.now, spec, []Set{SetOf(w.set)}, pods)
				require.Equal(b, runners/2, Decide(snapshot).Idle)
			}
		})
	}
}
