package launcher_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/warmpool/warmpool/launcher"
)

func TestWhatIsSealedOpensAgain(t *testing.T) {
	key := launcher.NewKey()
	rapid.Check(t, func(t *rapid.T) {
		uid, jit := rapid.StringN(1, 40, -1).Draw(t, "uid"), rapid.StringN(1, 5000, -1).Draw(t, "jit")
		sealed, err := launcher.Seal(key, uid, jit)
		require.NoError(t, err)
		opened, err := launcher.Unseal(key, uid, sealed)
		require.NoError(t, err)
		assert.Equal(t, jit, opened)
	})
}

func TestSealedConfigOpensOnlyInItsOwnPodWithItsOwnKey(t *testing.T) {
	const jit = "the-jit-config"
	key := launcher.NewKey()
	sealed, err := launcher.Seal(key, "pod-1", jit)
	require.NoError(t, err)
	assert.NotContains(t, sealed, jit)

	for name, tc := range map[string]struct {
		key               launcher.Key
		uid, sealed, want string
	}{
		"another pod":    {key, "pod-2", sealed, "made for another pod"},
		"another key":    {launcher.NewKey(), "pod-1", sealed, "key has changed"},
		"a broken key":   {"hunter2", "pod-1", sealed, "not 32 bytes"},
		"no annotation":  {key, "pod-1", "", "did not admit it"},
		"a newer format": {key, "pod-1", "v2" + sealed[2:], "launcher image"},
		"cut short":      {key, "pod-1", sealed[:11], "does not open"},
		"not base64":     {key, "pod-1", sealed + "!", "damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := launcher.Unseal(tc.key, tc.uid, tc.sealed)
			require.ErrorContains(t, err, tc.want)
			assert.NotContains(t, err.Error(), string(tc.key))
		})
	}
}

func TestSealRefusesWhatCouldNotReachAPod(t *testing.T) {
	key := launcher.NewKey()
	_, err := launcher.Seal(key, "", "jit")
	require.ErrorContains(t, err, "pod UID")
	_, err = launcher.Seal(key, "uid", "")
	require.ErrorContains(t, err, "has 0")
	_, err = launcher.Seal(key, "uid", strings.Repeat("x", 100_000))
	require.ErrorContains(t, err, "has 100000")
}

func TestKeyDoesNotPrint(t *testing.T) {
	key := launcher.NewKey()
	assert.NotContains(t, fmt.Sprintf("%v %s %q", key, key, key), string(key))
}
