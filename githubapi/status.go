package githubapi

import (
	"slices"
	"sync"

	"github.com/go-logr/logr"
)

// statusReporter tells a listener about changes of status, and only about changes.
type statusReporter struct {
	listener Listener
	log      logr.Logger

	mu      sync.Mutex
	current Status
	// told is nil until the first attempt to connect has ended, since a status without an error means connected.
	told *Status
}

func (r *statusReporter) connected(droppedLabels []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current.Err, r.current.DroppedLabels = nil, droppedLabels
	r.tell()
}

func (r *statusReporter) disconnected(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current.Err = asError(err)
	r.tell()
}

func (r *statusReporter) setListErr(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current.ListErr = err
	if r.told != nil {
		r.tell()
	}
}

func (r *statusReporter) set(status Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current = status
	r.tell()
}

func (r *statusReporter) tell() {
	now := r.current
	if t := r.told; t != nil && text(t.Err) == text(now.Err) && text(t.ListErr) == text(now.ListErr) && slices.Equal(t.DroppedLabels, now.DroppedLabels) {
		return
	}
	r.told = &now
	r.log.V(1).Info("The connection to GitHub changed", "connected", now.Err == nil, "cause", text(now.Err), "runnerList", text(now.ListErr))
	r.listener.Connection(now)
}

func text(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
