package pool

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/utils/clock"

	"github.com/warmpool/warmpool/api/v1alpha1"
	"github.com/warmpool/warmpool/internal/crdcheck"
)

const checkCRDEvery = 10 * time.Second

// crdWatch keeps the latest verdict on the installed CRD.
type crdWatch struct {
	checker  *crdcheck.Checker
	log      logr.Logger
	outdated atomic.Pointer[crdcheck.OutdatedError]
}

func (w *crdWatch) watch(ctx context.Context, clock clock.Clock) {
	for {
		w.refresh(ctx)
		select {
		case <-ctx.Done():
			return
		case <-clock.After(checkCRDEvery):
		}
	}
}

// refresh keeps the last verdict when it gets none.
func (w *crdWatch) refresh(ctx context.Context) {
	err := w.checker.Check(ctx)
	outdated, isOutdated := errors.AsType[*crdcheck.OutdatedError](err)
	if err != nil && !isOutdated {
		w.log.V(1).Info("Could not check the CRD", "error", err)
		return
	}
	switch before := w.outdated.Swap(outdated); {
	case outdated == before:
	case isOutdated:
		w.log.Error(outdated, "No runner is admitted until the CRD is updated")
	default:
		w.log.Info("The CRD is up to date again")
	}
}

// verdict says whether a pool, as read, may lack some of its values. A missing default gives that away at once,
// while the published schema can lag.
func (w *crdWatch) verdict(pool *v1alpha1.RunnerPool) *crdcheck.OutdatedError {
	if outdated := w.outdated.Load(); outdated != nil {
		return outdated
	}
	if pool.Spec.MaxRunners == nil {
		return &crdcheck.OutdatedError{Missing: []string{"spec.maxRunners"}}
	}
	return nil
}

// hidesValues reports whether someone has set a field that the CRD now lacks. Such a value is still in storage,
// and comes back with the right CRD, unless a write to the pool erases it first. A status write would.
func hidesValues(pool *v1alpha1.RunnerPool, outdated *crdcheck.OutdatedError) bool {
	for _, path := range outdated.Missing {
		owned := []byte(`"f:` + path[strings.LastIndexByte(path, '.')+1:] + `"`)
		// A list is owned as a whole, so its items' fields do not show.
		inList := strings.HasPrefix(path, "spec.schedules.") && len(pool.Spec.Schedules) > 0
		for _, entry := range pool.ManagedFields {
			if entry.Subresource == "" && entry.FieldsV1 != nil && (inList || bytes.Contains(entry.FieldsV1.GetRawBytes(), owned)) {
				return true
			}
		}
	}
	return len(pool.ManagedFields) == 0
}
