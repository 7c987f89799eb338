package pool

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// encodedPatch is a patch whose body is a value to encode as JSON.
type encodedPatch[T any] struct {
	kind types.PatchType
	body T
}

func (p encodedPatch[T]) Type() types.PatchType { return p.kind }

func (p encodedPatch[T]) Data(client.Object) ([]byte, error) { return json.Marshal(p.body) }

func mergePatch[T any](body T) client.Patch { return encodedPatch[T]{types.MergePatchType, body} }

// operation is one step of a JSON patch. A failed test makes the API server refuse the whole patch as invalid.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

func jsonPatch(operations ...operation) client.Patch {
	return encodedPatch[[]operation]{types.JSONPatchType, operations}
}

func annotationPath(key string) string { return "/metadata/annotations/" + escapePointer(key) }

func labelPath(key string) string { return "/metadata/labels/" + escapePointer(key) }

func escapePointer(key string) string { return strings.ReplaceAll(key, "/", "~1") }

// podRef names a pod for a write. The cache's own object must not receive the reply.
func podRef(pod *corev1.Pod) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
}
