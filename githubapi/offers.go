package githubapi

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/actions/scaleset"
)

// offerPatience is how long a full pool leaves an offered job to other clusters. After that it takes the job anyway,
// because one that nobody acquires never runs.
const offerPatience = 30 * time.Second

// offers are the jobs that wait to be acquired, oldest first.
type offers []offer

type offer struct {
	id int64
	at time.Time
}

func (o *offers) add(available []*scaleset.JobAvailable, now time.Time) {
	const maxOffers = 10_000
	for _, job := range available {
		known := slices.ContainsFunc(*o, func(other offer) bool { return other.id == job.RunnerRequestID })
		if !known && len(*o) < maxOffers {
			*o = append(*o, offer{id: job.RunnerRequestID, at: now})
		}
	}
}

func (o *offers) remove(ids []int64) {
	*o = slices.DeleteFunc(*o, func(other offer) bool { return slices.Contains(ids, other.id) })
}

// due returns the offers to take now. A pool without capacity takes none.
func (o *offers) due(capacity, taken int, now time.Time) []int64 {
	var ids []int64
	for _, offer := range *o {
		if taken+len(ids) < capacity || capacity > 0 && now.Sub(offer.at) >= offerPatience {
			ids = append(ids, offer.id)
		}
	}
	return ids
}

func (o *offers) all() []int64 { return convert(*o, func(offer offer) int64 { return offer.id }) }

// acquireDue goes on until nothing is due, since jobs that another scale set won leave room for the next offers.
func (m *messageLoop) acquireDue(ctx context.Context) error {
	if !m.config.SharesJobs {
		return m.acquire(ctx, m.offers.all())
	}
	for {
		ids := m.offers.due(int(m.capacity.Load()), m.tally.assigned+m.tally.acquired, time.Now())
		if err := m.acquire(ctx, ids); err != nil || len(ids) == 0 {
			return err
		}
	}
}

// acquire settles the offers. Those that it fails on are kept for the next session.
func (m *messageLoop) acquire(ctx context.Context, ids []int64) error {
	if len(ids) == 0 {
		return nil
	}
	var (
		won     []int64
		refused bool
	)
	err := m.service.do(ctx, callAcquire, func(ctx context.Context) (err error) {
		won, err = m.session.AcquireJobs(ctx, ids)
		refused = refusesOffer(err)
		return err
	})
	switch {
	case refused && len(ids) > 1:
		return m.acquireEach(ctx, ids)
	case refused:
		// Asking again would only be refused again, and keep every other message waiting.
		m.log.Info("Dropped a job offer that GitHub will not let the pool acquire", "requestID", ids[0], "cause", err.Error())
	case err != nil:
		return err
	}
	m.offers.remove(ids)
	// The next totals include these jobs. Until then they take up room all the same.
	m.tally.acquired += len(won)
	return nil
}

// acquireEach keeps one bad offer from costing those that came with it.
func (m *messageLoop) acquireEach(ctx context.Context, ids []int64) error {
	for _, id := range ids {
		if err := m.acquire(ctx, []int64{id}); err != nil {
			return err
		}
	}
	return nil
}

// refusesOffer reports whether the library's error is about the offer, and not about the session, the credential or
// the moment. The path matters because the library may renew the session within the same call.
func refusesOffer(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	if !ok || !strings.HasSuffix(r.path, "/acquirejobs") || strings.Contains(r.exception, "SessionExpired") {
		return false
	}
	switch r.status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired, http.StatusRequestTimeout, http.StatusTooManyRequests:
		return false
	default:
		return r.status >= http.StatusBadRequest && r.status < http.StatusInternalServerError
	}
}
