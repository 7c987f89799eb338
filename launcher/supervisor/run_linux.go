package supervisor

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/warmpool/warmpool/launcher"
)

const (
	// envOutdatedExit makes the runner exit with exitOutdated. run.sh passes
	// that on only for the value 1, although the listener also takes "true".
	envOutdatedExit = "ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE"

	watchInterval = time.Second
	// stopInterval is the pace once a stop is wanted. Its first tick lets output
	// that is still in the pipe arrive before the runner is judged idle.
	stopInterval = 100 * time.Millisecond
	// killAfter is the time an idle runner gets to close its session.
	killAfter = 5 * time.Second
	// drainTimeout bounds the wait for output that a stray process holds open.
	drainTimeout = 2 * time.Second
)

// Options says what to run.
type Options struct {
	Volume launcher.Volume
	// CAFile, if set, is added to the image's roots in the volume's CABundle.
	CAFile  string
	Command []string
}

// Run runs the command, unless this pod has run it before, and says how it
// ended. It takes over the process's signals and children.
//
// After a restart in place it only waits to be stopped: exiting again would
// push the first report out of the container's last state. It then returns the
// first report, or false if the container was killed before there was one.
func Run(opts Options) (launcher.Report, bool) {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	// Catching SIGPIPE keeps a closed log from ending the process, and its job.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	var report launcher.Report
	jit, err := opts.Volume.TakeConfig()
	if errors.Is(err, launcher.ErrAlreadyRan) {
		log.Print("this pod's runner has run already; waiting for the pod to be replaced")
		<-stop
		return opts.Volume.SavedReport()
	}
	if err == nil {
		report, err = runOnce(opts, jit, stop)
	}
	if err != nil {
		log.Print(err)
		report = launcher.Report{Outcome: launcher.OutcomeCouldNotStart, ExitCode: 1, LogTail: err.Error()}
	}
	if err := opts.Volume.SaveReport(report); err != nil {
		log.Print(err)
	}
	return report, true
}

func runOnce(opts Options, jit string, stop <-chan os.Signal) (launcher.Report, error) {
	if opts.CAFile != "" {
		if err := writeCABundle(opts.Volume.CABundle(), opts.CAFile); err != nil {
			return launcher.Report{}, err
		}
	}
	r, err := start(opts.Command, jit)
	if err != nil {
		return launcher.Report{}, fmt.Errorf("start the runner (check the image and command of the runner container): %w", err)
	}
	code, stopped := r.supervise(stop)
	killDescendants()
	select {
	case <-r.drained:
	case <-time.After(drainTimeout):
	}
	seen, logTail := r.observer.snapshot()
	return seen.report(code, stopped, logTail), nil
}

// runner is the started command.
type runner struct {
	pid      int
	observer *observer
	exited   chan int
	drained  chan struct{}
}

func start(command []string, jit string) (*runner, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), launcher.EnvJITConfig+"="+jit, envOutdatedExit+"=1")
	// A group of its own lets one signal reach the listener through any script.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	adoptOrphans()
	if err := cmd.Start(); err != nil {
		return nil, err
	}

	r := &runner{pid: cmd.Process.Pid, observer: &observer{jit: jit}, exited: make(chan int, 1), drained: make(chan struct{})}
	go reap(r.pid, r.exited) // In place of cmd.Wait, which it would race.
	go func() {
		var relays sync.WaitGroup
		relays.Go(func() { r.observer.relay(os.Stdout, stdout) })
		relays.Go(func() { r.observer.relay(os.Stderr, stderr) })
		relays.Wait()
		close(r.drained)
	}()
	return r, nil
}

// supervise waits for the command to end, and ends it when that is wanted and
// no job would suffer.
func (r *runner) supervise(stop <-chan os.Signal) (code int, stopped bool) {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	var stopWanted bool
	explainWait := sync.OnceFunc(func() { log.Print("asked to stop; letting the job finish first") })
	for {
		select {
		case code := <-r.exited:
			return code, false
		case <-stop:
			stopWanted, stop = true, nil
			ticker.Reset(stopInterval)
		case <-ticker.C:
			now := time.Now()
			if workerRunning() {
				r.observer.sawWorker(now)
			}
			seen, _ := r.observer.snapshot()
			switch busy := seen.busy(now); {
			case busy && stopWanted:
				explainWait()
				ticker.Reset(watchInterval)
			case !busy && (stopWanted || seen.futile()):
				return r.terminate(), true
			}
		}
	}
}

func (r *runner) terminate() int {
	log.Print("stopping the runner, which has no job")
	_ = syscall.Kill(-r.pid, syscall.SIGTERM)
	select {
	case code := <-r.exited:
		// Unless told to trap signals, run.sh ends ahead of its listener.
		select {
		case <-r.drained:
		case <-time.After(killAfter):
		}
		return code
	case <-time.After(killAfter):
		killDescendants()
		return 128 + int(syscall.SIGKILL)
	}
}
