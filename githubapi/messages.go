package githubapi

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/actions/scaleset"
)

// tally is the number of jobs that a scale set has.
type tally struct {
	assigned int
	// acquired counts the jobs won since the last message.
	acquired int
	// guessed says that assigned is not GitHub's own total.
	guessed bool
}

// after returns the tally that follows a message. GitHub's total is taken as it is, unless it is missing or reads zero
// beside newly assigned jobs. The guess that replaces it lasts until the next message or the next quiet poll.
func (t tally) after(m *scaleset.RunnerScaleSetMessage) tally {
	if s := m.Statistics; s != nil && (s.TotalAssignedJobs > 0 || len(m.JobAssignedMessages) == 0) {
		return tally{assigned: max(s.TotalAssignedJobs, 0)}
	}
	return tally{assigned: max(t.assigned+len(m.JobAssignedMessages)-len(m.JobCompletedMessages), 0), guessed: true}
}

// offerPatience is how long a full pool leaves an offered job to other clusters. After that it takes the job anyway,
// because one that nobody acquires never runs.
const offerPatience = 30 * time.Second

// offers are the jobs that wait to be acquired, oldest first.
type offers []offer

type offer struct {
	id int64
	at time.Time
}

func (o *offers) add(available []*scaleset.JobAvailable, now time.Time) {
	const maxOffers = 10_000
	for _, job := range available {
		known := slices.ContainsFunc(*o, func(other offer) bool { return other.id == job.RunnerRequestID })
		if !known && len(*o) < maxOffers {
			*o = append(*o, offer{id: job.RunnerRequestID, at: now})
		}
	}
}

func (o *offers) remove(ids []int64) {
	*o = slices.DeleteFunc(*o, func(other offer) bool { return slices.Contains(ids, other.id) })
}

// due returns the offers to take now. A pool without capacity takes none.
func (o *offers) due(capacity, taken int, now time.Time) []int64 {
	var ids []int64
	for _, offer := range *o {
		if taken+len(ids) < capacity || capacity > 0 && now.Sub(offer.at) >= offerPatience {
			ids = append(ids, offer.id)
		}
	}
	return ids
}

func (o *offers) all() []int64 { return convert(*o, func(offer offer) int64 { return offer.id }) }

const maxJobText = 256

func jobOf(m scaleset.JobMessageBase, runnerID int, runnerName, result string) Job {
	// The reference reads owner/repo/.github/workflows/file.yml@ref.
	workflow, _, _ := strings.Cut(m.JobWorkflowRef, "@")
	if workflow != "" {
		workflow = path.Base(workflow)
	}
	return Job{
		RunnerName: runnerName, RunnerID: int64(runnerID), RunID: m.WorkflowRunID,
		Repository: clip(path.Join(m.OwnerName, m.RepositoryName), maxJobText),
		Workflow:   clip(workflow, maxJobText), Name: clip(m.JobDisplayName, maxJobText),
		QueuedAt: m.QueueTime, StartedAt: m.RunnerAssignTime, Result: clip(result, maxJobText),
	}
}
