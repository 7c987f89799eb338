package controlplane

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAChildDiesWithAKilledParent(t *testing.T) {
	const envParent = "WARMPOOL_TEST_AS_PARENT"
	if os.Getenv(envParent) != "" {
		child := exec.Command("sh", "-c", "echo; exec sleep 600")
		child.Stdout = os.Stdout
		require.NoError(t, Run(child))
		return
	}

	// The child inherits the pipe, which therefore ends only when both have gone.
	output, input, err := os.Pipe()
	require.NoError(t, err)
	defer output.Close()
	require.NoError(t, output.SetReadDeadline(time.Now().Add(2*time.Minute)))
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env, parent.Stdout = append(os.Environ(), envParent+"=1"), input
	require.NoError(t, parent.Start())
	require.NoError(t, input.Close())

	_, err = output.Read(make([]byte, 1))
	assert.NoError(t, err, "the child starts")
	require.NoError(t, parent.Process.Kill())
	require.Error(t, parent.Wait())
	_, err = io.ReadAll(output)
	assert.NoError(t, err, "the child ends")
}

func TestAProcessThatEndsEarlyShowsItsLog(t *testing.T) {
	p, err := StartProcess(exec.Command("sh", "-c", "echo no such flag; exit 2"), filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	err = p.WaitUntil(t.Context(), func(context.Context) error { return io.EOF })
	assert.EqualError(t, err, "sh ended (exit status 2); its log ends:\nno such flag")
}
