package githubapi_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/warmpool/warmpool/githubapi"
	"github.com/warmpool/warmpool/test/githubsim"
)

// check returns each finding's detail, or the reason of its failure.
func (w *world) check(edits ...edit) map[string]string {
	found := map[string]string{}
	for _, finding := range w.hub.Check(w.Context(), w.config("linux", edits...)) {
		found[finding.Check] = finding.Detail
		if e, failed := errors.AsType[*githubapi.Error](finding.Err); failed {
			w.say(e.Error())
			found[finding.Check] = e.Reason
		}
	}
	return found
}

func TestCheckPassesAndChangesNothing(t *testing.T) {
	inBothModes(t, limited, func(w *world) {
		w.org.AddGroup("builders")
		found := w.check(inGroup("builders"))
		assert.Contains(w, found["credential"], "accepts the personal access token")
		assert.Contains(w, found["permission"], "may manage")
		assert.Equal(w, `"builders" exists`, found["runner group"])
		assert.Regexp(w, `^499\d of 5000 requests left`, found["rate limit"])
		assert.Empty(w, w.org.ScaleSets())
		assert.Zero(w, w.org.Registrations())
	})
}

func TestCheckNamesWhatIsWrong(t *testing.T) {
	inBothModes(t, limited, func(w *world) {
		assert.Equal(w, map[string]string{"settings": githubapi.ReasonInvalidConfig}, w.check(func(c *githubapi.Config) { c.URL = "acme" }))
		assert.Equal(w, map[string]string{"credential": githubapi.ReasonBadCredential}, w.check(as(token(w, "ghp_wrong"))))
		assert.Equal(w, githubapi.ReasonUnknownRunnerGroup, w.check(inGroup("nobody"))["runner group"])

		readOnly := w.check(as(token(w, w.org.NewToken(githubsim.ReadRunners))))
		assert.Equal(w, githubapi.ReasonMissingPermission, readOnly["permission"])
		assert.Contains(w, readOnly["rate limit"], "left", "the other checks still run")
		if w.mode == githubapi.Classic {
			assert.Equal(w, githubapi.ReasonMissingPermission, readOnly["queue"])
		}

		for _, remaining := range []int{20, 0} {
			w.sim.SetQuota(w.org.Token(), remaining, time.Now().Add(time.Hour))
			assert.Equal(w, githubapi.ReasonRateLimited, w.check()["rate limit"])
		}
	})
}
