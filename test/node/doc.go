// Package node tests the real images under a real kubelet and containerd, in private namespaces.
// The tests need root and Linux, and run with "make test-node".
package node
