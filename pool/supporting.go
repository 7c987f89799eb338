package pool

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warmpool/warmpool/api/v1alpha1"
	"github.com/warmpool/warmpool/githubapi"
	"github.com/warmpool/warmpool/internal/manifests"
	"github.com/warmpool/warmpool/launcher"
)

// ensureKey reads the pool's seal key. A lost Secret is made again with the same key where that is still known,
// so that pods already sealed for can start.
func (r *Reconciler) ensureKey(ctx context.Context, st *state, pool *v1alpha1.RunnerPool) error {
	secret := manifests.KeySecret(pool, cmp.Or(st.sealKey, launcher.NewKey()))
	stored := &corev1.Secret{}
	err := r.live.Get(ctx, client.ObjectKeyFromObject(secret), stored)
	if apierrors.IsNotFound(err) {
		stored, err = secret, r.client.Create(ctx, secret)
	}
	if err != nil {
		return fmt.Errorf("keeping the pool's key in Secret %s: %w", secret.Name, err)
	}
	st.sealKey, err = manifests.KeyFrom(stored)
	return err
}

// ensureSupporting makes the objects that the pool's pods rely on. network is nil when it could not be read.
func (r *Reconciler) ensureSupporting(ctx context.Context, pool *v1alpha1.RunnerPool, objects manifests.Objects, network *githubapi.Network) error {
	wanted := objects.Supporting()
	if network != nil {
		proxy, err := manifests.ProxySecret(pool, network.ProxyUser, network.ProxyPassword)
		if err != nil {
			return err
		}
		if proxy != nil {
			wanted = append(wanted, proxy)
		}
	}
	for _, object := range wanted {
		kind := object.GetObjectKind().GroupVersionKind().Kind
		if err := r.ensure(ctx, object); apierrors.IsForbidden(err) && pool.Spec.JobPods != nil {
			return fmt.Errorf("spec.jobPods: bind the ClusterRole warmpool-job-pods to the controller in namespace %s: %w", pool.Namespace, err)
		} else if err != nil {
			return fmt.Errorf("keeping %s %s: %w", kind, object.GetName(), err)
		}
	}
	return nil
}

// ensure writes only when the object is missing or differs, so that a pool at rest makes no write.
func (r *Reconciler) ensure(ctx context.Context, wanted client.Object) error {
	stored := emptyLike(wanted)
	err := r.live.Get(ctx, client.ObjectKeyFromObject(wanted), stored)
	if apierrors.IsNotFound(err) {
		return r.client.Create(ctx, wanted)
	}
	if err != nil || !copyContent(stored, wanted) {
		return err
	}
	return r.client.Update(ctx, stored)
}

func emptyLike(object client.Object) client.Object {
	empty, _ := reflect.New(reflect.TypeOf(object).Elem()).Interface().(client.Object)
	return empty
}

// copyContent sets the fields that the pool owns, and reports whether that changed any.
func copyContent(stored, wanted client.Object) bool {
	switch stored := stored.(type) {
	case *policyv1.PodDisruptionBudget:
		return assign(&stored.Spec, wanted.(*policyv1.PodDisruptionBudget).Spec)
	case *rbacv1.Role:
		return assign(&stored.Rules, wanted.(*rbacv1.Role).Rules)
	case *rbacv1.RoleBinding:
		return assign(&stored.Subjects, wanted.(*rbacv1.RoleBinding).Subjects)
	case *corev1.Secret:
		return assign(&stored.Data, wanted.(*corev1.Secret).Data)
	case *corev1.ConfigMap:
		text, binary := assign(&stored.Data, wanted.(*corev1.ConfigMap).Data), assign(&stored.BinaryData, wanted.(*corev1.ConfigMap).BinaryData)
		return text || binary
	}
	return false
}

func assign[T any](field *T, value T) (changed bool) {
	changed = !equality.Semantic.DeepEqual(*field, value)
	*field = value
	return changed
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
	for _, object := range []client.Object{hook.JobBudget, hook.ConfigMap, hook.RoleBinding, hook.Role, hook.ServiceAccount} {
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
