// Package supervisor runs the Actions runner as the main process of its
// container, on Linux.
//
// The runner has no way to drain: a signal cancels its job. So the supervisor
// holds a request to stop back for as long as there is any sign of a job, and
// leaves the deadline to the pod's grace period.
package supervisor
