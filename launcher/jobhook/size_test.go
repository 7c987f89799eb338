package jobhook

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"
	"pgregory.net/rapid"
)

const gpu = "nvidia.com/gpu"

var limits = Limits{MilliCPU: 16000, MemoryBytes: 64 << 30, GPUs: 2, GPUResource: gpu}

func TestOptionsSizeTheJobPod(t *testing.T) {
	for options, want := range map[string]map[string]string{
		"":                                    {},
		"--user root --privileged":            {},
		"--cpus 4 --memory 8g --gpus 1":       {"cpu": "4000m", "memory": "8Gi", gpu: "1"},
		"--cpus=16 --memory=64GB --gpus=all":  {"cpu": "16000m", "memory": "64Gi", gpu: "2"},
		"--cpus .5\n\t-m 1.5GiB":              {"cpu": "500m", "memory": "1536Mi"},
		`--cpus="2" -m512m --gpus 'count=2'`:  {"cpu": "2000m", "memory": "512Mi", gpu: "2"},
		"--cpus 99 --cpus 1":                  {"cpu": "1000m"},
		"--cpus 0 --memory 0 --gpus 0":        {gpu: "0"},
		"--memory-swap 999g --cpuset-cpus 99": {},
		`--health-cmd "x --cpus 99" -m=1Gi`:   {"memory": "1Gi"},
	} {
		got, err := limits.size(options)
		require.NoError(t, err, options)
		assert.Equal(t, want, got, options)
	}
}

func TestARefusalNamesTheOptionAndTheLimit(t *testing.T) {
	for options, want := range map[string]string{
		"--cpus 16.5":                        `--cpus "16.5" is over this runner pool's limit: jobPods.maxResources has cpu: 16`,
		"--memory 65g":                       "jobPods.maxResources has memory: 64Gi",
		"--gpus 3":                           "jobPods.maxResources has nvidia.com/gpu: 2",
		"--gpus " + strings.Repeat("9", 30):  "has nvidia.com/gpu: 2",
		"--cpus " + strings.Repeat("9", 400): "has cpu: 16",
		"--cpus -1":                          "not a number of CPUs",
		"--cpus NaN":                         "not a number of CPUs",
		"--cpus":                             "not a number of CPUs",
		"--cpus $(nproc)":                    "not a number of CPUs",
		"--memory 8":                         "give a unit",
		"--memory lots":                      "not an amount of memory",
		"--gpus device=0":                    "Kubernetes picks the devices",
		`--cpus "2`:                          "never closed",
		strings.Repeat("x", 20_000):          "longer than",
	} {
		_, err := limits.size(options)
		assert.ErrorContains(t, err, want)
	}

	_, err := Limits{MilliCPU: 1000}.size("--gpus all")
	require.ErrorContains(t, err, "jobPods.maxResources lists no GPU")
	_, err = Limits{MilliCPU: 1000}.size("-m 1g")
	require.ErrorContains(t, err, "jobPods.maxResources lists no memory")
}

func TestNoOptionsGetPastTheLimits(t *testing.T) {
	most := map[string]string{"cpu": "16", "memory": "64Gi", gpu: "2"}
	option := rapid.StringMatching(`(--cpus|--memory|-m|--gpus)[ =]["']?(all|-?[0-9]{0,3}\.?[0-9]{0,20}(e9|[kmgt]i?b?)?)["']?`)
	rapid.Check(t, func(t *rapid.T) {
		size, _ := limits.size(strings.Join(rapid.SliceOfN(option, 1, 3).Draw(t, "options"), " "))
		for name, text := range size {
			amount := resource.MustParse(text)
			assert.GreaterOrEqual(t, amount.Sign(), 0)
			assert.LessOrEqual(t, amount.Cmp(resource.MustParse(most[name])), 0)
		}
	})
}
