package githubapi

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/go-github/v50/github"
)

// requestsPerInterval spaces rounds out by their size, free requests included. At the default interval it allows 600
// requests a minute, where the secondary limit is 900.
const requestsPerInterval = 50

type watcherKey struct {
	scope   Scope
	account *account
}

// watcher polls one scope with one credential, for all the pools that listen there. Each round reads the runner list
// and then, for Classic pools, the queues.
type watcher struct {
	opts  *Options
	scope Scope
	// joined asks for a round at once.
	joined signal
	stop   context.CancelFunc
	done   chan struct{}

	// Only the polling goroutine uses these.
	runners *pagedList[github.Runners, Runner]
	reader  *queueReader

	// requests counts those that no rest has made up for yet.
	requests atomic.Int64

	mu          sync.Mutex
	subscribers []*subscriber
	// latest is the outcome of the last read of the runner list. It becomes list or listErr only when the round has
	// waited for the queues too, since a new list beside an old queue counts a job twice: as running and as waiting.
	latest listing
	// rounds counts those begun, and finished is the number of the last that ended.
	rounds, finished int
	// list is the last complete one, and listErr the outcome of the last try.
	list    RunnerList
	listErr error
	queue   *queue
}

// listing is the outcome of one read of the runner list.
type listing struct {
	list RunnerList
	err  error
}

type subscriber struct {
	*member
	listed, changed signal
	// since is the first round that reads this pool's queues, and seen the time of the list in its last view.
	since int
	seen  time.Time
}

// view is what a watcher knows about one pool.
type view struct {
	list RunnerList
	// fresh says that no earlier view of the pool had this list.
	fresh   bool
	listErr error
	queue   queueView
}

// watch calls onList after every read of the runner list, and see after every round and every webhook delivery, until
// ctx ends. A slow pool skips some, and holds up no other.
func (h *Hub) watch(ctx context.Context, m *member, onList func(listing), see func(view)) {
	sub := &subscriber{member: m, listed: newSignal(), changed: newSignal()}
	w := h.subscribe(sub)
	defer h.unsubscribe(w, sub)
	for {
		select {
		case <-ctx.Done():
			return
		case <-sub.listed:
			onList(w.takeListing(sub))
		case <-sub.changed:
			m.meter.quota(m.account.quota.current())
			if v, ok := w.view(sub); ok {
				see(v)
			}
		}
	}
}

func (h *Hub) subscribe(sub *subscriber) *watcher {
	h.mu.Lock()
	defer h.mu.Unlock()
	key := watcherKey{sub.scope, sub.account}
	w, running := h.watchers[key]
	if !running {
		w = &watcher{opts: &h.opts, scope: sub.scope, joined: newSignal(), done: make(chan struct{}), runners: runnerList(sub.scope, ""), queue: newQueue()}
		w.reader = newQueueReader(w.queue, h.opts.PollInterval)
		h.watchers[key] = w
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	sub.since = w.rounds + 1
	w.subscribers = append(w.subscribers, sub)
	w.joined.raise()
	if !running {
		ctx, stop := context.WithCancel(context.Background())
		w.stop = stop
		go w.run(ctx, &sub.account.quota)
	}
	return w
}

func (h *Hub) unsubscribe(w *watcher, sub *subscriber) {
	h.mu.Lock()
	w.mu.Lock()
	w.subscribers = slices.DeleteFunc(w.subscribers, func(other *subscriber) bool { return other == sub })
	last := len(w.subscribers) == 0
	if last {
		delete(h.watchers, watcherKey{sub.scope, sub.account})
		w.stop()
	}
	w.mu.Unlock()
	h.mu.Unlock()
	if last {
		<-w.done
	}
}

func (w *watcher) run(ctx context.Context, q *quota) {
	defer close(w.done)
	defer w.reader.wait()
	for failures := 0; ; {
		plan, ok := w.begin()
		if !ok {
			return
		}
		err := w.round(ctx, plan)

		// The rest holds even when a pool joins, so that many pools starting together share a round.
		rest := w.opts.PollInterval * time.Duration(max(w.requests.Swap(0), 5)) / requestsPerInterval
		if q.checkPolling() == nil {
			// Otherwise the next round makes no request, and tells the pools why.
			rest = max(rest, q.pollDelay())
		}
		wait := plan.interval
		if failures++; err != nil {
			wait = backoff(err, failures, w.opts.MaxBackoff)
		} else {
			failures = 0
		}
		if !sleep(ctx, rest) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-w.joined:
		case <-time.After(wait - rest):
		}
	}
}

// roundPlan is what the pools of the moment need of a round.
type roundPlan struct {
	number       int
	line         *line
	interval     time.Duration
	classic      bool
	repositories []string
}

func (w *watcher) begin() (roundPlan, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.subscribers) == 0 {
		return roundPlan{}, false
	}
	w.joined.clear()
	w.rounds++
	plan := roundPlan{number: w.rounds, line: w.subscribers[0].line, interval: w.opts.ListInterval}
	for _, sub := range w.subscribers {
		if sub.config.Mode == Classic {
			plan.classic, plan.interval = true, w.opts.PollInterval
			plan.repositories = append(plan.repositories, sub.config.Repositories...)
		}
	}
	slices.Sort(plan.repositories)
	plan.repositories = slices.Compact(plan.repositories)
	return plan, true
}

func (w *watcher) round(ctx context.Context, plan roundPlan) error {
	q := &plan.line.account.quota
	onPage := func(free bool) {
		if w.requests.Add(1); !free {
			q.chargePoll()
		}
	}

	list := RunnerList{At: time.Now()}
	err := q.checkPolling()
	if err == nil {
		list.Runners, err = w.runners.read(ctx, plan.line, onPage)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// An insertion during the read shows a runner on two pages.
	slices.SortStableFunc(list.Runners, func(a, b Runner) int { return cmp.Compare(a.ID, b.ID) })
	list.Runners = slices.CompactFunc(list.Runners, func(a, b Runner) bool { return a.ID == b.ID })
	w.publish(listing{list, err})
	if err == nil && plan.classic {
		w.reader.read(ctx, plan.line, plan.repositories, onPage)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.listErr = err; err == nil {
		w.list = list
	}
	w.finished = plan.number
	w.notify()
	return err
}

func (w *watcher) publish(l listing) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.latest = l
	for _, sub := range w.subscribers {
		sub.listed.raise()
	}
}

// takeListing clears the signal, since a list that was given twice would pass for two that agree.
func (w *watcher) takeListing(sub *subscriber) listing {
	w.mu.Lock()
	defer w.mu.Unlock()
	sub.listed.clear()
	return listing{sub.ownPart(w.latest.list), w.latest.err}
}

func (s *subscriber) ownPart(list RunnerList) RunnerList {
	own := RunnerList{At: list.At}
	for _, runner := range list.Runners {
		if strings.HasPrefix(runner.Name, s.config.RunnerPrefix) {
			own.Runners = append(own.Runners, runner)
		}
	}
	return own
}

// notify is called with the lock held.
func (w *watcher) notify() {
	for _, sub := range w.subscribers {
		sub.changed.raise()
	}
}

// view reports false until a round has been made with the pool in mind.
func (w *watcher) view(sub *subscriber) (view, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.finished < sub.since {
		return view{}, false
	}
	v := view{list: sub.ownPart(w.list), listErr: w.listErr, fresh: w.listErr == nil && !w.list.At.Equal(sub.seen)}
	sub.seen = w.list.At
	if sub.config.Mode == Classic {
		v.queue = w.queue.view(sub.config)
	}
	return v, true
}
