package pool

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/warmpool/warmpool/githubapi"
	"github.com/warmpool/warmpool/pool/internal/planner"
	"github.com/warmpool/warmpool/warmer"
)

func verdict(c metav1.Condition) string { return fmt.Sprintf("%s %s", c.Status, c.Reason) }

func TestConditions(t *testing.T) {
	connected := &githubapi.Status{}
	short := planner.Plan{Load: warmer.Load{Max: 10, Warm: 1, Assigned: 3}}
	quota := refusal(`pods "linux-3" is forbidden: exceeded quota: team, requested: pods=1`)
	for name, c := range map[string]struct {
		findings                  findings
		ready, connected, limited string
		why                       string
	}{
		"before GitHub's first answer": {findings{}, "Unknown Connecting", "Unknown Connecting", "False NotLimited", ""},
		"at zero runners":              {findings{github: connected}, "True Ready", "True Connected", "False NotLimited", ""},
		"with labels dropped": {
			findings{github: &githubapi.Status{DroppedLabels: []string{"gpu"}}}, "True Ready", "True LabelsDropped", "False NotLimited", "",
		},
		"at the maximum": {
			findings{github: connected, plan: planner.Plan{Load: warmer.Load{Max: 2, Assigned: 3, Busy: 2}}},
			"True Ready", "True Connected", "True MaxRunners", "1 job waiting; spec.maxRunners is 2, with 2 busy",
		},
		"full, with further jobs held back by GitHub": {
			findings{github: connected, plan: planner.Plan{Load: warmer.Load{Max: 2, Assigned: 2, Busy: 2}}},
			"True Ready", "True Connected", "True MaxRunners", "short of free runners; spec.maxRunners is 2",
		},
		"without room": {
			findings{github: connected, plan: short, noRoom: "0 of 1 nodes fit"},
			"True Ready", "True Connected", "True NoRoom", "3 jobs waiting; 0 of 1 nodes fit",
		},
		"at a quota": {
			findings{github: connected, plan: short, stall: quota},
			"True Ready", "True Connected", "True ResourceQuota", "3 jobs waiting; no pod can be made: exceeded quota: team",
		},
		"at a quota that only standby pods meet": {findings{github: connected, stall: quota}, "True Ready", "True Connected", "False NotLimited", ""},
		"with a passing fault in admission": {
			findings{github: connected, plan: short, holdErr: errors.New("timeout")},
			"True Ready", "True Connected", "True AdmissionFailed", "no runner can be registered: timeout",
		},
		"blind to the nodes": {
			findings{github: connected, blind: []string{"cannot read nodes"}}, "True Ready", "True Connected", "False NotLimited", "(cannot read nodes)",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := c.findings
			assert.Equal(t, []string{c.ready, c.connected, c.limited}, []string{verdict(f.ready()), verdict(f.connected()), verdict(f.limited())})
			assert.Contains(t, f.limited().Message, c.why)
		})
	}
}

func TestClipKeepsTextValid(t *testing.T) {
	clipped := clip("\xff"+strings.Repeat("ü", 100), 21)
	assert.True(t, utf8.ValidString(clipped))
	assert.Equal(t, strings.Repeat("ü", 8)+"…", clipped)
}
