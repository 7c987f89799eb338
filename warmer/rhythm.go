package warmer

import "math"

// A minute counts from the Unix epoch, so rhythms know no daylight saving.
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
type pattern int

const (
	noPattern     pattern = iota
	workingHours          // a smooth curve for weekdays and one for weekends
	sameTimeDaily         // the same quarter of an hour every day
	sameHourWeekly
	patternCount
)

// slot counts the bursts of one recurring stretch of time. It fades only while
// it is watched, so time away leaves it as it was.
type slot struct {
	minutes float64
	bursts  tally
}

func (s *slot) learn(bursts *tally, keep float64) {
	s.minutes = s.minutes*keep + 1
	for series := range s.bursts {
		s.bursts[series] = faded(s.bursts[series], keep) + bursts[series]
	}
}

func (s *slot) add(other *slot, weight float64) {
	if weight == 0 {
		return
	}
	s.minutes += weight * other.minutes
	for series := range s.bursts {
		s.bursts[series] += weight * other.bursts[series]
	}
}

// rate returns the slot's bursts a minute. Few bursts prove little, so it leans
// towards guess as though that had held for trust bursts (a gamma prior).
func (s *slot) rate(series int, guess, trust float64) float64 {
	return guess * (s.bursts[series] + trust) / (guess*s.minutes + trust)
}

// rhythm learns when in the day and the week jobs come.
type rhythm struct {
	daily  [quartersPerDay]slot
	weekly [hoursPerWeek]slot
}

// Both kinds of slot remember about four weeks.
var dailyKeep, weeklyKeep = fade(28 * 15), fade(4 * hour)

func (r *rhythm) learn(m minute, bursts *tally) {
	r.daily[m.quarterOfDay()].learn(bursts, dailyKeep)
	r.weekly[m.hourOfWeek()].learn(bursts, weeklyKeep)
}

// outlook says, for each series and pattern, how busy a time is. 1 is average.
type outlook [seriesCount][patternCount]float64

// How many bursts it takes for a narrow estimate to outweigh a broad one. The
// sharp patterns are there to catch a scheduled workflow, so they believe the first.
const (
	broadTrust  = 2
	smoothTrust = 5
	sharpTrust  = 0.2
)

// outlook narrows each estimate down from a broader one: all times, this time
// of day, this time on this kind of day, this very quarter or hour.
func (r *rhythm) outlook(m minute) outlook {
	var allDays, likeDays, allHours, likeHours slot
	weekend := r.weekend()
	for h := range r.weekly {
		s, near := &r.weekly[h], nearness(h, m.quarterOfDay())
		allDays.add(s, 1)
		allHours.add(s, near)
		if weekend.holds(h) == weekend.holds(m.hourOfWeek()) {
			likeDays.add(s, 1)
			likeHours.add(s, near)
		}
	}

	var view outlook
	for series := range view {
		if allDays.bursts[series] == 0 {
			view[series] = [patternCount]float64{1, 1, 1, 1}
			continue
		}
		mean := allDays.bursts[series] / max(allDays.minutes, 1)
		kindOfDay := likeDays.rate(series, mean, broadTrust) / mean
		timeOfDay := allHours.rate(series, mean, broadTrust)
		smooth := likeHours.rate(series, timeOfDay*kindOfDay, smoothTrust)
		view[series] = [patternCount]float64{
			noPattern:      1,
			workingHours:   smooth / mean,
			sameTimeDaily:  r.daily[m.quarterOfDay()].rate(series, timeOfDay, sharpTrust) / mean,
			sameHourWeekly: r.weekly[m.hourOfWeek()].rate(series, smooth, sharpTrust) / mean,
		}
	}
	return view
}

// nearness is 1 for an hour at the same time of day as a quarter, and falls to 0 three hours away.
func nearness(hourOfWeek, quarterOfDay int) float64 {
	apart := math.Abs(float64(hourOfWeek%24) + 0.5 - (float64(quarterOfDay)+0.5)/4)
	return max(1-min(apart, 24-apart)/3, 0)
}

// weekend is the hour of the week at which the two quietest days begin. It is
// learned because a pool's users can be in any time zone, and rest on any days.
type weekend int

const weekendHours = 48

func (w weekend) holds(hourOfWeek int) bool {
	return (hourOfWeek-int(w)+hoursPerWeek)%hoursPerWeek < weekendHours
}

func (r *rhythm) weekend() weekend {
	quietest, lowest := 0, math.Inf(1)
	var bursts, minutes float64
	for end := range hoursPerWeek + weekendHours {
		entering := &r.weekly[end%hoursPerWeek]
		bursts, minutes = bursts+entering.bursts[allBands], minutes+entering.minutes
		if end < weekendHours {
			continue
		}
		leaving := &r.weekly[end-weekendHours]
		bursts, minutes = bursts-leaving.bursts[allBands], minutes-leaving.minutes
		// One burst more, so that hours never watched do not pass for quiet.
		if rate := (bursts + 1) / max(minutes, 1); rate < lowest {
			quietest, lowest = (end+1-weekendHours)%hoursPerWeek, rate
		}
	}
	return weekend(quietest)
}
