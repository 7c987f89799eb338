package testbed

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/warmpool/warmpool/test/controlplane"
)

// LauncherImage is the launcher image that controllers are given.
const LauncherImage = "runner.test/warmpool-launcher:1"

// Controller is a running `warmpool controller`.
type Controller struct {
	*controlplane.Process
	// MetricsAddress and HealthAddress are on loopback.
	MetricsAddress, HealthAddress string
	// LogPath is the file that has its output.
	LogPath string

	command *exec.Cmd
}

// StartController starts a controller for the site's namespace, and returns once it is ready.
// Further flags win over the default ones.
func (s *Site) StartController(ctx context.Context, flags ...string) (*Controller, error) {
	c := &Controller{MetricsAddress: FreeAddress(), HealthAddress: FreeAddress()}
	c.command = exec.Command(s.Binary, append([]string{
		"controller", "--kubeconfig", s.kubeconfig, "--namespace", s.Namespace, "--launcher-image", LauncherImage,
		"--metrics-bind-address", c.MetricsAddress, "--health-probe-bind-address", c.HealthAddress,
	}, flags...)...)

	s.mu.Lock()
	c.LogPath = filepath.Join(s.Cluster.Dir, fmt.Sprintf("%s-controller-%d.log", s.Namespace, len(s.controllers)))
	var err error
	if c.Process, err = controlplane.StartProcess(c.command, c.LogPath); err == nil {
		s.controllers = append(s.controllers, c)
	}
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return c, c.WaitUntil(ctx, func(ctx context.Context) error {
		_, err := Get(ctx, "http://"+c.HealthAddress+"/readyz")
		return err
	})
}

// Stop sends SIGTERM and returns the exit code.
func (c *Controller) Stop(ctx context.Context) (int, error) {
	if err := c.command.Process.Signal(syscall.SIGTERM); err != nil {
		return 0, err
	}
	select {
	case <-c.Exited():
		return c.command.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("the controller did not stop: %w", ctx.Err())
	}
}

// PID is the controller's process ID.
func (c *Controller) PID() int { return c.command.Process.Pid }

// Log returns all that the controller has written.
func (c *Controller) Log() string {
	log, _ := os.ReadFile(c.LogPath)
	return string(log)
}

// Metric returns the sum of a metric's series that have all the given labels, such as `pool="linux"`,
// and how many series that were.
func (c *Controller) Metric(ctx context.Context, name string, labels ...string) (sum float64, series int, err error) {
	page, err := Get(ctx, "http://"+c.MetricsAddress+"/metrics")
	for lines := bufio.NewScanner(strings.NewReader(page)); lines.Scan(); {
		line := lines.Text()
		named := strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ")
		if !named || slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(line, label) }) {
			continue
		}
		value, err := strconv.ParseFloat(line[strings.LastIndexByte(line, ' ')+1:], 64)
		if err != nil {
			return 0, 0, err
		}
		sum, series = sum+value, series+1
	}
	return sum, series, err
}

// Metrics returns the controller's metrics page.
func (c *Controller) Metrics(ctx context.Context) (string, error) {
	return Get(ctx, "http://"+c.MetricsAddress+"/metrics")
}

// Get returns the body of a page that answers 200.
func Get(ctx context.Context, url string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", url, response.Status)
	}
	return string(body), err
}

// Ports for child processes come from below the kernel's ephemeral range, where no outgoing connection can take
// one before the child has bound it. Each process starts at a place of its own.
const firstPort, portCount = 10000, 10000

var portsUsed atomic.Int32

// FreeAddress returns a loopback address that nothing listens on, and that it has not returned before.
func FreeAddress() string {
	for {
		address := fmt.Sprintf("127.0.0.1:%d", firstPort+(os.Getpid()*997+int(portsUsed.Add(1)))%portCount)
		if listener, err := net.Listen("tcp", address); err == nil {
			listener.Close()
			return address
		}
	}
}
