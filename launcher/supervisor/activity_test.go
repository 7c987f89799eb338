package supervisor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestBusyForAsLongAsASignalMightCostAJob(t *testing.T) {
	const (
		worker    = "(a worker process is seen)"
		listening = "2031-01-01 10:00:00Z: Listening for Jobs"
		offered   = "[RUNNER 2031-01-01 10:00:00Z INFO BrokerMessageListener] Acknowledging runner request 'abc'."
		received  = "[RUNNER 2031-01-01 10:00:00Z INFO JobDispatcher] Job request 0 for plan a job b received."
		running   = "2031-01-01 10:00:00Z: Running job: build"
		completed = "2031-01-01 10:00:00Z: Job build completed with result: Succeeded"
	)
	for name, tc := range map[string]struct {
		signs []string
		later time.Duration
		busy  bool
	}{
		"still starting":                       {nil, 0, false},
		"listening":                            {[]string{listening}, 0, false},
		"just offered a job":                   {[]string{listening, offered}, time.Second, true},
		"just received a job":                  {[]string{listening, received}, time.Second, true},
		"an offer that came to nothing":        {[]string{listening, offered}, offerPatience, false},
		"a long job known only from output":    {[]string{running}, 5 * time.Hour, true},
		"a job named like its own end":         {[]string{running + " completed with result: x"}, time.Hour, true},
		"a job known only from its worker":     {[]string{worker}, time.Second, true},
		"reporting the result":                 {[]string{running, worker, completed}, time.Second, true},
		"outliving its job":                    {[]string{running, worker, completed}, wrapUpPatience, false},
		"outliving a worker that said nothing": {[]string{running, worker}, wrapUpPatience, false},
	} {
		t.Run(name, func(t *testing.T) {
			now := time.Date(2031, 1, 1, 10, 0, 0, 0, time.UTC)
			var a activity
			for _, sign := range tc.signs {
				if sign == worker {
					a.sawWorker(now)
				} else {
					a.sawLine(sign, now)
				}
			}
			assert.Equal(t, tc.busy, a.busy(now.Add(tc.later)))
		})
	}
}

func TestARelaunchThatWorksIsForgiven(t *testing.T) {
	var a activity
	for range 2 * maxRelaunches {
		a.sawLine("Runner listener exit with retryable error, re-launch runner in 5 seconds.", time.Time{})
		assert.False(t, a.futile())
		a.sawLine("Listening for Jobs", time.Time{})
	}
}
