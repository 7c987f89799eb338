package githubapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"
)

const (
	callTimeout = 30 * time.Second
	// pollTimeout is well over the 50 s for which GitHub holds an empty poll.
	pollTimeout = 90 * time.Second
)

// call describes one kind of request.
type call struct {
	// name labels metrics, and action completes "cannot ...".
	name, action string
	timeout      time.Duration
	// repository is set on calls that read a repository's queue, which takes another permission than runners do.
	repository string
}

var (
	callFindInstallation  = call{name: "find_installation", action: "find the App's installation"}
	callInstallationToken = call{name: "installation_token", action: "sign in as the App"}
	callRegistrationToken = call{name: "registration_token", action: "get a registration token"}
	callAdminToken        = call{name: "admin_token", action: "sign in to the scale set service"}
	callFindGroup         = call{name: "find_group", action: "look up the runner group"}
	callFindScaleSet      = call{name: "find_scale_set", action: "look up the scale set"}
	callSaveScaleSet      = call{name: "save_scale_set", action: "save the scale set"}
	callMint              = call{name: "register", action: "register a runner"}
	callFindRunner        = call{name: "find_runner", action: "look up a runner"}
	callRemove            = call{name: "remove", action: "remove a runner"}
	callOpenSession       = call{name: "open_session", action: "open a message session"}
	callCloseSession      = call{name: "close_session", action: "close the message session"}
	callPoll              = call{name: "poll", action: "poll for jobs", timeout: pollTimeout}
	callAck               = call{name: "ack", action: "acknowledge a message"}
	callAcquire           = call{name: "acquire", action: "acquire jobs"}
	callListRunners       = call{name: "list_runners", action: "list runners"}
)

func callListRuns(repository string) call {
	return call{name: "list_runs", action: "list the workflow runs of " + repository, repository: repository}
}

func callListJobs(repository string) call {
	return call{name: "list_jobs", action: "list the jobs of " + repository, repository: repository}
}

// errGarbled is an answer that is not what the call should give.
var errGarbled = errors.New("garbled answer")

// line is a pool's way to its scope.
type line struct {
	scope   Scope
	account *account
	meter   *meter
}

// do makes a call, with a deadline. It measures the call and replaces its error, whose text may hold URLs and bodies.
func (l *line) do(ctx context.Context, c call, send func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, cmp.Or(c.timeout, callTimeout))
	defer cancel()
	err := send(limited)
	if earlier, ok := errors.AsType[*Error](err); ok {
		// The request was never sent: it was held back, or a call that it rests on failed. That call's
		// status is left behind, lest a 404 on signing in be read as "the runner is gone".
		return &Error{Kind: earlier.Kind, Reason: earlier.Reason, Until: earlier.Until, text: earlier.text}
	}
	l.meter.called(c)
	l.meter.quota(l.account.quota.current())
	if err == nil {
		return nil
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	e := l.explain(c, err)
	if !c.expects(e) {
		l.meter.failed(e)
	}
	return e
}

// expects reports whether an error is an ordinary answer: the runner to remove is busy, or gone.
func (c call) expects(e *Error) bool {
	return c == callRemove && (e.status == http.StatusNotFound || e.status == http.StatusUnprocessableEntity || hasException(e, "JobStillRunning"))
}

func (l *line) explain(c call, err error) *Error {
	if r, ok := errors.AsType[*refusal](err); ok {
		if r.limited != nil {
			return r.limited
		}
		e := l.explainRefusal(c, r)
		// GitHub's refusals have a message. One without may come from anything on the way, and proves nothing.
		if r.message != "" || r.exception != "" {
			e.status, e.exception = r.status, r.exception
		}
		return e
	}
	if n, ok := errors.AsType[*noAnswer](err); ok {
		return l.explainSilence(c, n.cause)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return l.explainSilence(c, context.DeadlineExceeded)
	}
	return c.garbled()
}

func (c call) garbled() *Error {
	e := newError(Retry, ReasonServerError, "cannot %s: the answer is empty or not GitHub's; if this lasts, check github.url and any proxy on the way", c.action)
	e.maybeDone = true
	return e
}

