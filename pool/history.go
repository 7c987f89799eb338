package pool

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warmpool/warmpool/api/v1alpha1"
	"github.com/warmpool/warmpool/internal/runnerpod"
)

// What an adaptive pool has learned is kept in a ConfigMap that the pool owns. Losing it costs only learning.
const (
	historyKey       = "history"
	saveHistoryEvery = 5 * time.Minute
)

// storedHistory is what is known of the saved copy.
type storedHistory struct {
	loaded   bool // until then a save could overwrite weeks with minutes
	revision uint64
	at       time.Time
}

func historyConfigMap(pool *v1alpha1.RunnerPool) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace:       pool.Namespace,
		Name:            runnerpod.ResourceName(pool) + "-history",
		Labels:          map[string]string{runnerpod.LabelPool: runnerpod.PoolLabel(pool.Name), runnerpod.LabelPoolID: runnerpod.PoolID(pool)},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.Kind, Name: pool.Name, UID: pool.UID, Controller: new(true)}},
	}}
}

func (r *Reconciler) loadHistory(ctx context.Context, st *state, pool *v1alpha1.RunnerPool) {
	if st.stored.loaded {
		return
	}
	saved := historyConfigMap(pool)
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(saved), saved); client.IgnoreNotFound(err) != nil {
		st.log.Error(err, "Could not read the learned history; will try again")
		return
	}
	st.locked(func() {
		if data, ok := saved.BinaryData[historyKey]; ok {
			if err := st.history.UnmarshalBinary(data); err != nil {
				st.log.Error(err, "The learned history is unusable; learning starts again")
			}
		}
		st.stored = storedHistory{loaded: true, revision: st.history.Revision(), at: r.now()}
	})
}

func (r *Reconciler) saveHistory(ctx context.Context, st *state) {
	if !st.stored.loaded || st.config.pool.Spec.Adaptive == nil || st.isDeparted() {
		return
	}
	st.stored.at = r.now()
	var data []byte
	var revision uint64
	var err error
	st.locked(func() {
		if revision = st.history.Revision(); revision != st.stored.revision {
			data, err = st.history.MarshalBinary()
		}
	})
	if data != nil {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		saved := historyConfigMap(st.config.pool)
		saved.BinaryData = map[string][]byte{historyKey: data}
		err = r.ensure(ctx, saved)
	}
	if err != nil {
		st.log.Error(err, "Could not save the learned history; will try again")
		return
	}
	st.stored.revision = revision
}
