package githubapi

import (
	"sync"
	"time"
)

// tracker derives a Classic pool's job events and demand from one view after another.
type tracker struct {
	mu sync.Mutex
	// free holds the runners that have not been seen with a job, and when each became known.
	free map[int64]time.Time
	// told holds what was last reported for each runner.
	told map[int64]workflowJob
	// takenLately counts the runners that got a job since the last list.
	takenLately int
	guess       int
}

// news is what a view means for the pool.
type news struct {
	started, completed []Job
	demand             int
}

func newTracker() *tracker {
	return &tracker{free: map[int64]time.Time{}, told: map[int64]workflowJob{}}
}

// registered makes a runner known that might take a job and leave between two lists.
func (t *tracker) registered(id int64, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.free[id] = now
}

// removed notes that a runner left without a job.
func (t *tracker) removed(id int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.free, id)
}

func (t *tracker) observe(v view, capacity int) news {
	t.mu.Lock()
	defer t.mu.Unlock()
	jobs := jobsByRunner(v)
	n, busy := t.report(jobs)
	if v.fresh {
		c := t.count(v.list, jobs)
		c.busy = busy
		t.guess = min(c.nextGuess(t.guess), max(capacity-busy, 0))
	}
	if !v.queue.partial {
		t.guess = 0
	}
	n.demand = busy + max(v.queue.waiting, t.guess)
	return n
}

// jobsByRunner joins the list, which knows who is busy, with the queue, which knows with what. The list has the last
// word on everything heard before it.
func jobsByRunner(v view) map[int64]workflowJob {
	jobs, listed := map[int64]workflowJob{}, map[int64]bool{}
	for _, runner := range v.list.Runners {
		listed[runner.ID] = true
		if runner.Busy {
			jobs[runner.ID] = workflowJob{phase: running, Job: Job{RunnerID: runner.ID, RunnerName: runner.Name}}
		}
	}
	for _, job := range v.queue.taken {
		if job.phase == completed || listed[job.RunnerID] || !job.heardAt.Before(v.list.At) {
			jobs[job.RunnerID] = job
		}
	}
	return jobs
}

func (t *tracker) report(jobs map[int64]workflowJob) (n news, busy int) {
	told := make(map[int64]workflowJob, len(jobs))
	for id, job := range jobs {
		before, wasBusy := t.told[id]
		_, wasFree := t.free[id]
		if wasFree {
			t.takenLately++
			delete(t.free, id)
		}
		// A list can be older than the news that the job ended, and a run holds jobs from before this process.
		if before.phase == completed || job.phase == completed && !wasBusy && !wasFree {
			job.phase = completed
			told[id] = job
			continue
		}
		told[id] = job
		if !wasBusy || before.RunID == 0 && job.RunID != 0 {
			started := job.Job
			started.Result = ""
			n.started = append(n.started, started)
		}
		if job.phase == completed {
			n.completed = append(n.completed, job.Job)
		} else {
			busy++
		}
	}
	t.told = told
	return n, busy
}

// census counts a pool's runners at one list.
type census struct {
	busy, idle, starting int
	// taken counts those that got a job since the list before.
	taken int
}

func (t *tracker) count(list RunnerList, jobs map[int64]workflowJob) census {
	c, free := census{taken: t.takenLately}, map[int64]time.Time{}
	for _, runner := range list.Runners {
		if _, hasJob := jobs[runner.ID]; hasJob {
			continue
		}
		free[runner.ID] = list.At
		if runner.Online {
			c.idle++
		} else {
			c.starting++
		}
	}
	for id, since := range t.free {
		switch _, listed := free[id]; {
		case listed:
		case since.Before(list.At):
			// A runner that leaves by itself has run its job.
			c.taken++
		default:
			free[id] = since
			c.starting++
		}
	}
	t.free, t.takenLately = free, 0
	return c
}

// nextGuess is the growth rule: how many jobs to presume waiting when the queue cannot be seen.
//
// While no runner is idle, each that is taken adds one. The pool replaces the taken runner anyway, so it doubles with
// every generation: 1 warm runner is followed by 2, then 4, then 8. A runner that stays idle shows that nothing waits.
func (c census) nextGuess(guess int) int {
	switch {
	case c.idle > 0 && c.taken > 0:
		return guess / 2
	case c.idle > 0, c.busy+c.starting+c.taken == 0:
		return 0
	default:
		return guess + c.taken
	}
}
