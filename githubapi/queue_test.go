package githubapi_test

// How a Classic pool's reads are shared among runs and repositories.

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/warmpool/warmpool/test/githubsim"
)

func (w *world) queueIn(repository string, n int, label string) {
	for range n {
		w.org.Queue(githubsim.JobSpec{Labels: []string{label}, Repository: repository, Hold: true})
	}
}

func TestABacklogDoesNotKeepRunningRunsFromBeingRead(t *testing.T) {
	withClassic(t, kind, func(w *world) {
		w.queue(70, "windows")
		p := w.connect("linux")
		p.start()
		run := w.sim.Job(w.queue(1, "linux")[0]).RunID
		w.pass(time.Minute)

		w.org.Queue(githubsim.JobSpec{Labels: []string{"linux"}, RunID: run})
		w.pass(time.Minute)
		assert.Equal(w, 2, p.demand())
		assert.Equal(w, run, last(p.got().started).RunID)
	})
}

func TestAFloodInOneRepositoryDoesNotHideAJobInAnother(t *testing.T) {
	withClassic(t, kind, func(w *world) {
		w.queueIn("app", 500, "windows")
		w.queueIn("web", 1, "linux")
		assert.Equal(w, 1, w.connect("linux", reading("app", "web")).demand())
	})
}
