package monitoring

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/warmpool/warmpool/test/controlplane"
	"github.com/warmpool/warmpool/test/testbed"
)

// The labels are those that the Prometheus Operator would give the controller's pods.
const config = `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [rules.yaml]
scrape_configs:
  - job_name: warmpool
    honor_labels: %t
    static_configs:
      - targets: [%s]
        labels: {namespace: warmpool-system}
`

// Prometheus is a running server.
type Prometheus struct{ api promv1.API }

// StartPrometheus scrapes the addresses as the shipped PodMonitor says, and evaluates the shipped alerts,
// until the test ends.
func StartPrometheus(t *testing.T, addresses ...string) *Prometheus {
	var monitor struct {
		Spec struct{ PodMetricsEndpoints []struct{ HonorLabels bool } }
	}
	require.NoError(t, yaml.Unmarshal(read(t, "podmonitor.yaml"), &monitor))
	dir, address := t.TempDir(), testbed.FreeAddress()
	WriteRules(t, dir)
	settings := fmt.Appendf(nil, config, monitor.Spec.PodMetricsEndpoints[0].HonorLabels, strings.Join(addresses, ", "))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "prometheus.yaml"), settings, 0o600))

	command := exec.Command(Program(t, "prometheus"), "--config.file=prometheus.yaml", "--storage.tsdb.path=data", "--web.listen-address="+address)
	command.Dir = dir
	process, err := controlplane.StartProcess(command, filepath.Join(dir, "prometheus.log"))
	require.NoError(t, err)
	t.Cleanup(process.Kill)

	client, err := api.NewClient(api.Config{Address: "http://" + address})
	require.NoError(t, err)
	p := &Prometheus{api: promv1.NewAPI(client)}
	require.NoError(t, process.WaitUntil(t.Context(), func(ctx context.Context) error {
		_, err := p.Query(ctx, "up")
		return err
	}))
	return p
}

// Query evaluates an expression now.
func (p *Prometheus) Query(ctx context.Context, expression string) (model.Vector, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	result, _, err := p.api.Query(ctx, expression, time.Now())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", expression, err)
	}
	vector, ok := result.(model.Vector)
	if !ok {
		return nil, fmt.Errorf("%s gives a %s, not a vector", expression, result.Type())
	}
	return vector, nil
}
