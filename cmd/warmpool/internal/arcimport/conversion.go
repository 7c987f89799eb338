package arcimport

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/warmpool/warmpool/api/v1alpha1"
	"github.com/warmpool/warmpool/internal/manifests"
)

const (
	// maxCount is the highest count that a RunnerPool takes.
	maxCount = 10000
	// standInMax takes the place of no limit.
	standInMax = 100
)

// note tells the user of something that changed or needs doing.
type note struct {
	at   *value
	text string
}

// conversion builds one pool from one document. It gathers errors, so that a run reports them all.
type conversion struct {
	flags *flags
	root  *value
	pool  v1alpha1.RunnerPool
	// pod becomes the pool's template. podSource is where it came from.
	pod       corev1.PodTemplateSpec
	podSource *value
	// secrets are the credentials that the document spells out.
	secrets []string
	notes   []note
	errs    []error
}

func (c *conversion) notef(at *value, format string, args ...any) {
	c.notes = append(c.notes, note{cmp.Or(at, c.root), fmt.Sprintf(format, args...)})
}

func (c *conversion) failf(at *value, format string, args ...any) {
	c.errs = append(c.errs, cmp.Or(at, c.root).errorf(format, args...))
}

// read decodes v into target, and reports whether it could.
func (c *conversion) read(v *value, target any) bool {
	err := v.decode(target)
	if err != nil {
		c.errs = append(c.errs, err)
	}
	return err == nil
}

// drop notes a setting that has no place in the pool, if the file has it.
func (c *conversion) drop(v *value, why string) {
	if !v.empty() {
		c.notef(v, "dropped: %s", why)
	}
	v.useAll()
}

const noListener = "there is no listener pod; the controller listens for all pools"

// dropReasons explains, by key, the settings that no conversion reads.
var dropReasons = map[string]string{
	"controllerServiceAccount":             "warmpool's controller brings its own rights",
	"listenerTemplate":                     noListener,
	"listenerMetrics":                      noListener + ", and exports their metrics",
	"autoscalingListener":                  noListener,
	"listenerServiceAccountMetadata":       noListener,
	"listenerRoleMetadata":                 noListener,
	"listenerRoleBindingMetadata":          noListener,
	"listenerConfigSecretMetadata":         noListener,
	"resourceMeta":                         "it labels ARC's own objects; label the pool or its template instead",
	"kubernetesModeAdditionalRoleRules":    "grant these rules to a service account of your own, and name it in the template",
	"kubernetesModeWorkVolumeClaim":        "only the kubernetes container mode used it",
	"workVolumeClaimTemplate":              "only the kubernetes container mode used it",
	"selector":                             "a pool selects its own pods",
	"serviceName":                          "a pool makes its own StatefulSet",
	"podManagementPolicy":                  "a pool makes its own StatefulSet",
	"revisionHistoryLimit":                 "a pool makes its own StatefulSet",
	"updateStrategy":                       "a pool replaces idle runners a few at a time, and lets busy ones finish",
	"volumeSizeLimit":                      "there is no /runner volume; mount an emptyDir of that size at " + workDir,
	"volumeStorageMedium":                  "there is no /runner volume; mount an emptyDir of that medium at " + workDir,
	"dockerVarRunVolumeSizeLimit":          "to limit the socket's volume, add one named " + socketVolume + " to the template",
	"scaleUpTriggers":                      "a pool needs no triggers; for webhooks, give the controller --webhook-bind-address",
	"capacityReservations":                 "a pool counts jobs, and reserves nothing",
	"effectiveTime":                        "it was ARC's own record",
	"ephemeralRunnerSetMetadata":           "it labels ARC's own objects; label the pool instead",
	"ephemeralRunnerMetadata":              "it labels ARC's own objects; label the pool's template instead",
	"persistentVolumeClaimRetentionPolicy": "caches are kept on scale-in and deleted with the pool",
}

func (c *conversion) dropUnused(root *value) {
	for _, v := range root.unused() {
		c.drop(v, cmp.Or(dropReasons[v.key], "a RunnerPool has no such setting"))
	}
}

