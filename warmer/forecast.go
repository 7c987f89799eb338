package warmer

// negligible is where a fading count is taken for zero.
const negligible = 1e-9

// A tally counts bursts in several series: one for each band, in which a burst
// that fills the band counts as one, and their sum.
type tally [seriesCount]float64

const (
	allBands    = bandCount
	seriesCount = bandCount + 1
)

// A span is how far back a memory reaches.
type span int

const (
	lastMinutes span = iota
	lastHours
	lastDay
	lastWeeks
	spanCount
)

var spanKeep = [spanCount]float64{fade(15), fade(2 * hour), fade(day), fade(2 * week)}

// A predictor is one way to tell what comes next, such as "as many jobs as in
// the last day, allowing for working hours".
type predictor struct {
	span    span
	pattern pattern
	// byBand predicts deep and shallow bursts each from their own past. Otherwise
	// all bursts are pooled, which is less noisy, and taken to be of the usual sizes.
	byBand bool
	// prior is the weight before anything is learned. It favors the steadiest.
	prior float64
}

var predictors = [...]predictor{
	{span: lastWeeks, pattern: workingHours, prior: 0.60},
	{span: lastDay, pattern: workingHours, prior: 0.10},
	{span: lastHours, pattern: noPattern, prior: 0.05},
	{span: lastMinutes, pattern: noPattern, prior: 0.10},
	{span: lastWeeks, pattern: noPattern, prior: 0.03},
	{span: lastWeeks, pattern: workingHours, byBand: true, prior: 0.02},
	{span: lastWeeks, pattern: sameTimeDaily, byBand: true, prior: 0.02},
	{span: lastWeeks, pattern: sameHourWeekly, byBand: true, prior: 0.02},
	{span: lastDay, pattern: workingHours, byBand: true, prior: 0.02},
	{span: lastHours, pattern: noPattern, byBand: true, prior: 0.02},
	{span: lastMinutes, pattern: noPattern, byBand: true, prior: 0.02},
}

type perPredictor [len(predictors)]float64

// forecaster predicts the rate of jobs at each depth as a weighted sum of the
// predictors. It learns which of them suit a pool by online expectation-maximization:
// each burst is credited to them in proportion to how strongly they expected it,
// and a predictor's weight is the bursts credited to it over those it promised.
type forecaster struct {
	rhythm rhythm
	// jobs is a fading count for each span and level.
	jobs [spanCount][levelCount]float64
	// exposure is the fading time in which they came, each minute counting as much as the predictor's pattern says.
	exposure           [seriesCount]perPredictor
	credited, promised perPredictor
	// levels is how many levels have been reached.
	levels int
}

// forecast is what was expected of one minute.
type forecast struct {
	minute  minute
	outlook outlook
	// bursts is what each predictor expected in each band, before weighting.
	bursts [bandCount]perPredictor
	// worth is, for each level, the jobs a minute that one warm runner there would serve. It falls with depth.
	worth [levelCount]float64
}

const (
	// priorTrust is the number of bursts for which the prior weights count.
	priorTrust = 10
	// weightKeep makes the weights follow the last 50 or so minutes that had jobs.
	weightKeep = 1 - 1.0/50
)

// weights add up to one, since each predictor alone accounts for the whole load.
func (f *forecaster) weights() (weights perPredictor) {
	total := 0.0
	for i := range weights {
		weights[i] = (f.credited[i] + priorTrust*predictors[i].prior) / (f.promised[i] + priorTrust)
		total += weights[i]
	}
	for i := range weights {
		weights[i] /= total
	}
	return weights
}

func tallyOf(jobs []float64) (bursts tally) {
	for level, n := range jobs {
		band := bandOf(level)
		bursts[band] += n / bandWidth(band)
	}
	for _, n := range bursts[:bandCount] {
		bursts[allBands] += n
	}
	return bursts
}

func (f *forecaster) predict(m minute, view *outlook) forecast {
	next := forecast{minute: m, outlook: *view}
	var past [spanCount]tally
	for s := range past {
		past[s] = tallyOf(f.jobs[s][:f.levels])
	}
	if past[lastWeeks][allBands] == 0 {
		return next
	}

	// Every prediction is a multiple of one memory, so they add up to a scale for each memory.
	var scale [bandCount][spanCount]float64
	weights := f.weights()
	for i, p := range predictors {
		for band := range bandOf(f.levels-1) + 1 {
			series, sizes, ratio := band, p.span, 1.0
			if !p.byBand {
				series, sizes, ratio = allBands, lastWeeks, past[p.span][allBands]/past[lastWeeks][allBands]
			}
			multiple := ratio * view[series][p.pattern] / (f.exposure[series][i] + 1)
			next.bursts[band][i] = multiple * past[sizes][band]
			scale[band][sizes] += multiple * weights[i]
		}
	}

	worth := 0.0
	for level := f.levels - 1; level >= 0; level-- {
		rate := 0.0
		for s, multiple := range scale[bandOf(level)] {
			rate += multiple * f.jobs[s][level]
		}
		// A runner serves its depth only with all those before it, so they are worth a little more.
		worth = max(rate/levelWidth(level), worth*1.001)
		next.worth[level] = worth
	}
	return next
}

// learn takes in the jobs that came, by level, in the minute that was forecast.
func (f *forecaster) learn(expected *forecast, came *[levelCount]float64) {
	for level := f.levels; level < levelCount; level++ {
		if came[level] > 0 {
			f.levels = level + 1
		}
	}
	bursts := tallyOf(came[:f.levels])
	f.reweigh(expected, &bursts)
	f.rhythm.learn(expected.minute, &bursts)
	for s, keep := range spanKeep {
		for level := range f.levels {
			f.jobs[s][level] = faded(f.jobs[s][level], keep) + came[level]
		}
	}
	for series := range f.exposure {
		for i := range predictors {
			p := &predictors[i]
			f.exposure[series][i] = f.exposure[series][i]*spanKeep[p.span] + expected.outlook[series][p.pattern]
		}
	}
}

func (f *forecaster) reweigh(expected *forecast, came *tally) {
	weights := f.weights()
	if came[allBands] > 0 {
		for i := range weights {
			f.credited[i] = faded(f.credited[i], weightKeep)
			f.promised[i] = faded(f.promised[i], weightKeep)
		}
	}
	for band := range expected.bursts {
		promises, total := &expected.bursts[band], 0.0
		for i, promise := range promises {
			total += weights[i] * promise
		}
		if total == 0 {
			continue
		}
		for i, promise := range promises {
			f.credited[i] += came[band] * weights[i] * promise / total
			f.promised[i] += promise
		}
	}
}

// faded returns x*keep, but zero in place of the tiny numbers that slow a CPU.
func faded(x, keep float64) float64 {
	if x < negligible {
		return 0
	}
	return x * keep
}
