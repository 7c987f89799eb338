package manifests_test

import (
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/warmpool/warmpool/api/v1alpha1"
	"github.com/warmpool/warmpool/internal/manifests"
	"github.com/warmpool/warmpool/launcher/jobhook"
)

const examples = "../../deploy/examples"

var options = manifests.Options{LauncherImage: "launcher:1"}

// poolOf returns a pool whose spec has the given fields, in YAML flow style.
func poolOf(t *testing.T, fields string) *v1alpha1.RunnerPool {
	t.Helper()
	pool := &v1alpha1.RunnerPool{ObjectMeta: metav1.ObjectMeta{Name: "linux", Namespace: "ci", UID: "pool-uid"}}
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+fields+"}"), &pool.Spec))
	pool.Spec.GitHub.URL, pool.Spec.GitHub.SecretName = "https://github.com/acme", "github"
	return pool
}

func example(t *testing.T, file string) *v1alpha1.RunnerPool {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(examples, file))
	require.NoError(t, err)
	pool := &v1alpha1.RunnerPool{}
	require.NoError(t, yaml.UnmarshalStrict(text, pool))
	return pool
}

func build(t *testing.T, pool *v1alpha1.RunnerPool) manifests.Objects {
	t.Helper()
	objects, err := manifests.Build(pool, options)
	require.NoError(t, err)
	return objects
}

func podOf(t *testing.T, fields string) corev1.PodSpec {
	t.Helper()
	return build(t, poolOf(t, fields)).StatefulSet.Spec.Template.Spec
}

// jobTemplateOf reads the file that the hook is pointed at, as the kubelet would make it from the pod alone.
func jobTemplateOf(t *testing.T, objects manifests.Objects) corev1.PodTemplateSpec {
	t.Helper()
	pod := objects.StatefulSet.Spec.Template
	runner := pod.Spec.Containers[0]
	file := env(runner)[jobhook.EnvTemplate]
	i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mounts(runner)[path.Dir(file)] })
	require.NotNil(t, pod.Spec.Volumes[i].DownwardAPI)
	item := pod.Spec.Volumes[i].DownwardAPI.Items[0]
	require.Equal(t, path.Base(file), item.Path)
	key := strings.TrimSuffix(strings.TrimPrefix(item.FieldRef.FieldPath, "metadata.annotations['"), "']")

	var template corev1.PodTemplateSpec
	require.NoError(t, json.Unmarshal([]byte(pod.Annotations[key]), &template))
	return template
}

func names(containers []corev1.Container) []string {
	var found []string
	for _, c := range containers {
		found = append(found, c.Name)
	}
	return found
}

// env shows a reference as what it refers to.
func env(c corev1.Container) map[string]string {
	found := map[string]string{}
	for _, v := range c.Env {
		switch from := v.ValueFrom; {
		case from == nil:
			found[v.Name] = v.Value
		case from.SecretKeyRef != nil:
			found[v.Name] = "secret " + from.SecretKeyRef.Name + " " + from.SecretKeyRef.Key
		default:
			found[v.Name] = "field " + from.FieldRef.FieldPath
		}
	}
	return found
}

// mounts maps paths to volume names.
func mounts(c corev1.Container) map[string]string {
	found := map[string]string{}
	for _, m := range c.VolumeMounts {
		found[m.MountPath] = m.Name
	}
	return found
}
