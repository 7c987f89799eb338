package githubapi

import (
	"context"
	"math/rand/v2"
	"time"
)

// signal wakes one goroutine. Signals that it has not seen yet merge into one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) clear() {
	select {
	case <-s:
	default:
	}
}

// slots is a semaphore that serves waiters in order.
type slots chan struct{}

func (s slots) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s slots) release() { <-s }

// sleep reports whether ctx is still live afterwards.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// outlive returns a context that ends a grace period after ctx does.
func outlive(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		sleep(longer, grace)
		cancel()
	})
	return longer, func() {
		stop()
		cancel()
	}
}

// backoff returns how long to wait after so many failures in a row, of which err is the last.
func backoff(err error, failures int, limit time.Duration) time.Duration {
	switch e := asError(err); e.Kind {
	case WaitUntil:
		return max(time.Until(e.Until), limit/32)
	case NeedsPerson:
		limit *= 4
	case Retry:
	}
	wait := limit >> max(6-failures, 0)
	// Jitter keeps pools that lost GitHub together from coming back together.
	return wait - rand.N(wait/4+1)
}
