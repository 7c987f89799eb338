package planner

import (
	"slices"
	"time"
)

// stray is a registration that no pod holds.
type stray struct {
	removing bool
	retry    retry
}

func (l *Ledger) addStray(runnerID int64) {
	if l.strays[runnerID] == nil {
		l.strays[runnerID] = &stray{}
	}
}

func (l *Ledger) dueStrays(now time.Time) []int64 {
	var due []int64
	for runnerID, stray := range l.strays {
		if !stray.removing && !now.Before(stray.retry.at) {
			due = append(due, runnerID)
		}
	}
	slices.Sort(due)
	return due
}

// BeginSweep notes that a stray's removal is under way.
func (l *Ledger) BeginSweep(runnerID int64) {
	l.addStray(runnerID)
	l.strays[runnerID].removing = true
}

// FinishSweep notes how the removal went. A refusal is retried like a failure: GitHub takes minutes to
// give up on the job of a runner that is gone.
func (l *Ledger) FinishSweep(now time.Time, runnerID int64, err error) {
	stray := l.strays[runnerID]
	if err == nil || stray == nil {
		delete(l.strays, runnerID)
		return
	}
	stray.removing = false
	stray.retry = stray.retry.after(now, err, time.Second, askAgainAfter)
}
