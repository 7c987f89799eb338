package warmer

import "math"

// Worth is graded on a logarithmic scale, from one job in six weeks up.
const (
	leastWorth        = 1.0 / (1 << 16)
	gradesPerDoubling = 8
	gradeCount        = 24 * gradesPerDoubling
)

var CalAge, OutAge, Gain = 7 * day, 7 * day, 3.0

func gradeOf(worth float64) int {
	if worth <= leastWorth {
		return 0
	}
	return min(int(gradesPerDoubling*math.Log2(worth/leastWorth)), gradeCount-1)
}

// calibration turns a wanted share of warm starts into the least worth for
// which a runner is held. All its counts fade.
type calibration struct {
	// jobs counts past jobs by the worth that had been forecast for their depth.
	jobs [gradeCount]float64
	// started and cold count what really happened.
	started, cold float64
}

func (c *calibration) fade() {
	keep := fade(CalAge)
	for grade := range c.jobs {
		c.jobs[grade] = faded(c.jobs[grade], keep)
	}
	keep = fade(OutAge)
	c.started, c.cold = faded(c.started, keep), faded(c.cold, keep)
}

// bar returns the worth that all but the share missed of past jobs reached.
func (c *calibration) bar(missed float64) float64 {
	all := 0.0
	for _, n := range c.jobs {
		all += n
	}
	spare := all * c.corrected(missed)
	for grade, n := range c.jobs {
		if n > spare {
			return leastWorth * math.Exp2((float64(grade)+spare/n)/gradesPerDoubling)
		}
		spare -= n
	}
	return leastWorth
}

func (c *calibration) corrected(missed float64) float64 {
	const trust = 20
	seen := (c.cold + trust*missed) / (c.started + trust)
	if missed == 0 {
		return 0
	}
	odds := func(p float64) float64 { return p / (1 - p) }
	factor := min(max(math.Pow(odds(missed)/odds(seen), Gain), 1.0/8), 8)
	o := odds(missed) * factor
	return o / (1 + o)
}