// objectMeta is the part of metadata that a person sets.
type objectMeta struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	marks
}

type marks struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// readObject reads a resource's metadata, and passes over what the API server wrote.
func (c *conversion) readObject(root *value) objectMeta {
	for _, key := range []string{"apiVersion", "kind", "status"} {
		root.get(key).useAll()
	}
	for _, key := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "finalizers", "selfLink"} {
		root.get("metadata", key).useAll()
	}
	root.get("metadata", "annotations", corev1.LastAppliedConfigAnnotation).useAll()
	var meta objectMeta
	c.read(root.get("metadata"), &meta)
	delete(meta.Annotations, corev1.LastAppliedConfigAnnotation)
	return meta
}

// toolMark matches the labels and annotations by which ARC, Helm, Argo CD and Flux know their own.
var toolMark = regexp.MustCompile(`^((meta\.)?helm\.sh|actions\.github\.com|actions-runner(-controller)?|\w+\.toolkit\.fluxcd\.io)/` +
	`|^runner-(scale-set|spec|template|deployment)-|^argocd\.argoproj\.io/(tracking-id|instance)$` +
	`|^app\.kubernetes\.io/(managed-by|instance)$`)

// chartMark matches the further labels that the chart puts on an AutoscalingRunnerSet.
var chartMark = regexp.MustCompile(`^app\.kubernetes\.io/(name|version|component|part-of)$`)

func (c *conversion) setMetadata(meta objectMeta, at *value) {
	var dropped []string
	byChart := meta.Labels["app.kubernetes.io/part-of"] == "gha-rs"
	for _, set := range []map[string]string{meta.Labels, meta.Annotations} {
		for _, key := range slices.Sorted(maps.Keys(set)) {
			if toolMark.MatchString(key) || (byChart && chartMark.MatchString(key)) {
				dropped = append(dropped, key)
				delete(set, key)
			}
		}
	}
	if len(dropped) > 0 {
		c.notef(at, "dropped the marks of the tools that manage the old object: %s", strings.Join(dropped, ", "))
	}
	c.pool.ObjectMeta = metav1.ObjectMeta{Name: objectName(meta.Name), Namespace: meta.Namespace, Labels: meta.Labels, Annotations: meta.Annotations}
	if c.pool.Name == "" && meta.Name != "" {
		c.failf(at, "the name has no letter from a to z and no digit, so Kubernetes would refuse it; rename it")
	} else if c.pool.Name == "" {
		c.failf(at, "nothing here gives the pool a name; pass --name (for Helm values, the release's name, which is what runs-on says)")
	}
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// objectName makes a name that Kubernetes takes, also as a label's value.
func objectName(name string) string {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		name = notInName.ReplaceAllString(strings.ToLower(name), "-")
	}
	return strings.Trim(name[:min(len(name), validation.DNS1123LabelMaxLength)], "-.")
}

// setSecret names the credential: the file's Secret, the flag's, or one that is yet to be made.
func (c *conversion) setSecret(name string, at *value, keys string) {
	github := &c.pool.Spec.GitHub
	if github.SecretName = strings.TrimSpace(name); github.SecretName == "" {
		github.SecretName = cmp.Or(c.flags.secretName.take(), c.secretFor("github"))
		c.notef(at, "create the Secret %s in the pool's namespace, unless it exists, with %s", github.SecretName, keys)
	}
	if len(validation.IsDNS1123Subdomain(github.SecretName)) > 0 || oldToken.MatchString(github.SecretName) {
		c.failf(at, "the credential must be given as the name of a Secret, in lower-case letters, digits, - and .")
	}
}

// secretFor names a Secret that the user is to create for the pool.
func (c *conversion) secretFor(purpose string) string {
	return strings.TrimPrefix(c.pool.Name+"-"+purpose, "-")
}

const eitherCredential = "the key github_token, or github_app_id and github_app_private_key; --secret-name names another"

var githubURL = regexp.MustCompile(`^(?i)https?://[^/@?#\s]+/[^/?#\s]+(/[^/?#\s]+)?$`)

