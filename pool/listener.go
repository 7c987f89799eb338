package pool

import (
	"context"

	"github.com/warmpool/warmpool/githubapi"
)

// listener passes what GitHub says on to a pool's ledger, history and metrics.
type listener struct {
	reconciler *Reconciler
	state      *state
	link       *link
	listening  context.Context
}

// note records something and wakes the pool. A link that has been stopped may still get a last word in,
// which must not make the demand known again or bring back a deleted pool's series.
func (l *listener) note(record func(st *state)) {
	l.state.locked(func() {
		if l.listening.Err() == nil {
			record(l.state)
		}
	})
	l.reconciler.Wake(l.state.key)
}

func (l *listener) Demand(assigned int) {
	l.note(func(st *state) {
		now := l.reconciler.now()
		if arrived := st.ledger.Demand(now, assigned); arrived > 0 {
			st.history.JobsArrived(now, arrived)
		}
	})
}

func (l *listener) JobStarted(job githubapi.Job) {
	l.note(func(st *state) {
		warm, first := st.ledger.JobStarted(job)
		if !first {
			return
		}
		l.reconciler.metrics.jobStarted(st.key, job, warm)
		if !st.heldBack {
			st.history.JobStarted(l.reconciler.now(), warm)
		}
	})
}

func (l *listener) JobCompleted(job githubapi.Job) {
	l.note(func(st *state) { st.ledger.JobCompleted(l.reconciler.now(), job) })
}

func (l *listener) Runners(list githubapi.RunnerList) {
	l.note(func(st *state) { st.ledger.Listed(list) })
}

func (l *listener) Connection(status githubapi.Status) {
	l.note(func(st *state) {
		before := l.link.status.Swap(&status)
		switch {
		case status.Err != nil:
			st.ledger.Disconnected()
		case before != nil && before.Err != nil:
			st.ledger.LiftHold()
		}
	})
}
