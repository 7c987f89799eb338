package deploy

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/warmpool/warmpool/test/testbed"
)

var manualKustomization = regexp.MustCompile("(?s)```yaml\n(# [\\w-]+/kustomization.yaml.*?)```")

func TestTheManualsKustomizationsBuild(t *testing.T) {
	for _, page := range []string{"install.md", "overlays.md", "gpu-and-kvm.md"} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(testbed.Root("docs", page))
			require.NoError(t, err)
			example := manualKustomization.FindSubmatch(text)
			require.NotNil(t, example)
			assert.NotEmpty(t, build(t, kustomization(t, strings.ReplaceAll(string(example[1]), "../deploy", "DEPLOY"))))
		})
	}
}
