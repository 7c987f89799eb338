package warmer

import "math"

// A minute counts from the Unix epoch. Rhythms are kept in UTC, as are the
// schedules of GitHub's workflows.
type minute int64

const (
	hour minute = 60
	day         = 24 * hour
	week        = 7 * day

	quartersPerDay = 96
	hoursPerWeek   = 168
)

func (m minute) within(period minute) int { return int((m%period + period) % period) }
func (m minute) quarterOfDay() int        { return m.within(day) / 15 }
func (m minute) hourOfWeek() int          { return m.within(week) / 60 }

// fade returns what remains, after one minute, of a memory of the given mean age.
func fade(age minute) float64 { return math.Exp(-1 / float64(age)) }

// A pattern is one guess at how load repeats.
const (
	patternNone     = iota
	patternWorkday  // a smooth daily curve, scaled by the weekday
	patternDailyJob // the same quarter of an hour every day
	patternWeekly   // the same hour every week
	patternCount
)

// slot counts the jobs of one recurring stretch of time. It fades only while it
// is watched, so time away leaves it as it was.
type slot struct {
	minutes float64
	jobs    [bandCount]float64
}

func (s *slot) learn(jobs *[bandCount]float64, keep float64) {
	s.minutes = s.minutes*keep + 1
	for band := range s.jobs {
		s.jobs[band] = s.jobs[band]*keep + jobs[band]
	}
}

func (s *slot) add(other *slot, weight float64) {
	s.minutes += weight * other.minutes
	for band := range s.jobs {
		s.jobs[band] += weight * other.jobs[band]
	}
}

// relative returns the slot's rate as a multiple of the mean rate. It leans
// towards guess as though that had been seen for trust minutes.
func (s *slot) relative(band int, mean, guess, trust float64) float64 {
	return (s.jobs[band]/mean + guess*trust) / (s.minutes + trust)
}

// rhythm learns when in the day and the week jobs come.
type rhythm struct {
	daily  [quartersPerDay]slot
	weekly [hoursPerWeek]slot
}

// A daily slot remembers some three weeks, a weekly one six.
var dailyKeep, weeklyKeep = fade(21 * 15), fade(6 * hour)

func (r *rhythm) learn(m minute, jobs *[bandCount]float64) {
	r.daily[m.quarterOfDay()].learn(jobs, dailyKeep)
	r.weekly[m.hourOfWeek()].learn(jobs, weeklyKeep)
}

// outlook says, for each band and pattern, how busy a time is: 1 is average.
type outlook [bandCount][patternCount]float64

func (r *rhythm) outlook(m minute) outlook {
	quarter, weekHour := m.quarterOfDay(), m.hourOfWeek()
	allDay, allWeek := total(r.daily[:]), total(r.weekly[:])
	timeOfDay := around(r.daily[:], quarter, 8)
	timeOfWeek := around(r.weekly[:], weekHour, 12)

	var out outlook
	for band := range out {
		if allDay.jobs[band] < negligible || allWeek.jobs[band] < negligible {
			out[band] = [patternCount]float64{1, 1, 1, 1}
			continue
		}
		dayMean, weekMean := allDay.jobs[band]/allDay.minutes, allWeek.jobs[band]/allWeek.minutes
		curve := timeOfDay.relative(band, dayMean, 1, 60)
		workday := curve * timeOfWeek.relative(band, weekMean, 1, 60) / r.usualAround(quarter, band, dayMean)
		out[band] = [patternCount]float64{
			patternNone:     1,
			patternWorkday:  workday,
			patternDailyJob: r.daily[quarter].relative(band, dayMean, curve, 5),
			patternWeekly:   r.weekly[weekHour].relative(band, weekMean, workday, 20),
		}
	}
	return out
}

func (r *rhythm) usualAround(quarter, band int, mean float64) float64 {
	s := around(r.daily[:], quarter, 48)
	return s.relative(band, mean, 1, 60)
}

func total(slots []slot) slot {
	var sum slot
	for i := range slots {
		sum.add(&slots[i], 1)
	}
	return sum
}

// around sums the slots of a cycle that lie within reach of centre, the nearer
// ones counting for more.
func around(slots []slot, centre, reach int) slot {
	var sum slot
	for offset := 1 - reach; offset < reach; offset++ {
		weight := 1 - math.Abs(float64(offset))/float64(reach)
		sum.add(&slots[(centre+offset+len(slots))%len(slots)], weight)
	}
	return sum
}
