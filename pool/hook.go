package pool

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warmpool/warmpool/api/v1alpha1"
	"github.com/warmpool/warmpool/internal/manifests"
)

// keepAccountsInUse adds to the hook's binding the accounts that an edit has replaced, for as long as runners have
// them. A running job so keeps its rights, and the account loses them afterwards.
func (r *Reconciler) keepAccountsInUse(ctx context.Context, st *state, binding *rbacv1.RoleBinding) error {
	if binding == nil {
		return nil
	}
	var stored rbacv1.RoleBinding
	switch err := r.live.Get(ctx, client.ObjectKeyFromObject(binding), &stored); {
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err): // making it will say what to mend
		return nil
	case err != nil:
		return fmt.Errorf("reading RoleBinding %s: %w", binding.Name, err)
	}
	sets, err := r.cachedSets(ctx, st)
	if err != nil {
		return err
	}
	var inUse []string
	for _, pod := range r.pods.of(st) {
		inUse = append(inUse, pod.Spec.ServiceAccountName)
	}
	for i := range sets {
		inUse = append(inUse, sets[i].Spec.Template.Spec.ServiceAccountName)
	}
	for _, subject := range stored.Subjects {
		isOwn := subject.Kind == rbacv1.ServiceAccountKind && subject.Namespace == binding.Namespace
		if isOwn && slices.Contains(inUse, subject.Name) && !slices.Contains(binding.Subjects, subject) {
			binding.Subjects = append(binding.Subjects, subject)
		}
	}
	return nil
}

// holdForJob makes a busy pod a further owner of the hook's rights, so that its job can finish if the pool is deleted.
// The garbage collector drops the reference when the pod has gone.
func (r *Reconciler) holdForJob(ctx context.Context, pod *corev1.Pod, hook []client.Object) error {
	var patch metav1.PartialObjectMetadata
	patch.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}}
	for _, object := range hook {
		reply := emptyLike(object)
		reply.SetNamespace(object.GetNamespace())
		reply.SetName(object.GetName())
		err := r.client.Patch(ctx, reply, encodedPatch[metav1.PartialObjectMetadata]{types.StrategicMergePatchType, patch})
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("keeping %s for the job: %w", object.GetName(), err)
		}
	}
	return nil
}

// hookRights lists the objects that the container hook needs for every step.
func hookRights(objects manifests.Objects) (rights []client.Object) {
	if objects.Role != nil {
		rights = append(rights, objects.Role, objects.RoleBinding)
	}
	if objects.ServiceAccount != nil {
		rights = append(rights, objects.ServiceAccount)
	}
	return rights
}

// removeHook deletes what jobPods needed, once it is off and the last runner that had it is gone.
func (r *Reconciler) removeHook(ctx context.Context, st *state) error {
	if st.hookGone {
		return nil
	}
	bare := st.config.pool.DeepCopy()
	bare.Spec = v1alpha1.RunnerPoolSpec{GitHub: bare.Spec.GitHub, JobPods: &v1alpha1.JobPods{}}
	hook, err := manifests.Build(bare, manifests.Options{LauncherImage: r.opts.LauncherImage})
	if err != nil {
		return err
	}
	for _, object := range []client.Object{hook.JobBudget, hook.RoleBinding, hook.Role, hook.ServiceAccount} {
		err := r.live.Get(ctx, client.ObjectKeyFromObject(object), object)
		if err == nil && metav1.IsControlledBy(object, st.config.pool) {
			err = r.client.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())})
		}
		// An install without the rights for jobPods cannot have made these.
		if client.IgnoreNotFound(err) != nil && !apierrors.IsForbidden(err) {
			return fmt.Errorf("removing %s: %w", object.GetName(), err)
		}
	}
	st.hookGone = true
	return nil
}
