// Package v1alpha1 holds the RunnerPool API. The CRD in deploy/crd is generated from it.
//
// +kubebuilder:object:generate=true
// +groupName=warmpool.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of RunnerPool.
var GroupVersion = schema.GroupVersion{Group: "warmpool.dev", Version: "v1alpha1"}

// Kind is the kind of RunnerPool.
const Kind = "RunnerPool"

// AddToScheme registers RunnerPool and its list.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &RunnerPool{}, &RunnerPoolList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
