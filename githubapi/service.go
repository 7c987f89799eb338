package githubapi

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/actions/scaleset"
	"github.com/hashicorp/go-retryablehttp"
)

// service reaches the scale set service through GitHub's library.
//
// A library client makes one call at a time, and signs in by itself with two or three REST calls. Thirty-two mints at
// once would cost thirty-two sign-ins, and a revoked token would never be replaced. So the service signs in once for
// the pool, answers the library's sign-in locally with a stand-in token, and swaps the real one in as requests leave.
// That makes a client cheap enough to use for a single call.
type service struct {
	*line
	info  scaleset.SystemInfo
	login *cached[serviceLogin]
	// The queue has its own hold, so that a limit on mints does not cut off the news of jobs.
	adminHold, queueHold hold
}

// standIn has the form of a JWT that never expires, which is all that the library asks of an admin token.
var standIn = strings.Join([]string{
	base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)),
	base64.RawURLEncoding.EncodeToString([]byte(`{"exp":99999999999}`)),
	"",
}, ".")

func newService(l *line, version string) *service {
	return &service{line: l, info: scaleset.SystemInfo{System: "warmpool", Version: version, Subsystem: "controller"}, login: newCached[serviceLogin]()}
}

// with makes a call on a new library client.
func (s *service) with(ctx context.Context, c call, send func(context.Context, *scaleset.Client) error) error {
	return s.do(ctx, c, func(ctx context.Context) error {
		client, err := scaleset.NewClientWithPersonalAccessToken(scaleset.NewClientWithPersonalAccessTokenConfig{
			GitHubConfigURL: s.scope.String(), PersonalAccessToken: standIn, SystemInfo: s.info,
		}, scaleset.WithRetryableHTTPClint(s.httpClient()))
		if err != nil {
			return err
		}
		return send(ctx, client)
	})
}

// httpClient hands the library's requests to roundTrip, and adds neither retries nor a deadline.
func (s *service) httpClient() *retryablehttp.Client {
	// The library insists on a bare *http.Transport. Registering protocols is how one hands its requests on.
	transport := &http.Transport{TLSNextProto: map[string]func(string, *tls.Conn) http.RoundTripper{}}
	transport.RegisterProtocol("http", roundTripper(s.roundTrip))
	transport.RegisterProtocol("https", roundTripper(s.roundTrip))
	client := &retryablehttp.Client{
		// The library would replace a timeout of zero with its own.
		HTTPClient:   &http.Client{Transport: transport, Timeout: -1},
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
	// The library swaps the policy for one that discards an answer which arrives as the context ends, so it is set
	// anew before every request.
	client.RequestLogHook = func(retryablehttp.Logger, *http.Request, int) {
		client.CheckRetry = func(context.Context, *http.Response, error) (bool, error) { return false, nil }
	}
	return client
}

func (s *service) roundTrip(req *http.Request) (*http.Response, error) {
	if err := makeRepeatable(req); err != nil {
		return nil, err
	}
	switch authorization := req.Header.Get("Authorization"); {
	case strings.HasSuffix(req.URL.Path, "/actions/runners/registration-token"):
		return localAnswer(req, http.StatusCreated, serviceLogin{Token: standIn})
	case strings.HasSuffix(req.URL.Path, "/actions/runner-registration"):
		login, err := s.login.get(req.Context(), s.fetchServiceLogin)
		if err != nil {
			return nil, err
		}
		return localAnswer(req, http.StatusOK, serviceLogin{URL: login.URL, Token: standIn})
	case s.scope.scheme == "https" && req.URL.Scheme != "https":
		return nil, needsPerson(ReasonInvalidConfig, "GitHub names an address without TLS for its scale set service, and no token is sent there: check the server's TLS settings")
	case authorization == "Bearer "+standIn:
		return s.sendAsAdmin(req)
	default:
		resp, err := s.account.send(req, authorization, &s.queueHold)
		if isUnauthorized(err) {
			// The library renews the queue's token when it sees this.
			return localAnswer(req, http.StatusUnauthorized, serviceLogin{})
		}
		return resp, err
	}
}

// sendAsAdmin signs in again and tries once more if the admin token was revoked before its time.
func (s *service) sendAsAdmin(req *http.Request) (*http.Response, error) {
	for try := 1; ; try++ {
		login, err := s.login.get(req.Context(), s.fetchServiceLogin)
		if err != nil {
			return nil, err
		}
		resp, err := s.account.send(req, "Bearer "+login.Token, &s.adminHold)
		if !isUnauthorized(err) || try == 2 {
			return resp, err
		}
		s.login.drop(login)
	}
}

func isUnauthorized(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.status == http.StatusUnauthorized
}

// makeRepeatable lets a request's body be sent twice.
func makeRepeatable(req *http.Request) error {
	if req.Body == nil || req.Body == http.NoBody || req.GetBody != nil {
		return nil
	}
	body, err := io.ReadAll(req.Body)
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	return errors.Join(err, req.Body.Close())
}

func localAnswer(req *http.Request, status int, body serviceLogin) (*http.Response, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(data)), Request: req}, nil
}
