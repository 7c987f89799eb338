package deploy

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestImagesReachTheControllerAndTheLauncher(t *testing.T) {
	for _, install := range []string{"base", "namespaced", "overlays/dev", "overlays/staging", "overlays/prod"} {
		t.Run(install, func(t *testing.T) {
			t.Parallel()
			controller := build(t, kustomization(t, `
resources: [DEPLOY/`+install+`]
images:
  - {name: ghcr.io/warmpool/warmpool, newName: "registry.example:5000/warmpool", newTag: v2}
  - {name: ghcr.io/warmpool/warmpool-launcher, newName: "registry.example:5000/launcher", digest: "sha256:abc"}
`)).controller(t)
			assert.Equal(t, "registry.example:5000/warmpool:v2", controller.Spec.Template.Spec.Containers[0].Image)
			assert.Contains(t, arguments(controller), "--launcher-image=registry.example:5000/launcher@sha256:abc")
		})
	}
}

func TestPatchesMergeContainersAndEnv(t *testing.T) {
	const patches = `
patches:
  - patch: |
      apiVersion: warmpool.dev/v1alpha1
      kind: RunnerPool
      metadata: {name: linux, namespace: warmpool-runners}
      spec:
        caches: [{name: go, size: 1Gi}]
        template: {spec: {containers: [{name: runner, env: [{name: A, value: a}, {name: B, value: old}]}]}}
        jobPods: {template: {spec: {containers: [{name: job, workingDir: /work}]}}}
  - patch: |
      apiVersion: warmpool.dev/v1alpha1
      kind: RunnerPool
      metadata: {name: linux, namespace: warmpool-runners}
      spec:
        caches: [{name: npm, size: 1Gi}]
        template: {spec: {containers: [{name: runner, env: [{name: B, value: b}]}]}}
        jobPods: {template: {spec: {containers: [{name: job, tty: true}]}}}
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: warmpool, namespace: warmpool-system}
      spec: {template: {spec: {containers: [{name: controller, env: [{name: A, value: a}]}]}}}
`
	for name, start := range map[string]string{
		"with the component":           "resources: [DEPLOY/base, DEPLOY/pool]\ncomponents: [DEPLOY/components/schema]",
		"above an overlay that has it": "resources: [DEPLOY/overlays/dev]",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			objects := build(t, kustomization(t, start+patches))
			pool := objects.pool(t)
			runner := podOf(t, pool.Spec.Template).Containers[0]
			assert.Contains(t, runner.Image, "actions-runner")
			assert.ElementsMatch(t, []corev1.EnvVar{{Name: "A", Value: "a"}, {Name: "B", Value: "b"}}, runner.Env)
			assert.Equal(t, []corev1.Container{{Name: "job", WorkingDir: "/work", TTY: true}}, podOf(t, pool.Spec.JobPods.Template).Containers)
			assert.Len(t, pool.Spec.Caches, 2)
			assert.Contains(t, arguments(objects.controller(t)), "--launcher-image=ghcr.io/warmpool/warmpool-launcher:dev", "built-in kinds still merge")
		})
	}
}

