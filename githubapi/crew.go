package githubapi

import (
	"context"
	"maps"
	"sync"
	"time"
)

// A few reads run at once, so that one that hangs holds up no other. More would court the secondary limits.
const (
	maxReads             = 8
	maxReadsInRepository = 2
)

// crew makes a queueReader's reads in the background. Only one goroutine may call its methods.
type crew struct {
	wg    sync.WaitGroup
	slots slots
	// lanes keeps one repository's job lists from taking all the slots.
	lanes map[string]slots
	// reads holds a channel for each read, closed when it ends. A key without an ID is a repository's listing.
	reads map[runKey]chan struct{}
	// backlog counts each repository's job lists that earlier rounds have left unfinished.
	backlog map[string]int
}

func newCrew() *crew {
	return &crew{slots: make(slots, maxReads), lanes: map[string]slots{}, reads: map[runKey]chan struct{}{}, backlog: map[string]int{}}
}

// beginRound forgets the reads that have ended.
func (c *crew) beginRound() {
	clear(c.backlog)
	for key, done := range c.reads {
		select {
		case <-done:
			delete(c.reads, key)
		default:
			if key.id != 0 {
				c.backlog[key.repository]++
			}
		}
	}
	maps.DeleteFunc(c.lanes, func(repository string, _ slots) bool { return c.backlog[repository] == 0 })
}

// isBusy reports whether a read is under way, or would have to wait behind those of earlier rounds.
func (c *crew) isBusy(key runKey) bool {
	return c.reads[key] != nil || key.id != 0 && c.backlog[key.repository] >= maxReadsInRepository
}

// start returns a channel that is closed when the read has ended.
func (c *crew) start(ctx context.Context, key runKey, read func()) <-chan struct{} {
	needed := []slots{c.slots}
	if key.id != 0 {
		if c.lanes[key.repository] == nil {
			c.lanes[key.repository] = make(slots, maxReadsInRepository)
		}
		needed = []slots{c.lanes[key.repository], c.slots}
	}
	done := make(chan struct{})
	c.reads[key] = done
	c.wg.Go(func() {
		defer close(done)
		for _, s := range needed {
			if s.acquire(ctx) != nil {
				return
			}
			defer s.release()
		}
		read()
	})
	return done
}

// awaitReads returns when the reads have ended or the patience has. Those that are left go on.
func awaitReads(reads []<-chan struct{}, patience time.Duration) {
	timeout := time.After(patience)
	for _, done := range reads {
		select {
		case <-done:
		case <-timeout:
			return
		}
	}
}
