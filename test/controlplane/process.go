package controlplane

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

const (
	readyTimeout  = 3 * time.Minute
	readyInterval = 100 * time.Millisecond
	probeTimeout  = 30 * time.Second
	logTailLines  = 20
)

// Process is a child process that, on Linux, cannot outlive this one.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// StartProcess starts cmd with its output appended to the file at logPath.
func StartProcess(cmd *exec.Cmd, logPath string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	return start(cmd, logPath)
}

// Run is cmd.Run for a command that, on Linux, cannot outlive this process.
func Run(cmd *exec.Cmd) error {
	p, err := start(cmd, "")
	if err != nil {
		return err
	}
	if <-p.exited; !cmd.ProcessState.Success() {
		return fmt.Errorf("%s: %s", p.name(), cmd.ProcessState)
	}
	return nil
}

func start(cmd *exec.Cmd, logPath string) (*Process, error) {
	cmd.SysProcAttr = childAttributes()
	p := &Process{cmd: cmd, logPath: logPath, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel signals the child when the thread that forked it ends, so hold on to that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // the outcome is in cmd.ProcessState
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting %s: %w", p.name(), err)
	}
	return p, nil
}

// Exited is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} {
	return p.exited
}

// Kill sends SIGKILL and waits for the process to end.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has already ended
	<-p.exited
}

// WaitUntil polls ready until it succeeds. If the process ends or the time runs out first,
// the error shows the end of the process's log.
func (p *Process) WaitUntil(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	for {
		probe, cancelProbe := context.WithTimeout(ctx, probeTimeout)
		err := ready(probe)
		cancelProbe()
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return fmt.Errorf("%s ended (%s); its log ends:\n%s", p.name(), p.cmd.ProcessState, p.LogTail())
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready: %w; its log ends:\n%s", p.name(), err, p.LogTail())
		case <-time.After(readyInterval):
		}
	}
}

// LogTail returns the last lines that the process wrote.
func (p *Process) LogTail() string {
	log, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return lastLines(log)
}

func (p *Process) name() string {
	return filepath.Base(p.cmd.Path)
}

func lastLines(output []byte) string {
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "\n")
}
