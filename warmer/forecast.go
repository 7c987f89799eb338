package warmer

// negligible is where a fading count is taken for zero.
const negligible = 1e-9

// spans are the mean ages of the memories that a forecast draws on.
var spans = [...]minute{10, hour, 6 * hour, 36 * hour, 9 * day}

const spanCount = len(spans)

var spanKeep = func() (keep [spanCount]float64) {
	for i, span := range spans {
		keep[i] = fade(span)
	}
	return keep
}()

// A predictor pairs a memory with a pattern: "as many jobs as in the last hour,
// allowing for the time of day". predictors holds one number for each.
type predictors [spanCount][patternCount]float64

// forecaster predicts the rate of jobs at each depth as a weighted sum of
// predictors. Which of them suit a pool is not set but learned, by online
// expectation-maximization: each job is credited to the predictors in proportion
// to how strongly they expected it, and a predictor's weight is the jobs credited
// to it over the jobs that it promised.
type forecaster struct {
	rhythm rhythm
	// jobs is a fading count for each span and level.
	jobs [spanCount][levelCount]float64
	// exposure is the fading time in which they came, each minute counting as much as its pattern says.
	exposure           [bandCount]predictors
	credited, promised predictors
	// levels is how many levels have been reached.
	levels int
}

// forecast is what was expected of one minute.
type forecast struct {
	minute  minute
	outlook outlook
	// rates holds each predictor's jobs a minute, unweighted.
	rates [bandCount]predictors
	// worth is, for each level, the jobs a minute that one warm runner there would serve. It never rises with depth.
	worth [levelCount]float64
}

func (f *forecaster) bands() int {
	if f.levels == 0 {
		return 0
	}
	return bandOf(f.levels-1) + 1
}

func (f *forecaster) weights() (w predictors) {
	for s := range w {
		for p := range w[s] {
			w[s][p] = (f.credited[s][p] + Prior/float64(spanCount*patternCount)) / (f.promised[s][p] + Prior)
		}
	}
	return w
}

var Prior, Mem, Tilt = 1.0, 50.0, 0.98

func (f *forecaster) predict(m minute, view *outlook) forecast {
	next := forecast{minute: m, outlook: *view}
	weights := f.weights()
	var jobs, scale [bandCount][spanCount]float64
	for level := range f.levels {
		for s := range spanCount {
			jobs[bandOf(level)][s] += f.jobs[s][level]
		}
	}
	for band := range f.bands() {
		for s := range spanCount {
			for p := range patternCount {
				perJob := view[band][p] / (f.exposure[band][s][p] + 1)
				next.rates[band][s][p] = jobs[band][s] * perJob
				scale[band][s] += weights[s][p] * perJob
			}
		}
	}
	deeper := 0.0
	for level := f.levels - 1; level >= 0; level-- {
		rate := 0.0
		for s := range spanCount {
			rate += f.jobs[s][level] * scale[bandOf(level)][s]
		}
		// A runner is of use at its depth only with all those before it.
		deeper = max(rate/widthOf(level), deeper/Tilt)
		next.worth[level] = deeper
	}
	return next
}

// learn takes in the jobs that came, by level, in the minute that was forecast.
func (f *forecaster) learn(expected *forecast, came *[levelCount]float64) {
	var byBand [bandCount]float64
	for level, n := range came {
		if n > 0 {
			f.levels = max(f.levels, level+1)
			byBand[bandOf(level)] += n
		}
	}
	f.reweigh(expected, &byBand)
	f.rhythm.learn(expected.minute, &byBand)
	for s, keep := range spanKeep {
		for level := range f.levels {
			f.jobs[s][level] = faded(f.jobs[s][level], keep) + came[level]
		}
		for band := range bandCount {
			for p := range patternCount {
				f.exposure[band][s][p] = f.exposure[band][s][p]*keep + expected.outlook[band][p]
			}
		}
	}
}

func (f *forecaster) reweigh(expected *forecast, came *[bandCount]float64) {
	weights := f.weights()
	keep := 1.0
	if *came != [bandCount]float64{} {
		keep = 1 - 1/Mem
	}
	for s := range spanCount {
		for p := range patternCount {
			f.credited[s][p] *= keep
			f.promised[s][p] *= keep
		}
	}
	for band := range f.bands() {
		rates, sum := &expected.rates[band], 0.0
		for s := range spanCount {
			for p := range patternCount {
				sum += weights[s][p] * rates[s][p]
			}
		}
		if sum == 0 {
			continue
		}
		for s := range spanCount {
			for p := range patternCount {
				f.credited[s][p] += came[band] * weights[s][p] * rates[s][p] / sum
				f.promised[s][p] += rates[s][p]
			}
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