func TestNamesFollowAPrefixAndAHash(t *testing.T) {
	t.Parallel()
	objects := build(t, kustomization(t, `
namePrefix: blue-
resources: [DEPLOY/base, DEPLOY/pool]
components: [DEPLOY/components/schema, DEPLOY/components/job-pods]
secretGenerator: [{name: github, namespace: warmpool-runners, literals: [github_token=none]}]
configMapGenerator: [{name: roots, namespace: warmpool-runners, literals: [ca.crt=none]}]
patches:
  - patch: |
      apiVersion: warmpool.dev/v1alpha1
      kind: RunnerPool
      metadata: {name: linux, namespace: warmpool-runners}
      spec:
        github: {name: linux}
        network: {ca: {configMapName: roots}, proxySecretName: github}
        template:
          spec:
            imagePullSecrets: [{name: github}]
            containers: [{name: runner, envFrom: [{configMapRef: {name: roots}}]}]
        jobPods: {template: {spec: {volumes: [{name: v, secret: {secretName: github}}]}}}
`))
	secret, roots := only[corev1.Secret](t, objects, "Secret").Name, only[corev1.ConfigMap](t, objects, "ConfigMap").Name
	require.Regexp(t, `^blue-github-\w+$`, secret)
	spec := objects.pool(t).Spec
	runner, job := podOf(t, spec.Template), podOf(t, spec.JobPods.Template)
	assert.Equal(t, []string{secret, secret, secret, secret},
		[]string{spec.GitHub.SecretName, spec.Network.ProxySecretName, runner.ImagePullSecrets[0].Name, job.Volumes[0].Secret.SecretName})
	assert.Equal(t, []string{roots, roots}, []string{spec.Network.CA.ConfigMapName, runner.Containers[0].EnvFrom[0].ConfigMapRef.Name})
	assert.Equal(t, "linux", spec.GitHub.Name, "runs-on stays")

	assert.Equal(t, "blue-warmpool", objects.controller(t).Spec.Template.Spec.ServiceAccountName)
	for _, binding := range append(all[rbacv1.RoleBinding](t, objects, "RoleBinding"), all[rbacv1.RoleBinding](t, objects, "ClusterRoleBinding")...) {
		assert.Equal(t, binding.Name, binding.RoleRef.Name)
		assert.Equal(t, []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "warmpool-system", Name: "blue-warmpool"}}, binding.Subjects, binding.Name)
	}
}

func TestGPUAndKVMStackInEitherOrder(t *testing.T) {
	for name, components := range map[string]string{
		"gpu first": "DEPLOY/components/gpu, DEPLOY/components/kvm",
		"kvm first": "DEPLOY/components/kvm, DEPLOY/components/gpu",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pool := build(t, kustomization(t, "resources: [DEPLOY/pool]\ncomponents: [DEPLOY/components/schema, "+components+"]")).pool(t)
			pod := podOf(t, pool.Spec.Template)
			assert.Equal(t, map[string]string{"nvidia.com/gpu.present": "true", "warmpool.dev/kvm": "true"}, pod.NodeSelector)
			assert.ElementsMatch(t, []corev1.Toleration{
				{Key: "nvidia.com/gpu", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
				{Key: "warmpool.dev/kvm", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
			}, pod.Tolerations)
			runner := pod.Containers[0]
			assert.Contains(t, runner.Image, "actions-runner")
			assert.Contains(t, runner.Resources.Requests, corev1.ResourceCPU)
			assert.Contains(t, runner.Resources.Limits, corev1.ResourceName("nvidia.com/gpu"))
			assert.Contains(t, runner.Resources.Limits, corev1.ResourceName("devices.kubevirt.io/kvm"))
		})
	}
}

func TestTheWebhookServiceAndThePodMonitorFindTheControllersPorts(t *testing.T) {
	t.Parallel()
	objects := build(t, kustomization(t, "namespace: team\nresources: [DEPLOY/namespaced]\ncomponents: [DEPLOY/components/webhook, DEPLOY/components/monitoring]"))
	for _, object := range objects {
		assert.Equal(t, "team", object.GetNamespace(), "%s %s", object.GetKind(), object.GetName())
	}
	pod := objects.controller(t).Spec.Template
	container := pod.Spec.Containers[0]
	ports := map[string]int32{}
	for _, port := range container.Ports {
		ports[port.Name] = port.ContainerPort
	}

	service := only[corev1.Service](t, objects, "Service").Spec
	assert.Subset(t, pod.Labels, service.Selector)
	assert.EqualValues(t, 8082, ports[service.Ports[0].TargetPort.StrVal])
	assert.Subset(t, container.Args, []string{"--webhook-bind-address=:8082", "--webhook-secret-file=" + container.VolumeMounts[0].MountPath + "/secret"})

	monitor := only[podMonitor](t, objects, "PodMonitor").Spec
	assert.Subset(t, pod.Labels, monitor.Selector.MatchLabels)
	assert.EqualValues(t, 8080, ports[monitor.Endpoints[0].Port])
	assert.Equal(t, "warmpool", pod.Labels[monitor.JobLabel], "the job that the alerts name")
}

type podMonitor struct {
	Spec struct {
		JobLabel  string               `json:"jobLabel"`
		Selector  metav1.LabelSelector `json:"selector"`
		Endpoints []struct {
			Port string `json:"port"`
		} `json:"podMetricsEndpoints"`
	} `json:"spec"`
}
