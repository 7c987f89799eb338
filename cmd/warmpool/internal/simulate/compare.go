package simulate

import (
	"fmt"
	"sort"

	"github.com/warmpool/warmpool/api/v1alpha1"
)

// setting is one pool to try.
type setting struct {
	name string
	spec *v1alpha1.RunnerPoolSpec
}

func withMinIdle(base *v1alpha1.RunnerPoolSpec, minIdle int32) setting {
	spec := *base
	spec.MinIdle, spec.Adaptive = &minIdle, nil
	return setting{fmt.Sprintf("minIdle %d", minIdle), &spec}
}

func withWarmStarts(base *v1alpha1.RunnerPoolSpec, percent int32) setting {
	spec := *base
	spec.Adaptive = &v1alpha1.Adaptive{WarmStarts: percent}
	if base.Adaptive != nil {
		spec.Adaptive.MaxIdle = base.Adaptive.MaxIdle
	}
	return setting{fmt.Sprintf("warmStarts %d", percent), &spec}
}

func (s setting) isFixed() bool { return s.spec.Adaptive == nil && len(s.spec.Schedules) == 0 }

// yardstick tells what a fixed minIdle achieves under the same maxRunners.
type yardstick struct {
	scenario *scenario
	base     v1alpha1.RunnerPoolSpec
	known    map[int]point
}

// point is a place on the trade-off.
type point struct {
	warmPercent, idleHours float64
}

func newYardstick(s *scenario, base *v1alpha1.RunnerPoolSpec) *yardstick {
	return &yardstick{
		scenario: s,
		base:     v1alpha1.RunnerPoolSpec{MaxRunners: base.MaxRunners, Cooldown: base.Cooldown},
		known:    map[int]point{},
	}
}

func (y *yardstick) at(minIdle int) point {
	if _, ok := y.known[minIdle]; !ok {
		// Only a time zone, a schedule or adaptive can be at fault, and base has none.
		o, _ := y.scenario.replay(withMinIdle(&y.base, int32(minIdle)).spec)
		y.known[minIdle] = point{o.warmPercent(), o.idleHours}
	}
	return y.known[minIdle]
}

// leastFor returns the smallest minIdle that starts a share of jobs warm, if any does.
func (y *yardstick) leastFor(warmPercent float64) (int, bool) {
	most := min(int(*y.base.MaxRunners), len(y.scenario.jobs))
	least := sort.Search(most+1, func(minIdle int) bool { return y.at(minIdle).warmPercent >= warmPercent })
	return least, least <= most
}

// idleHoursFor returns what a fixed minIdle needs for a share, on the line between the two nearest.
func (y *yardstick) idleHoursFor(warmPercent float64) (float64, bool) {
	least, ok := y.leastFor(warmPercent)
	if !ok || least == 0 {
		return 0, false
	}
	below, above := y.at(least-1), y.at(least)
	part := (warmPercent - below.warmPercent) / (above.warmPercent - below.warmPercent)
	hours := below.idleHours + part*(above.idleHours-below.idleHours)
	return hours, hours > 0
}

// curve returns points of the fixed trade-off, from minIdle 0 until it passes idleHours.
func (y *yardstick) curve(idleHours float64) []point {
	most := min(int(*y.base.MaxRunners), len(y.scenario.jobs))
	points := []point{y.at(0)}
	for minIdle := 0; minIdle < most && y.at(minIdle).idleHours < idleHours; {
		minIdle = min(minIdle+1+minIdle/16, most)
		points = append(points, y.at(minIdle))
	}
	return points
}
