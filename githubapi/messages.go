package githubapi

import (
	"path"
	"strings"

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
