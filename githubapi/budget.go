package githubapi

import (
	"slices"
	"sync"
	"time"
)

// budget keeps pools within one of GitHub's "so many in so long" limits. Half of it is split evenly and reserved, so
// that no pool can use up another's share. The other half goes to whoever needs it, so that one pool of many can burst.
type budget struct {
	limit  int
	window time.Duration
	what   string

	mu sync.Mutex
	// members counts each pool's open clients.
	members map[poolKey]int
	uses    []use
	used    map[poolKey]int
}

type use struct {
	by poolKey
	at time.Time
}

func newRegistrationBudget() *budget {
	return newBudget(1500, 5*time.Minute, "1,500 registrations in 5 minutes")
}

// newWriteBudget covers one REST endpoint, which allows 900 points a minute at 5 for a write.
func newWriteBudget() *budget {
	return newBudget(180, time.Minute, "180 writes a minute to one REST endpoint")
}

func newBudget(limit int, window time.Duration, what string) *budget {
	// GitHub counts a call when it arrives, which is a little after it is counted here.
	window += window / 30
	return &budget{limit: limit, window: window, what: what, members: map[poolKey]int{}, used: map[poolKey]int{}}
}

func (b *budget) join(pool poolKey) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.members[pool]++
}

func (b *budget) leave(pool poolKey) {
	b.mu.Lock()
	defer b.mu.Unlock()
	decrement(b.members, pool)
}

func (b *budget) unused() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.expire(time.Now())
	return len(b.members) == 0 && len(b.uses) == 0
}

// spend makes a call if the pool may. A call that GitHub turned down is not charged, or else an outage or one pool's
// bad credential would eat the budget.
func (b *budget) spend(pool poolKey, call func() error) error {
	u, err := b.take(pool)
	if err != nil {
		return err
	}
	if err = call(); err != nil && !asError(err).maybeDone {
		b.refund(u)
	}
	return err
}

func (b *budget) take(pool poolKey) (use, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	u := use{by: pool, at: time.Now()}
	b.expire(u.at)
	if len(b.uses) > 0 && len(b.uses)+b.reservedForOthers(pool) >= b.limit {
		return u, waitUntil(b.uses[0].at.Add(b.window), "this pool has used its part of GitHub's limit of %s", b.what)
	}
	b.uses = append(b.uses, u)
	b.used[pool]++
	return u, nil
}

// reservedForOthers is zero for a pool that is still within its own share.
func (b *budget) reservedForOthers(pool poolKey) (reserved int) {
	share := b.limit / (2 * max(len(b.members), 1))
	if b.used[pool] < share {
		return 0
	}
	for other := range b.members {
		reserved += max(share-b.used[other], 0)
	}
	return reserved
}

func (b *budget) refund(u use) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.Index(b.uses, u); i >= 0 {
		b.uses = slices.Delete(b.uses, i, i+1)
		decrement(b.used, u.by)
	}
}

func (b *budget) expire(now time.Time) {
	for len(b.uses) > 0 && now.Sub(b.uses[0].at) >= b.window {
		decrement(b.used, b.uses[0].by)
		b.uses = b.uses[1:]
	}
}

func decrement(counts map[poolKey]int, pool poolKey) {
	if counts[pool]--; counts[pool] <= 0 {
		delete(counts, pool)
	}
}
