//go:build !linux

package controlplane

import "syscall"

// childAttributes leaves a child in its parent's process group, so that at least Ctrl-C ends it.
func childAttributes() *syscall.SysProcAttr {
	return nil
}
