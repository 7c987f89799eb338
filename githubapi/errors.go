package githubapi

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
)

// ErrBusy is GitHub's refusal to remove a runner that has a job.
var ErrBusy = errors.New("the runner is running a job")

// Kind sorts errors by what happens next.
type Kind int

// The kinds of error.
const (
	// Retry may pass by itself: try again after a back-off.
	Retry Kind = iota
	// WaitUntil will not pass before [Error.Until].
	WaitUntil
	// NeedsPerson lasts until someone changes the pool, its Secret or a setting on GitHub.
	NeedsPerson
)

// The values of [Error.Reason], fit for a condition's reason.
const (
	ReasonInvalidConfig        = "InvalidConfig"
	ReasonBadCredential        = "BadCredential"
	ReasonAppNotInstalled      = "AppNotInstalled"
	ReasonMissingPermission    = "MissingPermission"
	ReasonNotFound             = "NotFound"
	ReasonUnknownRunnerGroup   = "UnknownRunnerGroup"
	ReasonRateLimited          = "RateLimited"
	ReasonSessionConflict      = "SessionConflict"
	ReasonUnreachable          = "Unreachable"
	ReasonUntrustedCertificate = "UntrustedCertificate"
	ReasonProxyRefused         = "ProxyRefused"
	ReasonServerError          = "ServerError"
	ReasonRejected             = "Rejected"
)

// Error is a failure whose text names the cause and the mend, is short, and holds no secret.
type Error struct {
	Kind   Kind
	Reason string
	// Until is set for the kind WaitUntil.
	Until time.Time

	text string
	// status and exception are GitHub's HTTP status and the scale set service's type name, if the answer was GitHub's.
	status    int
	exception string
	// maybeDone says that the call may have taken effect all the same.
	maybeDone bool
}

func (e *Error) Error() string { return e.text }

const maxErrorBytes = 700

func newError(kind Kind, reason, format string, args ...any) *Error {
	return &Error{Kind: kind, Reason: reason, text: clip(fmt.Sprintf(format, args...), maxErrorBytes)}
}

func needsPerson(reason, format string, args ...any) *Error {
	return newError(NeedsPerson, reason, format, args...)
}

func waitUntil(until time.Time, format string, args ...any) *Error {
	e := newError(WaitUntil, ReasonRateLimited, "%s; waiting until %s", fmt.Sprintf(format, args...), until.UTC().Format("15:04:05 MST"))
	e.Until = until
	return e
}

// asError returns the *Error in err. Any other error is that of a context, and may have cut a call short.
func asError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Kind: Retry, Reason: ReasonUnreachable, text: err.Error(), maybeDone: true}
}

// hasStatus reports whether err is GitHub's answer with that HTTP status.
func hasStatus(err error, status int) bool { return err != nil && asError(err).status == status }

// hasException reports whether err is the scale set service's exception of that name.
func hasException(err error, name string) bool {
	return err != nil && strings.Contains(asError(err).exception, name)
}

// clip makes outside text one printable line of bounded length.
func clip(s string, limit int) string {
	if len(s) > limit {
		s = strings.ToValidUTF8(s[:limit], "") + "..."
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, s)
}
