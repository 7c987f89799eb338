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

// Runs that have nothing waiting, and what keeps failing, are read only every so many intervals.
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
	crew         *crew
}

type repositoryLists struct {
	queued, running *runList
	retryAt         time.Time
}

func newQueueReader(q *queue, interval time.Duration) *queueReader {
	return &queueReader{queue: q, interval: interval, repositories: map[string]*repositoryLists{}, jobs: map[runKey]*jobList{}, crew: newCrew()}
}

// read makes one round, of an interval at most. A read that takes longer goes on, and counts in a later round.
func (r *queueReader) read(ctx context.Context, l *line, repositories []string, onPage func(free bool)) {
	began := time.Now()
	r.crew.beginRound()
	maps.DeleteFunc(r.repositories, func(name string, _ *repositoryLists) bool { return !slices.Contains(repositories, name) })
	awaitReads(r.startListings(ctx, l, repositories, onPage), r.interval/2)
	keys := r.queue.toRead(began, began.Add(-quietIntervals*r.interval), r.crew.isBusy)
	awaitReads(r.startJobReads(ctx, l, keys, onPage), r.interval/2)

	r.queue.prune(repositories, r.lastRound)
	maps.DeleteFunc(r.jobs, func(key runKey, _ *jobList) bool { return !r.queue.has(key) })
	r.lastRound = began
}

// wait returns once no read is under way.
func (r *queueReader) wait() { r.crew.wg.Wait() }

func (r *queueReader) startListings(ctx context.Context, l *line, repositories []string, onPage func(free bool)) (reads []<-chan struct{}) {
	for _, repository := range repositories {
		lists := r.repositories[repository]
		if lists == nil {
			lists = &repositoryLists{queued: newRunList(repository, "queued"), running: newRunList(repository, "in_progress")}
			r.repositories[repository] = lists
		}
		if key := (runKey{repository: repository}); !r.crew.isBusy(key) {
			reads = append(reads, r.crew.start(ctx, key, func() { r.readRuns(ctx, l, repository, lists, onPage) }))
		}
	}
	return reads
}

func (r *queueReader) startJobReads(ctx context.Context, l *line, keys []runKey, onPage func(free bool)) (reads []<-chan struct{}) {
	for i, key := range keys {
		list := r.jobs[key]
		if list == nil {
			list = newJobList(key)
			r.jobs[key] = list
		}
		reads = append(reads, r.crew.start(ctx, key, func() {
			if i < maxRunsReadInRed || l.account.quota.pollDelay() == 0 {
				r.readJobs(ctx, l, key, list, onPage)
			}
		}))
	}
	return reads
}

// readRuns lists both queued and running runs: one counts as running as soon as any of its jobs has started.
func (r *queueReader) readRuns(ctx context.Context, l *line, repository string, lists *repositoryLists, onPage func(free bool)) {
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

func (r *queueReader) readJobs(ctx context.Context, l *line, key runKey, list *jobList, onPage func(free bool)) {
	began := time.Now()
	jobs, err := list.read(ctx, l, onPage)
	if err != nil {
		r.queue.failRun(key, err, time.Now(), r.interval)
		return
	}
	r.queue.setJobs(key, jobs, began)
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
