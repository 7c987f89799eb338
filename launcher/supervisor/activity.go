package supervisor

import (
	"fmt"
	"strings"
	"time"

	"github.com/warmpool/warmpool/launcher"
)

const (
	// offerPatience is how long a job that was offered may take to start. An
	// offer can come to nothing, and GitHub queues the job again after this long.
	offerPatience = time.Minute
	// wrapUpPatience is how long the listener may take, once the worker has
	// gone, to tell GitHub the result and exit.
	wrapUpPatience = 30 * time.Second
	// maxRelaunches bounds run.sh, which would retry a spent config for ever.
	maxRelaunches = 3
)

// Exit codes of Runner.Listener. run.sh hides most of them, but prints which it was.
const (
	exitFatal           = 1
	exitRetryable       = 2
	exitSessionConflict = 5
	exitOutdated        = 7
)

// activity is what the runner is known to be doing, from its output and its processes.
type activity struct {
	offeredAt    time.Time
	announced    bool // The runner printed that a job is running, and not yet its end.
	workerSeen   bool
	lastWorkedAt time.Time

	outdated     bool
	relaunches   int
	listenerExit int
}

// sawLine takes in one line of the runner's output.
func (a *activity) sawLine(line string, now time.Time) {
	has := func(text string) bool { return strings.Contains(line, text) }
	switch {
	case has("Running job: "):
		// The listener's trace repeats the line, so it may come twice.
		a.announced, a.lastWorkedAt = true, now
	case has(" completed with result: "):
		a.announced, a.lastWorkedAt = false, now
	case has("Acknowledging runner request"), has("Job request ") && has(" received"):
		// These trace lines come a round trip to GitHub ahead of the job itself.
		a.offeredAt = now
	case has("Listening for Jobs"):
		a.relaunches, a.listenerExit = 0, 0
	case has("is deprecated and cannot receive messages"):
		// Runners before 2.333 have no exit code for this.
		a.outdated = true
	default:
		a.sawListenerExit(line)
	}
}

func (a *activity) sawListenerExit(line string) {
	switch {
	case strings.HasPrefix(line, "Runner listener exit with terminated error"):
		a.listenerExit = exitFatal
	case strings.HasPrefix(line, "Runner listener exit with retryable error"):
		a.listenerExit = exitRetryable
		a.relaunches++
	case strings.HasPrefix(line, "Runner listener exit with Session Conflict"):
		a.listenerExit = exitSessionConflict
	case strings.HasPrefix(line, "Exiting with unknown error code"):
		_, _ = fmt.Sscanf(line, "Exiting with unknown error code: %d", &a.listenerExit)
	}
}

// sawWorker records that a Runner.Worker process exists.
func (a *activity) sawWorker(now time.Time) {
	a.workerSeen, a.lastWorkedAt = true, now
}

func (a *activity) tookJob() bool { return !a.lastWorkedAt.IsZero() }

// busy says whether a signal might cost a job.
func (a *activity) busy(now time.Time) bool {
	switch {
	case a.announced && !a.workerSeen:
		return true
	case a.tookJob():
		return now.Sub(a.lastWorkedAt) < wrapUpPatience
	default:
		return !a.offeredAt.IsZero() && now.Sub(a.offeredAt) < offerPatience
	}
}

// futile says whether run.sh keeps relaunching a listener that cannot work.
func (a *activity) futile() bool { return a.relaunches >= maxRelaunches }

// report explains the end of a command that exited with code. stopped says that
// the supervisor ended it, in which case that code means nothing.
func (a *activity) report(code int, stopped bool, logTail string) launcher.Report {
	if stopped {
		code = 0
	}
	if code == 0 {
		code = a.listenerExit
	}
	switch {
	case a.tookJob():
		return launcher.Report{Outcome: launcher.OutcomeRanJob, ExitCode: code}
	case a.outdated || code == exitOutdated:
		return launcher.Report{Outcome: launcher.OutcomeOutdated, ExitCode: code, LogTail: logTail}
	case stopped && !a.futile():
		return launcher.Report{Outcome: launcher.OutcomeStopped}
	default:
		return launcher.Report{Outcome: launcher.OutcomeNoJob, ExitCode: code, LogTail: logTail}
	}
}
