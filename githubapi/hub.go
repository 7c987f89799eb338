package githubapi

import (
	"cmp"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
)

// Options configure a Hub. All are optional.
type Options struct {
	Registerer prometheus.Registerer
	Log        logr.Logger
	// Version goes into the User-Agent.
	Version string
	// Identity names this process as the owner of message sessions. Another that finds a session taken is told it.
	Identity string

	// ListInterval is the time between reads of the runner list for scale sets. Default 30 s.
	ListInterval time.Duration
	// PollInterval is the shortest time between reads of the runner list and queues for Classic pools. Default 5 s.
	PollInterval time.Duration
	// MaxBackoff is the longest wait before reconnecting; it is four times that when a person must act. Default 15 s.
	MaxBackoff time.Duration

	dial dialFunc
}

// Hub holds what pools share. It runs nothing while no client listens.
type Hub struct {
	opts    Options
	metrics *metrics

	mu       sync.Mutex
	accounts map[accountKey]*account
	budgets  map[Scope]*budget
	watchers map[watcherKey]*watcher
}

// NewHub makes a hub and registers its metrics.
func NewHub(opts Options) *Hub {
	opts.Version = cmp.Or(opts.Version, "devel")
	opts.Identity = cmp.Or(opts.Identity, "warmpool")
	opts.ListInterval = cmp.Or(opts.ListInterval, 30*time.Second)
	opts.PollInterval = cmp.Or(opts.PollInterval, 5*time.Second)
	opts.MaxBackoff = cmp.Or(opts.MaxBackoff, 15*time.Second)
	if opts.dial == nil {
		opts.dial = (&net.Dialer{Timeout: 15 * time.Second}).DialContext
	}
	return &Hub{
		opts: opts, metrics: newMetrics(opts.Registerer),
		accounts: map[accountKey]*account{}, budgets: map[Scope]*budget{}, watchers: map[watcherKey]*watcher{},
	}
}

// Open returns a client for a pool. It does no I/O: an error is an [*Error] about the config itself.
func (h *Hub) Open(config Config) (Client, error) {
	m, err := h.join(config)
	if err != nil {
		return nil, err
	}
	if config.Mode == Classic {
		return newClassic(m), nil
	}
	return newScaleSet(m), nil
}

// Forget drops the metrics of a deleted pool. Its clients go on working, unmeasured.
func (h *Hub) Forget(namespace, pool string) { h.metrics.forget(poolKey{namespace, pool}) }

// poolKey identifies a pool, whose clients come and go.
type poolKey struct{ namespace, name string }

// join checks a config and gives the pool its part in what is shared.
func (h *Hub) join(config Config) (*member, error) {
	scope, err := ParseURL(config.URL)
	if err != nil {
		return nil, err
	}
	config.Name, config.RunnerGroup = strings.TrimSpace(config.Name), strings.TrimSpace(config.RunnerGroup)
	if err := config.validate(scope); err != nil {
		return nil, err
	}
	if config.Repositories, err = config.repositories(scope); err != nil {
		return nil, err
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	account, err := h.account(scope, config)
	if err != nil {
		return nil, err
	}
	if h.budgets[scope] == nil {
		h.budgets[scope] = newRegistrationBudget()
	}
	key := poolKey{config.Namespace, config.Pool}
	m := newMember(h, config, &line{scope: scope, account: account, meter: h.metrics.meter(key)})
	account.members++
	for _, b := range m.budgets() {
		b.join(key)
	}
	return m, nil
}

func (h *Hub) account(scope Scope, config Config) (*account, error) {
	key := newAccountKey(scope, config)
	if h.accounts[key] == nil {
		transport, err := key.network.transport(h.opts.dial)
		if err != nil {
			return nil, err
		}
		h.accounts[key] = newAccount(key, transport, "warmpool/"+h.opts.Version)
	}
	return h.accounts[key], nil
}

// leave undoes join. What GitHub still counts or holds against an account or scope is kept, so that editing a pool
// does not reset a limit.
func (h *Hub) leave(m *member) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, b := range m.budgets() {
		b.leave(m.key)
	}
	if m.account.members--; m.account.members == 0 {
		m.account.transport.CloseIdleConnections()
	}
	for key, account := range h.accounts {
		if account.members == 0 && account.hold.check() == nil && account.mints.unused() && account.removals.unused() {
			delete(h.accounts, key)
		}
	}
	for scope, b := range h.budgets {
		if b.unused() {
			delete(h.budgets, scope)
		}
	}
}
