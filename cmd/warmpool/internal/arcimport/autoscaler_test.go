package arcimport

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/warmpool/warmpool/warmer"
)

// ARC repeats a window at a fixed period from its first start, for as long as it opens by untilTime.
func TestSchedulesApplyExactlyWhenTheOverrideDid(t *testing.T) {
	minutes := func(t *rapid.T, label string, least, most time.Duration) time.Duration {
		return time.Duration(rapid.IntRange(int(least.Minutes()), int(most.Minutes())).Draw(t, label)) * time.Minute
	}
	rapid.Check(t, func(t *rapid.T) {
		frequency := rapid.SampledFrom([]string{"Daily", "Weekly"}).Draw(t, "frequency")
		period := map[string]time.Duration{"Daily": day, "Weekly": 7 * day}[frequency]
		zone := time.FixedZone("", 1800*rapid.IntRange(-20, 24).Draw(t, "offset"))
		start := time.Date(2031, 1, 6, 0, 0, 0, 0, zone).Add(minutes(t, "start", 0, 7*day))
		length, until := minutes(t, "length", time.Minute, period), start.Add(minutes(t, "until", 0, 3*period))

		pool, _ := imported(t, deployment+autoscaler+fmt.Sprintf(
			" minReplicas: 5\n scheduledOverrides:\n - {minReplicas: 2, startTime: %q, endTime: %q, recurrenceRule: {frequency: %s, untilTime: %q}}",
			start.Format(time.RFC3339), start.Add(length).Format(time.RFC3339), frequency, until.Format(time.RFC3339)))
		policy, err := warmer.NewPolicy(&pool.Spec)
		require.NoError(t, err)
		applies := func(now time.Time) bool {
			since := now.Sub(start)
			return since >= 0 && since%period < length && !start.Add(since.Truncate(period)).After(until)
		}
		for now := start.Add(-period); now.Before(until.Add(2 * period)); now = now.Add(period / 48) {
			// The pool warms up a little ahead of a window's end.
			if applies(now) == applies(now.Add(time.Minute)) {
				require.Equal(t, applies(now), policy.Target(now, nil).Warm == 2, "at %s", now)
			}
		}
	})
}
