package githubapi

import (
	"context"
	"fmt"
)

// Finding is the outcome of one check.
type Finding struct {
	// Check says what was checked: "settings", "credential", "permission", "runner group", "queue" or "rate limit".
	Check string
	// Detail says what was found, if the check passed.
	Detail string
	// Err is an [*Error] that names the cause and the mend, if it did not.
	Err error
}

// Check tests a config against GitHub, and changes nothing there. It makes every check that an earlier failure does
// not rule out.
func Check(ctx context.Context, config Config) []Finding {
	return NewHub(Options{}).check(ctx, config)
}

func (h *Hub) check(ctx context.Context, config Config) []Finding {
	m, err := h.join(config)
	if err != nil {
		return []Finding{finding("settings", "", err)}
	}
	defer m.Close()

	// A refusal for want of permission shows that GitHub knows the credential.
	_, err = m.firstPage(ctx, callListRunners, m.scope.path("actions/runners"), "", "")
	if err != nil && asError(err).Kind == WaitUntil {
		return []Finding{finding("rate limit", "", err)}
	}
	if err != nil && asError(err).Reason != ReasonMissingPermission && asError(err).Reason != ReasonNotFound {
		return []Finding{finding("credential", "", err)}
	}
	findings := []Finding{finding("credential", fmt.Sprintf("%s accepts the %s", m.scope.host, config.Credential), nil)}

	if err == nil {
		err = m.checkWrite(ctx)
	}
	findings = append(findings, finding("permission", "may manage the runners of "+m.scope.String(), err))
	if err == nil {
		findings = append(findings, m.checkGroup(ctx))
	}
	for _, repository := range m.config.Repositories {
		_, err := m.firstPage(ctx, callListRuns(repository), runsPath(repository), "", "")
		findings = append(findings, finding("queue", "may read the jobs of "+repository, err))
	}
	return append(findings, m.checkQuota())
}

func finding(check, detail string, err error) Finding {
	if err != nil {
		return Finding{Check: check, Err: asError(err)}
	}
	return Finding{Check: check, Detail: detail}
}

func (m *member) checkWrite(ctx context.Context) (err error) {
	if m.config.Mode == Classic {
		_, err = m.registrationToken(ctx)
	} else {
		_, _, err = m.fetchServiceLogin(ctx)
	}
	return err
}

func (m *member) checkGroup(ctx context.Context) Finding {
	if m.config.inDefaultGroup() {
		return finding("runner group", "the default group", nil)
	}
	var err error
	if m.config.Mode == Classic {
		_, _, err = newClassic(m).findGroup(ctx)
	} else {
		_, err = newScaleSet(m).findGroup(ctx)
	}
	return finding("runner group", fmt.Sprintf("%q exists", m.config.RunnerGroup), err)
}

func (m *member) checkQuota() Finding {
	r := m.account.quota.current()
	if r.limit == 0 {
		return finding("rate limit", "this server sets none", nil)
	}
	return finding("rate limit", fmt.Sprintf("%d of %d requests left in this hour", r.remaining, r.limit), m.account.quota.checkPolling())
}
