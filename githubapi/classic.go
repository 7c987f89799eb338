package githubapi

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/go-github/v50/github"
)

// classicClient is a Client for the mode Classic.
type classicClient struct {
	*member
	group   *cached[int64]
	tracker *tracker
	// probeETag makes the check in Remove free.
	probeETag atomic.Value
}

func newClassic(m *member) *classicClient {
	return &classicClient{member: m, group: newCached[int64](), tracker: newTracker()}
}

func (c *classicClient) Listen(ctx context.Context, l Listener) {
	status := &statusReporter{listener: l, log: c.log}
	var (
		groupErr   error
		groupRetry time.Time
	)
	onList := func(read listing) {
		if read.err == nil {
			l.Runners(read.list)
		}
	}
	c.hub.watch(ctx, c.member, onList, func(v view) {
		if v.listErr != nil {
			status.set(Status{Err: v.listErr, ListErr: v.listErr})
			return
		}
		if v.fresh && time.Now().After(groupRetry) {
			if _, groupErr = c.group.get(ctx, c.findGroup); groupErr != nil {
				groupRetry = time.Now().Add(c.hub.opts.MaxBackoff)
			}
		}
		if ctx.Err() == nil {
			c.report(l, v)
			status.set(Status{Err: groupErr, QueueErr: v.queue.err})
		}
	})
}

func (c *classicClient) report(l Listener, v view) {
	news := c.tracker.observe(v, int(c.capacity.Load()))
	for _, job := range news.started {
		l.JobStarted(job)
	}
	for _, job := range news.completed {
		l.JobCompleted(job)
	}
	l.Demand(news.demand)
	if v.fresh {
		c.meter.heard()
	}
}

func (c *classicClient) Register(ctx context.Context, name string) (Registration, error) {
	reg, err := c.register(ctx, name, c)
	if err == nil {
		c.tracker.registered(reg.ID, time.Now())
	}
	return reg, err
}

func (c *classicClient) mint(ctx context.Context, name string) (Registration, error) {
	groupID, err := c.group.get(ctx, c.findGroup)
	if err != nil {
		return Registration{}, err
	}
	body := struct {
		Name       string   `json:"name"`
		GroupID    int64    `json:"runner_group_id"`
		Labels     []string `json:"labels"`
		WorkFolder string   `json:"work_folder"`
	}{name, groupID, c.config.labels(), "_work"}
	var minted struct {
		Runner    *github.Runner `json:"runner"`
		JITConfig string         `json:"encoded_jit_config"`
	}
	err = c.account.mints.spend(c.key, func() error {
		_, err := c.rest(ctx, request{call: callMint, method: http.MethodPost, path: c.scope.path("actions/runners/generate-jitconfig"), body: body}, &minted)
		return err
	})
	switch {
	case hasStatus(err, http.StatusConflict):
		err = errNameTaken
	case hasStatus(err, http.StatusNotFound), hasStatus(err, http.StatusUnprocessableEntity):
		// The group may have been deleted, or made anew under another ID.
		c.group.drop(groupID)
	}
	return Registration{ID: minted.Runner.GetID(), JITConfig: minted.JITConfig}, err
}

func (c *classicClient) removeNamed(ctx context.Context, name string) error {
	// An older server ignores the filter and lists them all.
	runners, err := runnerList(c.scope, name).read(ctx, c.line, unpaced)
	for _, runner := range runners {
		if runner.Name == name {
			return c.Remove(ctx, runner.ID)
		}
	}
	return err
}

func (c *classicClient) Remove(ctx context.Context, id int64) error {
	if err := c.removals.acquire(ctx); err != nil {
		return err
	}
	defer c.removals.release()

	var answer error
	path := c.scope.path("actions/runners/" + strconv.FormatInt(id, 10))
	err := c.account.removals.spend(c.key, func() error {
		_, answer = c.rest(ctx, request{call: callRemove, method: http.MethodDelete, path: path}, nil)
		if answer != nil && callRemove.expects(asError(answer)) {
			return nil // "Busy" and "gone" are charged like any other write.
		}
		return answer
	})
	switch {
	case err != nil:
		return err
	case answer == nil:
		c.tracker.removed(id)
		return nil
	case hasStatus(answer, http.StatusNotFound):
		return c.checkAccess(ctx)
	default:
		return ErrBusy
	}
}

// checkAccess tells a runner that is gone from one that the credential may no longer see, as both give 404. It lists
// the runners of a name that none has, an answer that never changes and so costs no quota.
func (c *classicClient) checkAccess(ctx context.Context) error {
	etag, _ := c.probeETag.Load().(string)
	resp, err := c.firstPage(ctx, callFindRunner, c.scope.path("actions/runners"), "&name=warmpool-access-check", etag)
	if err == nil && !resp.notModified {
		c.probeETag.Store(resp.etag)
	}
	return err
}

func (c *classicClient) findGroup(ctx context.Context) (id int64, never time.Time, err error) {
	if c.config.inDefaultGroup() {
		return defaultGroupID, never, nil
	}
	list := pagedList[github.RunnerGroups, *github.RunnerGroup]{
		call: callFindGroup, path: c.scope.path("actions/runner-groups"),
		items: func(body *github.RunnerGroups) []*github.RunnerGroup { return body.RunnerGroups },
	}
	groups, err := list.read(ctx, c.line, unpaced)
	if err != nil {
		return 0, never, err
	}
	for _, group := range groups {
		if strings.EqualFold(group.GetName(), c.config.RunnerGroup) {
			return group.GetID(), never, nil
		}
	}
	return 0, never, c.unknownGroup()
}