func (l *line) explainRefusal(c call, r *refusal) *Error {
	failure := fmt.Sprintf("cannot %s: GitHub answered %d %s", c.action, r.status, cmp.Or(r.message, http.StatusText(r.status)))
	target, permission := "github.url", l.scope.permission()
	if c.repository != "" {
		target, permission = "github.repositories", `the repository permission "Actions: read" (a classic token: the scope repo)`
	}
	switch {
	case r.status == http.StatusUnauthorized:
		return l.explainUnauthorized(c, failure)
	case r.status == http.StatusForbidden && r.header.Get("X-Github-Sso") != "":
		return needsPerson(ReasonMissingPermission, "%s; authorize the token for the organization's single sign-on", failure)
	case r.status == http.StatusForbidden:
		return needsPerson(ReasonMissingPermission, "%s; the credential needs %s", failure, permission)
	case r.status == http.StatusProxyAuthRequired:
		return proxyLoginRefused()
	case r.status >= http.StatusInternalServerError, r.status == http.StatusRequestTimeout:
		return newError(Retry, ReasonServerError, "%s; trying again", failure)
	case r.status < http.StatusBadRequest:
		return needsPerson(ReasonNotFound, "%s; redirects are not followed, so put the new address in %s", failure, target)
	case r.status == http.StatusNotFound && r.exception == "":
		return l.explainNotFound(c, failure, target, permission)
	case c == callOpenSession && r.status == http.StatusConflict:
		return newError(Retry, ReasonSessionConflict, "%s; waiting for that session to end. If it does not, another controller uses this scale set: give one of them another github.name or github.runnerGroup", failure)
	default:
		return newError(Retry, ReasonRejected, "%s", failure)
	}
}

func (l *line) explainUnauthorized(c call, failure string) *Error {
	switch {
	case c == callAdminToken || c == callPoll || c == callAck || c == callAcquire:
		// These send a token that GitHub has only just issued, so the credential is not at fault.
		return newError(Retry, ReasonRejected, "%s; trying again with a new token", failure)
	case l.account.credential.isApp():
		return badCredential("%s; check that %s belongs to the App in %s, and that this machine's clock is right", failure, keyPrivateKey, keyAppID)
	default:
		return badCredential("%s; the token is wrong, expired or revoked: put a new one in %s", failure, keyToken)
	}
}

// explainNotFound names the permission too, since GitHub hides what a credential may not see.
func (l *line) explainNotFound(c call, failure, target, permission string) *Error {
	switch c {
	case callFindInstallation, callInstallationToken:
		return needsPerson(ReasonAppNotInstalled, "%s; install the App on %s, and correct or remove %s", failure, l.scope, keyInstallationID)
	case callAdminToken:
		return needsPerson(ReasonNotFound, "%s; check that Actions is enabled there, or set github.mode to Classic", failure)
	default:
		return needsPerson(ReasonNotFound, "%s; check %s, and that the credential has %s", failure, target, permission)
	}
}

func (l *line) explainSilence(c call, cause error) *Error {
	if fromProxy, ok := errors.AsType[*Error](cause); ok {
		return fromProxy
	}
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](cause); ok {
		return needsPerson(ReasonUntrustedCertificate, "cannot %s: %v; put the certificate of the CA that signed for %s in network.ca", c.action, bad.Err, l.scope.host)
	}
	// The text leaves out ports, which differ on every try and would make a lasting failure look new each time.
	what, sent := "the connection broke", true
	op, isOp := errors.AsType[*net.OpError](cause)
	if dns, ok := errors.AsType[*net.DNSError](cause); ok {
		what, sent = "the name "+dns.Name+" does not resolve", false
	} else if isOp && (op.Op == "dial" || op.Op == "proxyconnect") {
		what, sent = op.Error(), false
	} else if errors.Is(cause, context.DeadlineExceeded) {
		what = "no answer in time"
	}
	e := newError(Retry, ReasonUnreachable, "cannot %s: %s; if this lasts, check that the controller can reach %s, or set network.httpsProxy", c.action, what, l.scope.apiURL().Host)
	e.maybeDone = sent
	return e
}
