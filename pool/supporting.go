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
func (r *Reconciler) ensureSupporting(ctx context.Context, st *state, pool *v1alpha1.RunnerPool, objects manifests.Objects, network *githubapi.Network) error {
	if err := r.keepAccountsInUse(ctx, st, objects.RoleBinding); err != nil {
		return err
	}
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
		return assign(&stored.BinaryData, wanted.(*corev1.ConfigMap).BinaryData)
	}
	return false
}

func assign[T any](field *T, value T) (changed bool) {
	changed = !equality.Semantic.DeepEqual(*field, value)
	*field = value
	return changed
}
