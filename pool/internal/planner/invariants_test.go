package planner

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/warmpool/warmpool/internal/runnerpod"
)

// TestMain fixes the seed, so that a run can be repeated. -rapid.seed=0 -rapid.checks=N explores further.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

// TestInvariantsHoldInAnyOrderOfEvents interleaves arrivals, edits, lagging caches, failed calls and restarts.
// The world checks safety at each step; afterwards the pool must heal by itself.
func TestInvariantsHoldInAnyOrderOfEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, testSpec(rapid.IntRange(0, 4).Draw(t, "warm"), 6))
		w.spec.Cooldown = rapid.SampledFrom([]time.Duration{0, 10 * time.Second}).Draw(t, "cooldown")
		w.spec.HasNeighbours = rapid.Bool().Draw(t, "neighbours")
		w.run(2 * time.Second)
		for range rapid.IntRange(200, 1000).Draw(t, "steps") {
			randomStep(t, w)
			w.now = w.now.Add(time.Millisecond)
		}

		w.lateScale = nil
		w.spec.MaxRunners, w.spec.Standby = max(w.spec.MaxRunners, 1), 0
		for round := 0; w.assigned() > 0; round++ {
			require.Less(t, round, 1000, "jobs are left waiting")
			w.run(2 * time.Second)
			for _, ordinal := range w.ordinals() {
				w.finishJob(ordinal)
			}
		}
		w.run(5 * time.Minute)

		warm := min(w.spec.Warm, w.spec.MaxRunners)
		counts := w.count()
		require.Equal(t, []int{0, warm, 0}, counts[runnerpod.Starting:], "starting, idle and busy pods")
		require.Len(t, w.registrations, warm)
		for _, pod := range w.pods {
			require.Equal(t, w.spec.TemplateHash, pod.Annotations[runnerpod.AnnotationTemplateHash], pod.Name)
		}
		if top := w.pods[len(w.pods)-1]; top != nil {
			require.Equal(t, runnerpod.Idle, runnerpod.StateOf(top), "parked pods at the top are trimmed")
		}
		require.Empty(t, w.plan.Actions, "a pool at rest does nothing")
		require.Empty(t, w.plan.Scales, "a pool at rest does nothing")
	})
}

func randomStep(t *rapid.T, w *world) {
	// Rapid favours small numbers, which would starve most of the moves. Scrambling evens them out.
	n := func(limit int) int {
		return int(rapid.Uint64().Draw(t, "n") * 0x9E3779B97F4A7C15 >> 33 % uint64(limit))
	}
	someLuck := func() luck { return [10]luck{8: fail, 9: loseReply}[n(10)] }
	moves := []struct {
		weight int
		do     func()
	}{
		{20, func() { w.reconcile(someLuck()) }},
		{25, func() {
			if len(w.calls) > 0 {
				w.stepCall(n(len(w.calls)), someLuck())
			}
		}},
		{12, w.stepSet},
		{14, func() { w.advanceCaches(n(5), n(5)) }},
		{14, func() { w.stepPod(n(8)) }},
		{5, w.deliver},
		{4, func() { w.finishJob(n(8)) }},
		{1, func() { w.queue(1 + n(4)) }},
		{1, func() { w.evict(n(8)) }},
		{1, w.list},
		{3, func() { w.now = w.now.Add(time.Duration(n(6)) * time.Second) }},
		{3, func() { w.spec.Warm, w.spec.MaxRunners, w.spec.Standby = n(6), n(9), n(2)*n(8) }},
		{1, func() { flap(w, n(3), someLuck) }},
		{1, func() {
			if w.lateScale != nil {
				w.lateScale()
			}
		}},
		{1, func() {
			[]func(){w.restart, w.ledger.Disconnected, func() { w.spec.TemplateHash = fmt.Sprint("v", n(3)) }}[n(3)]()
		}},
	}
	total := 0
	for _, move := range moves {
		total += move.weight
	}
	pick := n(total)
	for _, move := range moves {
		if pick -= move.weight; pick < 0 {
			move.do()
			return
		}
	}
}

// flap shrinks the pool and grows it again, while the StatefulSet controller has only begun on the shrinking.
func flap(w *world, low int, someLuck func() luck) {
	w.spec.Warm, w.spec.MaxRunners, w.spec.Standby = 0, 8, 8
	w.run(time.Second)
	w.spec.MaxRunners = low
	w.catchUp()
	w.reconcile(someLuck())
	w.stepSet()
	w.spec.Warm, w.spec.MaxRunners = 8, 8
	for range 3 {
		w.reconcile(someLuck())
	}
}
