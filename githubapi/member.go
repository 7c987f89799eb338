package githubapi

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
)

// One pool's calls in flight. They leave half of an account's hundred to other pools.
const (
	maxMints    = 32
	maxRemovals = 16
)

// member is a pool's place in the hub: the part of a Client that both modes have in common.
type member struct {
	*line
	hub    *Hub
	key    poolKey
	config Config
	log    logr.Logger

	registrations   *budget
	mints, removals slots

	capacity        atomic.Int64
	capacityChanged signal
	closed          sync.Once
}

// newMember is called with the hub's lock held.
func newMember(h *Hub, config Config, l *line) *member {
	return &member{
		line: l, hub: h, key: poolKey{config.Namespace, config.Pool}, config: config,
		log:           h.opts.Log.WithValues("namespace", config.Namespace, "pool", config.Pool),
		registrations: h.budgets[l.scope], mints: make(slots, maxMints), removals: make(slots, maxRemovals),
		capacityChanged: newSignal(),
	}
}

func (m *member) SetCapacity(n int) {
	if n := int64(max(n, 0)); m.capacity.Swap(n) != n {
		m.capacityChanged.raise()
	}
}

func (m *member) Close() { m.closed.Do(func() { m.hub.leave(m) }) }

// budgets returns those in which the pool has a share.
func (m *member) budgets() []*budget {
	if m.config.Mode == Classic {
		return []*budget{m.registrations, m.account.mints, m.account.removals}
	}
	return []*budget{m.registrations}
}

// minter is a mode's way of making registrations.
type minter interface {
	// mint returns errNameTaken if a runner has that name.
	mint(ctx context.Context, name string) (Registration, error)
	removeNamed(ctx context.Context, name string) error
}

var errNameTaken = newError(Retry, ReasonRejected, "GitHub already has a runner of that name; the next attempt replaces it")

func (m *member) register(ctx context.Context, name string, via minter) (Registration, error) {
	if err := m.mints.acquire(ctx); err != nil {
		return Registration{}, err
	}
	defer m.mints.release()

	var reg Registration
	mint := func() (err error) {
		reg, err = via.mint(ctx, name)
		return err
	}
	err := m.registrations.spend(m.key, mint)
	if errors.Is(err, errNameTaken) {
		// Names hold the pod's UID, so that runner is this one, made by a call whose reply was lost.
		if err = via.removeNamed(ctx, name); err == nil {
			err = m.registrations.spend(m.key, mint)
		}
	}
	if err == nil && (reg.ID == 0 || reg.JITConfig == "") {
		return Registration{}, callMint.garbled()
	}
	return reg, err
}

func (m *member) unknownGroup() *Error {
	return needsPerson(ReasonUnknownRunnerGroup, "%s has no runner group %q that the credential may use: create it under Settings, Actions, Runner groups, or correct github.runnerGroup",
		m.scope, m.config.RunnerGroup)
}
