package githubapi

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/go-github/v50/github"
)

// Each run's jobs take a request of their own, so a round reads only so many, and fewer once polling is over its budget.
const (
	maxRunsRead      = 60
	maxRunsReadInRed = 20
)

// Runs that have nothing waiting, and repositories that need a person, are read only every so many intervals.
const (
	quietIntervals  = 3
	brokenIntervals = 12
)

type (
	runList = pagedList[github.WorkflowRuns, int64]
	jobList = pagedList[github.Jobs, workflowJob]
)

// queueReader fills a queue from the REST API.
type queueReader struct {
	queue        *queue
	interval     time.Duration
	repositories map[string]*repositoryLists
	jobs         map[runKey]*jobList
	lastRound    time.Time
}

type repositoryLists struct {
	queued, running *runList
	retryAt         time.Time
}

func newQueueReader(q *queue, interval time.Duration) *queueReader {
	return &queueReader{queue: q, interval: interval, repositories: map[string]*repositoryLists{}, jobs: map[runKey]*jobList{}}
}

func (r *queueReader) read(ctx context.Context, l *line, repositories []string, onPage func(free bool)) {
	began := time.Now()
	maps.DeleteFunc(r.repositories, func(name string, _ *repositoryLists) bool { return !slices.Contains(repositories, name) })
	for _, repository := range repositories {
		r.readRuns(ctx, l, repository, onPage)
	}
	for i, key := range r.queue.toRead(began.Add(-quietIntervals * r.interval)) {
		if i >= maxRunsReadInRed && l.account.quota.pollDelay() > 0 || !r.readJobs(ctx, l, key, onPage) {
			break
		}
	}
	r.queue.prune(repositories, r.lastRound)
	maps.DeleteFunc(r.jobs, func(key runKey, _ *jobList) bool { return !r.queue.has(key) })
	r.lastRound = began
}

// readRuns lists both queued and running runs: one counts as running as soon as any of its jobs has started.
func (r *queueReader) readRuns(ctx context.Context, l *line, repository string, onPage func(free bool)) {
	lists := r.repositories[repository]
	if lists == nil {
		lists = &repositoryLists{queued: newRunList(repository, "queued"), running: newRunList(repository, "in_progress")}
		r.repositories[repository] = lists
	}
	began := time.Now()
	if began.Before(lists.retryAt) {
		return
	}
	// In this order, a run that starts between the two reads is in both lists rather than in neither.
	var runningIDs []int64
	queuedIDs, err := lists.queued.read(ctx, l, onPage)
	if err == nil {
		runningIDs, err = lists.running.read(ctx, l, onPage)
	}
	if err != nil {
		if asError(err).Kind == NeedsPerson {
			lists.retryAt = began.Add(brokenIntervals * r.interval)
		}
		r.queue.fail(repository, err)
		return
	}
	listed := map[int64]phase{}
	for _, id := range queuedIDs {
		listed[id] = queued
	}
	for _, id := range runningIDs {
		listed[id] = running
	}
	r.queue.setRuns(repository, listed, began)
}

// readJobs reports whether it is worth going on to the next run.
func (r *queueReader) readJobs(ctx context.Context, l *line, key runKey, onPage func(free bool)) bool {
	if r.jobs[key] == nil {
		r.jobs[key] = newJobList(key)
	}
	began := time.Now()
	jobs, err := r.jobs[key].read(ctx, l, onPage)
	switch {
	case err == nil:
		r.queue.setJobs(key, jobs, began)
	case asError(err).Kind == NeedsPerson:
		r.queue.dropRun(key)
	default:
		return false
	}
	return true
}

func runsPath(repository string) string { return "repos/" + repository + "/actions/runs" }

func newRunList(repository, status string) *runList {
	return &runList{
		call: callListRuns(repository), path: runsPath(repository) + "?exclude_pull_requests=true&status=" + status,
		items: func(body *github.WorkflowRuns) []int64 {
			return convert(body.WorkflowRuns, (*github.WorkflowRun).GetID)
		},
	}
}

func newJobList(key runKey) *jobList {
	return &jobList{
		call: callListJobs(key.repository), path: fmt.Sprintf("%s/%d/jobs?filter=latest", runsPath(key.repository), key.id),
		items: func(body *github.Jobs) []workflowJob {
			return convert(body.Jobs, func(j *github.WorkflowJob) workflowJob { return newWorkflowJob(key.repository, j) })
		},
	}
}
