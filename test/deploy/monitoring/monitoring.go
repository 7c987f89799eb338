// Package monitoring hands the shipped dashboard and alert rules to tests, and runs a real Prometheus for them.
package monitoring

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/warmpool/warmpool/test/testbed"
)

// Program finds prometheus or promtool. Without it the test is skipped, except in CI.
func Program(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("%s is not on PATH, and CI=true allows no skipping: install Prometheus", name)
	} else if err != nil {
		t.Skipf("%s is not on PATH: install Prometheus to run this test", name)
	}
	return path
}

// Dashboard is the part of a Grafana dashboard that asks Prometheus for something.
type Dashboard struct {
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
	Panels []struct {
		Title   string
		Targets []struct{ Expr, LegendFormat string }
	}
}

// ReadDashboard returns the shipped dashboard.
func ReadDashboard(t *testing.T) (dashboard Dashboard) {
	require.NoError(t, json.Unmarshal(read(t, "dashboard.json"), &dashboard))
	return dashboard
}

// Alert is one alert rule.
type Alert struct {
	Name        string `json:"alert"`
	Annotations map[string]string
}

// ReadAlerts returns the shipped alerts.
func ReadAlerts(t *testing.T) (alerts []Alert) {
	var file struct{ Groups []struct{ Rules []Alert } }
	require.NoError(t, json.Unmarshal(ruleFile(t), &file))
	for _, group := range file.Groups {
		alerts = append(alerts, group.Rules...)
	}
	return alerts
}

// WriteRules writes the shipped alerts to rules.yaml in a folder, as the Prometheus Operator would.
func WriteRules(t *testing.T, dir string) {
	require.NoError(t, os.WriteFile(filepath.Join(dir, "rules.yaml"), ruleFile(t), 0o600))
}

func ruleFile(t *testing.T) []byte {
	var rule struct{ Spec json.RawMessage }
	require.NoError(t, yaml.Unmarshal(read(t, "alerts.yaml"), &rule))
	return rule.Spec
}

func read(t *testing.T, name string) []byte {
	data, err := os.ReadFile(testbed.Root("deploy", "components", "monitoring", name))
	require.NoError(t, err)
	return data
}
