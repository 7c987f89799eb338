package warmer

import (
	"math"
	"slices"
	"time"
)

const (
	// maxSilence is how long a history may go unobserved before the gap counts
	// as time away, and not as a time without jobs.
	maxSilence minute = 15

	defaultStartTime = time.Minute
	minStartTime     = time.Second
	maxStartTime     = 15 * time.Minute
)

// History is what a pool has learned of its own load. The zero value knows
// nothing and is ready for use. It is not safe for concurrent use.
type History struct {
	forecaster  forecaster
	calibration calibration
	starts      startTimes
	revision    uint64

	// The rest concerns the last few minutes and is not saved.
	burst burst
	// came counts the jobs of the current minute by level.
	came [levelCount]float64
	// ahead forecasts the current minute and each one up to a start time from now.
	ahead []forecast
}

// Observe tells the history that the pool's jobs were being watched up to now.
// A gap of more than 15 minutes between calls is time away, of which nothing is learned.
func (h *History) Observe(now time.Time) {
	current := minuteOf(now)
	if len(h.ahead) > 0 {
		if gap := current - h.ahead[0].minute; gap > maxSilence || gap < -maxSilence {
			h.closeMinute()
			h.ahead, h.burst = nil, nil
		}
	}
	for len(h.ahead) > 0 && h.ahead[0].minute < current {
		next := h.ahead[0].minute + 1
		h.closeMinute()
		h.lookAhead(next)
	}
	if len(h.ahead) == 0 {
		h.lookAhead(current)
	}
}

func minuteOf(t time.Time) minute { return minute(t.Truncate(time.Minute).Unix() / 60) }

func (h *History) closeMinute() {
	h.forecaster.learn(&h.ahead[0], &h.came)
	h.calibration.age()
	h.came = [levelCount]float64{}
	h.ahead = slices.Delete(h.ahead, 0, 1)
}

// lookAhead forecasts as far as the first minute that a runner started in the
// current one is in time for. Earlier forecasts stand: the pool acted on them.
func (h *History) lookAhead(current minute) {
	reach := minute(math.Ceil(h.starts.usual().Minutes()))
	for m := current + minute(len(h.ahead)); m <= current+reach; m++ {
		var view outlook
		if last := len(h.ahead) - 1; last >= 0 && h.ahead[last].minute.quarterOfDay() == m.quarterOfDay() {
			view = h.ahead[last].outlook
		} else {
			view = h.forecaster.rhythm.outlook(m)
		}
		h.ahead = append(h.ahead, h.forecaster.predict(m, &view))
	}
}

// JobsArrived records that n new jobs were assigned to the pool.
func (h *History) JobsArrived(at time.Time, n int) {
	if n <= 0 {
		return
	}
	h.Observe(at)
	for range min(n, maxDepth) {
		level := levelOf(h.burst.add(at, h.starts.usual()))
		h.came[level]++
		h.calibration.jobs[gradeOf(h.ahead[0].worth[level])]++
	}
	h.revision++
}

// JobStarted records whether a job found a runner waiting.
func (h *History) JobStarted(at time.Time, warm bool) {
	h.Observe(at)
	h.calibration.started(warm)
	h.revision++
}

// RunnerStarted records how long a runner took from admission to running.
func (h *History) RunnerStarted(took time.Duration) {
	h.starts.add(min(max(took, minStartTime), maxStartTime).Seconds())
	h.revision++
}

// Revision changes whenever a job or a runner is recorded. Time that merely
// passes leaves it alone, so a pool at rest has nothing to save.
func (h *History) Revision() uint64 { return h.revision }

// warm returns the fewest runners with which all but the share missed of jobs start warm.
func (h *History) warm(missed float64) int {
	bar := h.calibration.bar(missed)
	levels := 0
	for i := range h.ahead {
		for levels < levelCount && h.ahead[i].worth[levels] >= bar {
			levels++
		}
	}
	return deepest(levels - 1)
}

// startTimes follows the mean and the mean deviation of the last 50 or so start times, in seconds.
type startTimes struct {
	count, mean, deviation float64
}

func (s *startTimes) add(seconds float64) {
	s.count = min(s.count+1, 50)
	if s.count > 1 {
		s.deviation += (math.Abs(seconds-s.mean) - s.deviation) / s.count
	}
	s.mean += (seconds - s.mean) / s.count
}

func (s *startTimes) usual() time.Duration {
	if s.count == 0 {
		return defaultStartTime
	}
	return time.Duration(s.mean * float64(time.Second))
}

// lead is how early to start runners that must be up at a set time. It allows
// for slow starts, and for a pool that has yet to see one.
func (s *startTimes) lead() time.Duration {
	const margin = 30 * time.Second
	return (s.usual() + time.Duration(3*s.deviation*float64(time.Second)) + margin).Round(time.Second)
}
