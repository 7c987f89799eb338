//go:build linux

package main

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/warmpool/warmpool/launcher/jobhook"
)

// callHook calls the shim as its script would. A shell stands in for node, and
// for the stock hook a script that keeps what it was given.
func (p *pod) callHook(request string) (output string, exitCode int) {
	settings, err := json.Marshal(jobhook.Settings{
		Hook:     p.write("stock-hook", `cat > request; cp "$`+jobhook.EnvTemplate+`" given-template; echo "the stock hook ran"; exit 42`),
		Limits:   &jobhook.Limits{MilliCPU: 8000},
		CABundle: p.write("bundle", "the roots"),
	})
	require.NoError(p.t, err)
	cmd := exec.CommandContext(p.t.Context(), p.volume.Binary(), "hook", "sh")
	cmd.Dir, cmd.Stdin = p.home, strings.NewReader(request)
	cmd.Env = append(cmd.Environ(),
		jobhook.EnvSettings+"="+string(settings),
		jobhook.EnvTemplate+"="+p.write("template", `{"spec": {"containers": [{"name": "$job"}]}}`),
		"RUNNER_WORKSPACE="+filepath.Join(p.home, "repo"))
	text, _ := cmd.CombinedOutput()
	return string(text), cmd.ProcessState.ExitCode()
}

func TestTheStockHookIsGivenATemplateOfTheJobsSize(t *testing.T) {
	p := admittedPod(t)
	const request = `{"command": "prepare_job", "responseFile": "r", "args": {"container": {"createOptions": "--cpus 2"}}}`
	output, code := p.callHook(request)

	assert.Equal(t, "the stock hook ran\n", output)
	assert.Equal(t, 42, code)
	assert.JSONEq(t, request, p.read("request"))
	assert.JSONEq(t, `{"spec": {"containers": [{"name": "$job", "resources": {"requests": {"cpu": "2000m"}, "limits": {"cpu": "2000m"}}}]}}`,
		p.read("given-template"))
	assert.Equal(t, "the roots", p.read(filepath.Base(jobhook.CABundlePath)))
}

func TestAJobOverTheLimitFailsBeforeItsPodIsMade(t *testing.T) {
	output, code := admittedPod(t).callHook(`{"command": "prepare_job", "args": {"container": {"createOptions": "--cpus 9"}}}`)
	assert.Equal(t, `::error::container.options: --cpus "9" is over this runner pool's limit: jobPods.maxResources has cpu: 8`+"\n", output)
	assert.Equal(t, 1, code)
}

func TestAWorkflowsTextStaysInsideTheErrorMessage(t *testing.T) {
	output, _ := admittedPod(t).callHook(`{"command": "prepare_job", "args": {"container": {"createOptions": "--cpus '1%0A\n::notice::x'"}}}`)
	assert.Equal(t, 1, strings.Count(output, "\n"))
	assert.Contains(t, output, `"1%250A\n::notice::x"`)
}