func (c *conversion) setURL(url string, at *value) {
	url = strings.TrimSuffix(strings.TrimRight(strings.TrimSpace(url), "/"), ".git")
	c.pool.Spec.GitHub.URL = url
	if url == "" {
		c.failf(at, "nothing here says where the runners register; pass --github-url https://HOST/ORG")
	} else if !githubURL.MatchString(url) || len(url) > 512 {
		c.failf(at, "the GitHub URL must be https://HOST/ORG, https://HOST/OWNER/REPO or https://HOST/enterprises/NAME")
	}
}

// setLabels keeps each label once. GitHub ignores their case.
func (c *conversion) setLabels(labels []string, at *value) {
	github := &c.pool.Spec.GitHub
	for _, label := range labels {
		label = strings.TrimSpace(label)
		if len(label) > 256 || len(github.Labels) == 99 {
			c.failf(at, "a pool takes 99 labels of up to 256 characters; use fewer or shorter ones")
			return
		}
		if label != "" && !slices.ContainsFunc(github.Labels, func(had string) bool { return strings.EqualFold(had, label) }) {
			github.Labels = append(github.Labels, label)
		}
	}
}

// count checks a number of runners.
func (c *conversion) count(n int64, at *value) int32 {
	if n < 0 || n > maxCount {
		c.failf(at, "must be from 0 to %d", maxCount)
	}
	return int32(n)
}

func (c *conversion) setSize(least int64, leastAt *value, most *int64, mostAt *value) {
	spec := &c.pool.Spec
	spec.MinIdle = new(c.count(least, leastAt))
	if most == nil || *most > maxCount {
		most = new(max(standInMax, int64(*spec.MinIdle)))
		c.notef(mostAt, "ARC had in effect no upper limit, and a pool needs one: maxRunners is %d; set what your cluster can run", *most)
		spec.MaxRunners = new(int32(*most))
		return
	}
	spec.MaxRunners = new(c.count(*most, mostAt))
	if *most == 0 {
		c.notef(mostAt, "maxRunners is 0, so the pool runs no job until you raise it")
	}
}

// finish completes the pool, and checks it as the API server and the controller will.
func (c *conversion) finish() {
	if len(c.errs) > 0 {
		return
	}
	c.finishPod()
	c.dropUnused(c.root)
	c.pool.TypeMeta = metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.Kind}
	meta := c.pool.ObjectMeta
	meta.Namespace = cmp.Or(meta.Namespace, metav1.NamespaceDefault)
	// Without their values, which could be credentials.
	for _, err := range apivalidation.ValidateObjectMeta(&meta, true, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata")) {
		c.failf(c.root.get("metadata"), "the pool's %s would be refused: %s", err.Field, err.Detail)
	}
	for _, err := range slices.Concat(manifests.Validate(&c.pool), tooLong(&c.pool.Spec)) {
		c.failf(c.podSource, "the pool's %s would be refused: %s", err.Field, cmp.Or(err.Detail, err.Type.String()))
	}
}

// tooLong applies the CRD's limits to what is copied as it stands.
func tooLong(spec *v1alpha1.RunnerPoolSpec) (errs field.ErrorList) {
	check := func(path string, most, longest int, texts ...string) {
		if len(texts) > most || slices.ContainsFunc(texts, func(text string) bool { return len(text) > longest }) {
			errs = append(errs, field.Forbidden(field.NewPath(path), fmt.Sprintf("it takes %d of up to %d characters", most, longest)))
		}
	}
	check("spec.github.name", 1, 253, spec.GitHub.Name)
	check("spec.github.runnerGroup", 1, 253, spec.GitHub.RunnerGroup)
	check("spec.github.repositories", 100, 200, spec.GitHub.Repositories...)
	if docker := spec.Docker; docker != nil {
		check("spec.docker.image", 1, 512, docker.Image)
		check("spec.docker.args", 64, 1024, docker.Args...)
	}
	if network := spec.Network; network != nil {
		check("spec.network.noProxy", 256, 253, network.NoProxy...)
	}
	return errs
}

func (c *conversion) err() error { return errors.Join(c.errs...) }
