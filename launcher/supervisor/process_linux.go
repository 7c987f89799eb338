package supervisor

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

const (
	workerName = "Runner.Worker"
	// prSetChildSubreaper is PR_SET_CHILD_SUBREAPER, which package syscall lacks.
	prSetChildSubreaper = 36
)

// adoptOrphans has orphans passed to this process even where it is not PID 1,
// as in a pod that shares its process namespace.
func adoptOrphans() {
	// A sandbox may refuse. Orphans then go to PID 1, which reaps them.
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, prSetChildSubreaper, 1, 0)
}

// reap collects every child that ends, and sends the exit code of main.
func reap(main int, exited chan<- int) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return
		case pid == main && status.Signaled():
			exited <- 128 + int(status.Signal())
		case pid == main:
			exited <- status.ExitStatus()
		}
	}
}

type process struct {
	pid, parent int
	name        string
}

// descendants lists the live processes below this one.
func descendants() []process {
	children := map[int][]process{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if p, ok := readProcess(entry.Name()); ok {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	found := children[os.Getpid()]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
		delete(children, found[i].pid) // A reused ID must not make a cycle.
	}
	return found
}

// readProcess parses "pid (name) state parent ...". The name may hold anything.
func readProcess(dir string) (process, bool) {
	pid, err := strconv.Atoi(dir)
	if err != nil {
		return process{}, false
	}
	stat, err := os.ReadFile(filepath.Join("/proc", dir, "stat"))
	open, end := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	if err != nil || open < 0 || end < open {
		return process{}, false
	}
	fields := strings.Fields(string(stat[end+1:]))
	if len(fields) < 2 || fields[0] == "Z" {
		return process{}, false
	}
	parent, err := strconv.Atoi(fields[1])
	return process{pid: pid, parent: parent, name: string(stat[open+1 : end])}, err == nil
}

func workerRunning() bool {
	for _, p := range descendants() {
		if p.name == workerName {
			return true
		}
	}
	return false
}

func killDescendants() {
	for _, p := range descendants() {
		_ = syscall.Kill(p.pid, syscall.SIGKILL)
	}
}
