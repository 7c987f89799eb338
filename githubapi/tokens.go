package githubapi

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/golang-jwt/jwt/v4"
	"github.com/google/go-github/v50/github"
)

// token returns the bearer token for REST calls.
func (l *line) token(ctx context.Context) (string, error) {
	if !l.account.credential.isApp() {
		return l.account.credential.secret.Value(), nil
	}
	return l.account.installationToken.get(ctx, l.fetchInstallationToken)
}

// fetchInstallationToken looks the installation up every time, which is once an hour, and so follows a reinstall.
func (l *line) fetchInstallationToken(ctx context.Context) (string, time.Time, error) {
	asApp, err := l.account.credential.appAuthorization(time.Now())
	if err != nil {
		return "", time.Time{}, err
	}
	id := l.account.credential.installationID
	if id == 0 {
		if id, err = l.findInstallation(ctx, asApp); err != nil {
			return "", time.Time{}, err
		}
	}
	var token github.InstallationToken
	path := fmt.Sprintf("app/installations/%d/access_tokens", id)
	_, err = l.rest(ctx, request{call: callInstallationToken, method: http.MethodPost, path: path, authorization: asApp}, &token)
	if err == nil && (token.GetToken() == "" || token.ExpiresAt == nil) {
		err = callInstallationToken.garbled()
	}
	return token.GetToken(), renewAt(token.GetExpiresAt().Time), err
}

func (l *line) findInstallation(ctx context.Context, asApp string) (int64, error) {
	if l.scope.kind == enterprise {
		return 0, badCredential("GitHub documents no App access to an enterprise's runners: put %s in %s", l.scope.permission(), keyToken)
	}
	var installation github.Installation
	_, err := l.rest(ctx, request{call: callFindInstallation, method: http.MethodGet, path: l.scope.path("installation"), authorization: asApp}, &installation)
	return installation.GetID(), err
}

// appAuthorization signs a JWT. It is dated back a minute, as GitHub advises, against clock drift.
func (c Credential) appAuthorization(now time.Time) (string, error) {
	key, err := c.privateKey()
	if err != nil {
		return "", err
	}
	signed, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer: c.appID, IssuedAt: jwt.NewNumericDate(now.Add(-time.Minute)), ExpiresAt: jwt.NewNumericDate(now.Add(8 * time.Minute)),
	}).SignedString(key)
	if err != nil {
		return "", badCredential("%s cannot sign: generate a new key in the App's settings", keyPrivateKey)
	}
	return "Bearer " + signed, nil
}

// registrationToken changes nothing on GitHub, but takes the permission to write.
func (l *line) registrationToken(ctx context.Context) (string, error) {
	var token github.RegistrationToken
	_, err := l.rest(ctx, request{call: callRegistrationToken, method: http.MethodPost, path: l.scope.path("actions/runners/registration-token")}, &token)
	return token.GetToken(), err
}

// serviceLogin is the address of the scale set service, and the admin token for it.
type serviceLogin struct {
	URL   string `json:"url"`
	Token string `json:"token"`
}

func (l *line) fetchServiceLogin(ctx context.Context) (login serviceLogin, expires time.Time, err error) {
	token, err := l.registrationToken(ctx)
	if err != nil {
		return login, expires, err
	}
	_, err = l.rest(ctx, request{
		call: callAdminToken, method: http.MethodPost, path: "actions/runner-registration", authorization: "RemoteAuth " + token,
		body: map[string]string{"url": l.scope.String(), "runner_event": "register"},
	}, &login)
	if err != nil {
		return login, expires, err
	}
	if u, err := url.Parse(login.URL); err != nil || u.Host == "" || login.Token == "" {
		return login, expires, callAdminToken.garbled()
	}
	// A token that does not tell its expiry is replaced soon, or as soon as it is refused.
	var claims jwt.RegisteredClaims
	_, _, _ = jwt.NewParser().ParseUnverified(login.Token, &claims)
	return login, renewAt(cmp.Or(claims.ExpiresAt, jwt.NewNumericDate(time.Now().Add(10*time.Minute))).Time), nil
}
