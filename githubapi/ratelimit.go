package githubapi

import (
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// hold keeps calls back for as long as GitHub asked. Calling on regardless can get a credential banned.
type hold struct {
	mu  sync.Mutex
	err *Error
	// strikes counts the limits met with no success in between.
	strikes int
}

func (h *hold) check() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.active() {
		return h.err
	}
	return nil
}

func (h *hold) active() bool { return h.err != nil && time.Now().Before(h.err.Until) }

func (h *hold) succeeded() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.active() {
		h.strikes = 0
	}
}

// begin starts a hold, from the headers of an answer that is a rate limit.
func (h *hold) begin(header http.Header) *Error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.active() {
		return h.err
	}

	const longest, secondary = time.Hour, "GitHub's secondary rate limit was hit"
	now := time.Now()
	seconds, _ := strconv.Atoi(header.Get("Retry-After"))
	switch r, _ := parseRate(header); {
	case seconds > 0:
		h.err = waitUntil(now.Add(time.Duration(min(seconds, int(longest.Seconds())))*time.Second), secondary)
	case r.remaining == 0 && r.reset.After(now):
		h.err = quotaUsedUp(r)
	default:
		h.err = waitUntil(now.Add(time.Minute<<min(h.strikes, 4)), secondary)
	}
	h.strikes++
	return h.err
}

// isRateLimit knows both kinds of limit, either of which answers 403 or 429.
func isRateLimit(status int, header http.Header, message string) bool {
	if status != http.StatusForbidden {
		return status == http.StatusTooManyRequests
	}
	message = strings.ToLower(message)
	return header.Get("Retry-After") != "" || header.Get("X-Ratelimit-Remaining") == "0" ||
		strings.Contains(message, "rate limit") || strings.Contains(message, "abuse")
}

func quotaUsedUp(r rate) *Error {
	return waitUntil(r.reset, "the credential's quota of %d requests an hour is used up (a GitHub App of its own gives a pool its own quota)", r.limit)
}

// rate is the state of the primary rate limit. The zero value means that there is none, as on most Enterprise Servers.
type rate struct {
	limit, remaining int
	reset            time.Time
}

func parseRate(header http.Header) (rate, bool) {
	limit, _ := strconv.Atoi(header.Get("X-Ratelimit-Limit"))
	remaining, err := strconv.Atoi(header.Get("X-Ratelimit-Remaining"))
	reset, _ := strconv.ParseInt(header.Get("X-Ratelimit-Reset"), 10, 64)
	if limit <= 0 || err != nil {
		return rate{}, false
	}
	reset = min(reset, time.Now().Add(time.Hour).Unix())
	return rate{limit: limit, remaining: remaining, reset: time.Unix(reset, 0)}, true
}

// Polling gets 42% of the hourly quota and may run five minutes ahead of that, which keeps any hour below half.
// The last 2% are left for starting and removing runners.
const (
	pollPercent    = 42
	pollBurst      = 5 * time.Minute
	reservePercent = 2
	// maxQuietRest is how long polling may rest before pools are told that their news is old.
	maxQuietRest = 5 * time.Minute
)

// pollCost returns the time in which polling earns one request. It never plans to use more than half of what is left,
// so polling slows down as the quota runs low, whoever uses it.
func (r rate) pollCost(now time.Time) time.Duration {
	if r.limit == 0 {
		return 0
	}
	steady := time.Hour * 100 / time.Duration(r.limit*pollPercent)
	return max(steady, r.reset.Sub(now)*2/time.Duration(max(r.remaining, 1)))
}

// quota follows an account's primary rate limit and paces the polling of all its scopes.
type quota struct {
	mu sync.Mutex
	rate
	// paidUntil is when polling will have earned the requests that it has made.
	paidUntil time.Time
}

func (q *quota) observe(header http.Header) {
	if r, ok := parseRate(header); ok {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.rate = r
	}
}

func (q *quota) current() rate {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.rate
}

// chargePoll accounts for one poll that counted against the quota.
func (q *quota) chargePoll() {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	if earliest := now.Add(-pollBurst); q.paidUntil.Before(earliest) {
		q.paidUntil = earliest
	}
	q.paidUntil = q.paidUntil.Add(q.pollCost(now))
	if q.paidUntil.After(q.reset) && q.reset.After(now) {
		q.paidUntil = q.reset
	}
}

// pollDelay returns how long polling must rest.
func (q *quota) pollDelay() time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	return max(time.Until(q.paidUntil), 0)
}

// checkPolling returns an error while the quota is too low for polling to keep up.
func (q *quota) checkPolling() error {
	const low = "the credential's quota of %d requests an hour is nearly used up, and the rest is kept for starting runners"
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.remaining*100 < q.limit*reservePercent && time.Now().Before(q.reset):
		return waitUntil(q.reset, low, q.limit)
	case time.Until(q.paidUntil) > maxQuietRest:
		return waitUntil(q.paidUntil, low, q.limit)
	default:
		return nil
	}
}
