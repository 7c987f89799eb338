package githubapi

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/actions/scaleset"
)

const (
	// maxInFlight is GitHub's limit on one credential's concurrent requests.
	maxInFlight = 100
	// maxBodyBytes is ten times a full page of workflow runs, the largest answer there is.
	maxBodyBytes = 16 << 20
)

// accountKey holds all that decides whether a call succeeds, so that one pool's bad setting cannot fail another's call.
type accountKey struct {
	api        string
	credential Credential
	network    networkKey
	// installedOn tells an App's installations apart.
	installedOn string
}

func newAccountKey(scope Scope, config Config) accountKey {
	key := accountKey{api: scope.apiURL().String(), credential: config.Credential, network: config.Network.key()}
	if key.credential.isApp() {
		key.installedOn = scope.owner
	}
	return key
}

// account is a credential at one GitHub: its connections and what GitHub counts against it.
type account struct {
	credential Credential
	transport  *http.Transport
	userAgent  string
	// members is guarded by the hub's lock.
	members int

	installationToken *cached[string]
	inFlight          slots
	hold              hold
	quota             quota
	mints, removals   *budget
}

func newAccount(key accountKey, transport *http.Transport, userAgent string) *account {
	return &account{
		credential: key.credential, transport: transport, userAgent: userAgent,
		installationToken: newCached[string](), inFlight: make(slots, maxInFlight),
		mints: newWriteBudget(), removals: newWriteBudget(),
	}
}

// refusal is an answer that is not a success.
type refusal struct {
	path      string
	status    int
	header    http.Header
	message   string
	exception string
	// limited is set if the answer is a rate limit.
	limited *Error
}

func (r *refusal) Error() string { return http.StatusText(r.status) }

// noAnswer is a request that got no complete answer.
type noAnswer struct{ cause error }

func (n *noAnswer) Error() string { return "no answer" }

// send makes one request and reads the whole answer. Any but a success or a 304 becomes a *refusal, so no redirect is
// ever followed and a credential goes only where it was sent.
func (a *account) send(req *http.Request, authorization string, h *hold) (*http.Response, error) {
	if err := h.check(); err != nil {
		return nil, err
	}
	// A long poll is mostly waiting, and a hundred pools' polls must not shut out everything else.
	if req.Header.Get(scaleset.HeaderScaleSetMaxCapacity) == "" {
		if err := a.inFlight.acquire(req.Context()); err != nil {
			return nil, &noAnswer{err}
		}
		defer a.inFlight.release()
	}
	resp, body, err := a.exchange(req, authorization)
	if err != nil {
		return nil, &noAnswer{err}
	}
	if resp.StatusCode >= http.StatusMultipleChoices && resp.StatusCode != http.StatusNotModified {
		r := newRefusal(resp, body, authorization)
		r.path = req.URL.Path
		if isRateLimit(r.status, r.header, r.message) {
			r.limited = h.begin(r.header)
		}
		return nil, r
	}
	h.succeeded()
	if len(body) > maxBodyBytes || (resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusCreated) && !isObject(body) {
		return nil, errGarbled
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

func (a *account) exchange(original *http.Request, authorization string) (*http.Response, []byte, error) {
	req := original.Clone(original.Context())
	req.Header.Set("Authorization", authorization)
	if req.GetBody != nil {
		// The request may be on its second try.
		var err error
		if req.Body, err = req.GetBody(); err != nil {
			return nil, nil, err
		}
	}
	resp, err := a.transport.RoundTrip(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxBodyBytes+1))
	return resp, bytes.TrimPrefix(body, []byte("\ufeff")), err
}

// isObject keeps an empty body, a null and a portal's web page from the libraries, which take some of these for an
// empty list and panic on others.
func isObject(body []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) }

// sensitive matches what could be a secret in a server's message: a URL's query, or a long unbroken word.
var sensitive = regexp.MustCompile(`\?\S+|[A-Za-z0-9_+=.-]{80,}`)

// newRefusal keeps only the message of a JSON body. Other bodies come from proxies, some of which echo the request.
func newRefusal(resp *http.Response, body []byte, authorization string) *refusal {
	var parsed struct{ Message, TypeName string }
	_ = json.Unmarshal(body, &parsed)
	if _, token, _ := strings.Cut(authorization, " "); token != "" {
		parsed.Message = strings.ReplaceAll(parsed.Message, token, "***")
	}
	message := clip(sensitive.ReplaceAllString(parsed.Message, "***"), 200)
	return &refusal{status: resp.StatusCode, header: resp.Header, message: message, exception: parsed.TypeName}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }
