//go:build node

package node

import (
	"context"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/warmpool/warmpool/test/controlplane"
)

const (
	nodeName = "real"
	// nodeDiskSize is small, so that a pod can put the node under disk pressure in a moment.
	nodeDiskSize = "256m"
	// pressureMiB leaves less of that disk than the eviction threshold in testdata/kubelet.yaml.
	pressureMiB = 200
)

// realNode is containerd and a kubelet.
type realNode struct {
	containerd, kubelet *controlplane.Process
}

func (n *realNode) start(ctx context.Context) error {
	if err := writeConfigs(); err != nil {
		return err
	}
	if err := n.startContainerd(ctx); err != nil {
		return err
	}
	return n.startKubelet(ctx)
}

func (n *realNode) startContainerd(ctx context.Context) (err error) {
	n.containerd, err = controlplane.StartProcess(exec.Command("containerd", "--config", inWorkDir("containerd.toml")), inWorkDir("containerd.log"))
	if err != nil {
		return err
	}
	if err := n.containerd.WaitUntil(ctx, func(ctx context.Context) error { _, err := ctr(ctx, "version"); return err }); err != nil {
		return err
	}
	tarballs, err := filepath.Glob(inWorkDir("images", "*", "*.tar"))
	if err != nil {
		return err
	}
	for _, tarball := range tarballs {
		if _, err := ctr(ctx, "images", "import", tarball); err != nil {
			return err
		}
	}
	return nil
}

func (n *realNode) startKubelet(ctx context.Context) error {
	binary, err := controlplane.Binary(ctx, "kubelet")
	if err != nil {
		return err
	}
	cmd := exec.Command(binary, "--config", inWorkDir("kubelet.yaml"), "--kubeconfig", cluster.Kubeconfig,
		"--hostname-override", nodeName, "--node-ip", nodeIP)
	if n.kubelet, err = controlplane.StartProcess(cmd, inWorkDir("kubelet.log")); err != nil {
		return err
	}
	return n.kubelet.WaitUntil(ctx, func(ctx context.Context) error {
		_, err := cluster.Kubectl(ctx, "wait", "--for=condition=Ready", "--timeout=1s", "node/"+nodeName)
		return err
	})
}

// stop deletes the containers, whose control groups would outlast the namespaces.
func (n *realNode) stop(ctx context.Context) {
	if n.kubelet != nil {
		n.kubelet.Kill()
	}
	if n.containerd == nil {
		return
	}
	defer n.containerd.Kill()
	tasks, err := ctr(ctx, "tasks", "list", "--quiet")
	if err != nil {
		log.Print(err)
	}
	for task := range strings.FieldsSeq(tasks) {
		_, _ = ctr(ctx, "tasks", "delete", "--force", task) // containerd may be quicker to delete one that has exited
	}
}

func ctr(ctx context.Context, args ...string) (string, error) {
	return command(ctx, "ctr", append([]string{"--address", inWorkDir("containerd.sock"), "--namespace", "k8s.io"}, args...)...)
}

func writeConfigs() error {
	fill := strings.NewReplacer("$WORK", workDir, "$CNI_BIN", cniPluginDir(), "$SANDBOX_IMAGE", sandboxImage,
		"$BRIDGE", bridge, "$POD_CIDR", podCIDR, "$NODE_IP", nodeIP)
	for _, name := range []string{"containerd.toml", "kubelet.yaml", "pods.conflist"} {
		template, err := os.ReadFile(filepath.Join("testdata", name))
		if err != nil {
			return err
		}
		if err := os.WriteFile(inWorkDir(name), []byte(fill.Replace(string(template))), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func cniPluginDir() string {
	for _, dir := range []string{"/usr/lib/cni", "/usr/libexec/cni", "/opt/cni/bin"} {
		if _, err := os.Stat(filepath.Join(dir, "bridge")); err == nil {
			return dir
		}
	}
	return ""
}
