package controlplane

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Stand-ins for the two installers. Each notes its call and makes the file that the real one would.
const (
	fakeConda = `echo conda >>"$CALLS"; while [ "$1" != --prefix ]; do shift; done; mkdir -p "$2/bin"; : >"$2/bin/etcd"`
	fakeGo    = `[ "$1" = build ] || exit 0; echo go >>"$CALLS"; while [ "$1" != -o ]; do shift; done; mkdir -p "${2%/*}"; : >"$2"`
)

// freshMachine has an empty cache and only the given programs. It returns a function that lists their calls.
func freshMachine(t *testing.T, programs map[string]string) func() []string {
	home := t.TempDir()
	for name, script := range programs {
		require.NoError(t, os.WriteFile(filepath.Join(home, name), []byte("#!/bin/sh\nPATH="+`"$REAL_PATH"`+"\n"+script), 0o700))
	}
	calls := filepath.Join(home, "calls")
	t.Setenv("REAL_PATH", os.Getenv("PATH"))
	for name, value := range map[string]string{BinEnv: "", "PATH": home, "HOME": home, "XDG_CACHE_HOME": home, "CALLS": calls} {
		t.Setenv(name, value)
	}
	return func() []string {
		text, _ := os.ReadFile(calls)
		return strings.Fields(string(text))
	}
}

func TestBinariesAreInstalledOnceHoweverManyAsk(t *testing.T) {
	for name, test := range map[string]struct {
		programs map[string]string
		calls    []string
	}{
		"from conda-forge":             {map[string]string{"mamba": fakeConda, "go": fakeGo}, []string{"conda"}},
		"from source with no conda":    {map[string]string{"go": fakeGo}, []string{"go"}},
		"from source when conda fails": {map[string]string{"conda": `echo conda >>"$CALLS"; exit 1`, "go": fakeGo}, []string{"conda", "go"}},
	} {
		t.Run(name, func(t *testing.T) {
			calls := freshMachine(t, test.programs)
			var askers sync.WaitGroup
			for range 4 {
				askers.Go(func() {
					path, err := Binary(t.Context(), etcd)
					assert.NoError(t, err)
					assert.FileExists(t, path)
				})
			}
			askers.Wait()
			assert.Equal(t, test.calls, calls())
		})
	}
}

func TestAFolderThatLacksABinaryIsAnErrorAndNoReasonToInstall(t *testing.T) {
	calls := freshMachine(t, map[string]string{"mamba": fakeConda})
	t.Setenv(BinEnv, t.TempDir())
	_, err := Binary(t.Context(), etcd)
	require.ErrorContains(t, err, "holds no etcd")
	assert.Empty(t, calls())
}

func TestTheStampedVersionIsThatOfTheSource(t *testing.T) {
	module, err := os.ReadFile("tools/go.mod")
	require.NoError(t, err)
	assert.Contains(t, string(module), "k8s.io/kubernetes v"+sourceVersion)
}
