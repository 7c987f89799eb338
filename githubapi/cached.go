package githubapi

import (
	"context"
	"sync/atomic"
	"time"
)

// cached is a value that is fetched when first needed and again when it expires. Callers that arrive during a fetch
// share its outcome, so a burst costs one call even when that call fails.
type cached[T comparable] struct {
	turn    slots
	fetches atomic.Int64
	current atomic.Pointer[fetched[T]]
	// err is the outcome of the last fetch, and is guarded by turn.
	err error
}

type fetched[T any] struct {
	value   T
	expires time.Time
}

func newCached[T comparable]() *cached[T] { return &cached[T]{turn: make(slots, 1)} }

// get returns the value. A zero expiry from fetch means never.
func (c *cached[T]) get(ctx context.Context, fetch func(context.Context) (T, time.Time, error)) (value T, err error) {
	fetchesBefore := c.fetches.Load()
	if err := c.turn.acquire(ctx); err != nil {
		return value, err
	}
	defer c.turn.release()

	if f := c.current.Load(); f != nil && (f.expires.IsZero() || time.Now().Before(f.expires)) {
		return f.value, nil
	}
	if c.err != nil && c.fetches.Load() != fetchesBefore {
		return value, c.err
	}
	value, expires, err := fetch(ctx)
	if err == nil {
		c.current.Store(&fetched[T]{value, expires})
	}
	// That this caller gave up is no answer for the others.
	if ctx.Err() == nil {
		c.err = err
		c.fetches.Add(1)
	}
	return value, err
}

// drop forgets a value that turned out to be stale, unless it was replaced meanwhile.
func (c *cached[T]) drop(stale T) {
	if f := c.current.Load(); f != nil && f.value == stale {
		c.current.CompareAndSwap(f, nil)
	}
}

func (c *cached[T]) reset() { c.current.Store(nil) }

// renewAt returns when to replace a token: with a tenth of its life left.
func renewAt(expires time.Time) time.Time {
	return expires.Add(-time.Until(expires) / 10)
}
