package warmer

import "math"

// Worth is graded on a logarithmic scale, from one job in six weeks upwards.
const (
	leastWorth        = 1.0 / (1 << 16)
	gradesPerDoubling = 8
	gradeCount        = 24 * gradesPerDoubling
)

// A calibration spans whole weeks, or it would chase every weekend.
var calibrationKeep = fade(2 * week)

func gradeOf(worth float64) int {
	if worth <= leastWorth {
		return 0
	}
	return int(min(gradesPerDoubling*math.Log2(worth/leastWorth), gradeCount-1))
}

// calibration turns the share of jobs that may start cold into the least worth
// for which a runner is held. All its counts fade.
type calibration struct {
	// jobs counts past jobs by the worth that had been forecast for their depth.
	jobs [gradeCount]float64
	// warm and cold count how jobs really started.
	warm, cold float64
	// Cold starts come in streaks, so the variance of their count is the sum of the streaks' squares.
	streak, coldVariance float64
}

func (c *calibration) started(warm bool) {
	if warm {
		c.warm++
		c.streak = 0
		return
	}
	c.cold++
	c.streak++
	c.coldVariance += 2*c.streak - 1
}

func (c *calibration) age() {
	for grade := range c.jobs {
		c.jobs[grade] = faded(c.jobs[grade], calibrationKeep)
	}
	c.warm, c.cold = faded(c.warm, calibrationKeep), faded(c.cold, calibrationKeep)
	c.streak, c.coldVariance = faded(c.streak, calibrationKeep), faded(c.coldVariance, calibrationKeep*calibrationKeep)
}

// bar returns the worth that all past jobs reached, but for the share missed.
func (c *calibration) bar(missed float64) float64 {
	all := 0.0
	for _, n := range c.jobs {
		all += n
	}
	spare := all * c.aim(missed)
	for grade, n := range c.jobs {
		if n > spare {
			return leastWorth * math.Exp2((float64(grade)+spare/n)/gradesPerDoubling)
		}
		spare -= n
	}
	return leastWorth
}

// aim corrects missed for what the forecasts cannot know: minIdle, the cool-down,
// uneven start times, a load that has changed. It aims off by as much as real
// starts were off, in log odds, and much harder once that is too much for chance.
// A bar that moves wastes idle time, and starts can be cold for reasons that no
// warm target mends, so the correction is bounded.
func (c *calibration) aim(missed float64) float64 {
	const (
		trust = 20 // jobs taken to have gone as wanted
		gain  = 8
		most  = 1.5 // for 80%, aim between 47% and 95%
	)
	cold, warm := c.cold+trust*missed, c.warm+trust*(1-missed)
	wanted := math.Log(missed / (1 - missed))
	off := math.Log(cold/warm) - wanted
	chance := 2 * math.Sqrt(c.coldVariance) / cold // two standard errors
	off += gain * (off - clamp(off, chance))
	return 1 / (1 + math.Exp(clamp(off, most)-wanted))
}

func clamp(x, limit float64) float64 { return min(max(x, -limit), limit) }
