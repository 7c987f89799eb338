package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warmpool/warmpool/api/v1alpha1"
	"github.com/warmpool/warmpool/githubapi"
	"github.com/warmpool/warmpool/internal/access"
	"github.com/warmpool/warmpool/internal/crdcheck"
	"github.com/warmpool/warmpool/internal/manifests"
	"github.com/warmpool/warmpool/warmer"
)

// Secrets are never watched, so they and the pool's other objects are read again at these intervals.
const (
	refreshEvery         = 30 * time.Second
	refreshTroubledEvery = 5 * time.Second
)

// problem is the reason and message of a condition that needs attention.
type problem struct{ reason, message string }

// config is a pool's spec, checked and made ready for use.
type config struct {
	source    v1alpha1.RunnerPoolSpec // as read, to notice a change that has no new generation
	pool      *v1alpha1.RunnerPool    // with its defaults
	refreshAt time.Time

	// set is nil while the spec is unusable; the pool then carries on with the StatefulSet that it has.
	set    *appsv1.StatefulSet
	policy warmer.Policy

	outdatedCRD   *crdcheck.OutdatedError
	specProblem   *problem
	githubProblem *problem
	exposure      string
}

// configure brings st.config, the pool's supporting objects and its link to GitHub up to date.
// What goes wrong becomes a problem in the config, for the status to show.
func (r *Reconciler) configure(ctx context.Context, st *state, pool *v1alpha1.RunnerPool) {
	changed := st.config.pool == nil || !reflect.DeepEqual(st.config.source, pool.Spec)
	if changed {
		r.crd.refresh(ctx)
	}
	outdated := r.crd.verdict(pool)
	if !changed && r.now().Before(st.config.refreshAt) && (outdated == nil) == (st.config.outdatedCRD == nil) {
		return
	}

	next := config{source: pool.Spec, pool: pool.DeepCopy(), outdatedCRD: outdated}
	next.pool.Default()
	if outdated == nil {
		r.resolve(ctx, st, &next, changed)
	}
	interval := refreshEvery
	if outdated != nil || next.specProblem != nil || next.githubProblem != nil || !st.link.isConnected() {
		interval = refreshTroubledEvery
	}
	next.refreshAt = r.now().Add(interval)
	st.config = next
	r.wakeAt(st.key, next.refreshAt)
}

func (r *Reconciler) resolve(ctx context.Context, st *state, next *config, changed bool) {
	pools := r.allPools(ctx)
	next.exposure = access.Exposure(next.pool, pools)

	github, err := access.Read(ctx, r.live, next.pool)
	if taken := access.CheckName(next.pool, pools); taken != nil && err == nil {
		err = taken
	}
	next.githubProblem = r.connect(st, github, err)
	var network *githubapi.Network
	if err == nil {
		network = &github.Network
	}

	var policyProblem, podProblem *problem
	next.policy, policyProblem = policyOf(next.pool)
	next.set, podProblem = r.prepare(ctx, st, next.pool, network, changed || st.config.set == nil)
	next.specProblem = cmp.Or(podProblem, policyProblem)
	if next.pool.Spec.Adaptive != nil {
		r.loadHistory(ctx, st, next.pool)
	}
}

// allPools returns the pools in the cache, with their defaults.
func (r *Reconciler) allPools(ctx context.Context) []v1alpha1.RunnerPool {
	var list v1alpha1.RunnerPoolList
	if err := r.client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		r.opts.Log.Error(err, "Listing pools")
	}
	for i := range list.Items {
		// The items are shallow copies, and Default writes through these pointers.
		spec := &list.Items[i].Spec
		spec.Network, spec.Adaptive, spec.Docker, spec.JobPods = nil, nil, nil, nil
		list.Items[i].Default()
	}
	return list.Items
}

// policyOf falls back on minIdle alone when the schedules cannot be read.
func policyOf(pool *v1alpha1.RunnerPool) (warmer.Policy, *problem) {
	policy, err := warmer.NewPolicy(&pool.Spec)
	if err == nil {
		return policy, nil
	}
	policy, fallbackErr := warmer.NewPolicy(&v1alpha1.RunnerPoolSpec{MinIdle: pool.Spec.MinIdle, MaxRunners: pool.Spec.MaxRunners, TimeZone: "UTC"})
	return policy, &problem{reasonInvalidSpec, errors.Join(err, fallbackErr).Error()}
}

// prepare builds the pool's StatefulSet and makes all that its pods need.
func (r *Reconciler) prepare(ctx context.Context, st *state, pool *v1alpha1.RunnerPool, network *githubapi.Network, validate bool) (*appsv1.StatefulSet, *problem) {
	objects, buildErr := manifests.Build(pool, manifests.Options{LauncherImage: r.opts.LauncherImage})
	// The key comes first: a pool whose new spec is unusable still admits runners from its old one.
	keyErr := r.ensureKey(ctx, st, pool)
	if buildErr != nil {
		return nil, &problem{reasonInvalidSpec, buildErr.Error()}
	}
	if validate {
		// Other refusals, by quota or policy, may pass. They are reported if the StatefulSet meets them.
		if err := r.tryPod(ctx, objects.StatefulSet); apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
			return nil, &problem{reasonInvalidSpec, fmt.Sprintf("spec.template: Kubernetes refuses the pod: %s", causesOf(err))}
		}
	}
	if err := errors.Join(keyErr, r.ensureSupporting(ctx, pool, objects, network)); err != nil {
		return nil, &problem{reasonSetupFailed, err.Error()}
	}
	st.hookGone = st.hookGone && pool.Spec.JobPods == nil
	return objects.StatefulSet, nil
}
