package controlplane

import "syscall"

// childAttributes ties a child's life to its parent's. Its own process group keeps Ctrl-C
// from reaching it, so that the parent can shut down in order.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
