package githubapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/go-github/v50/github"
)

// request is a REST call.
type request struct {
	call
	method, path string
	body         any
	etag         string
	// authorization replaces the account's token, for the calls that lead to a token.
	authorization string
}

// response is what matters of an answer besides its body.
type response struct {
	notModified, hasNextPage bool
	etag                     string
}

// rest makes a REST call and decodes its answer into out, unless that is nil.
func (l *line) rest(ctx context.Context, r request, out any) (result response, err error) {
	// go-github keeps rate limit state in its client, and misses some limits. The account keeps that state instead.
	client := github.NewClient(&http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
		if r.authorization != "" {
			return l.account.send(req, r.authorization, &l.account.hold)
		}
		return l.sendAsAccount(req)
	})})
	client.BaseURL, client.UserAgent = l.scope.apiURL(), l.account.userAgent

	err = l.do(ctx, r.call, func(ctx context.Context) error {
		req, err := client.NewRequest(r.method, r.path, r.body)
		if err != nil {
			return err
		}
		if r.etag != "" {
			req.Header.Set("If-None-Match", r.etag)
		}
		resp, err := client.Do(ctx, req, out)
		if resp != nil {
			result = response{notModified: r.etag != "" && resp.StatusCode == http.StatusNotModified, hasNextPage: resp.NextPage != 0, etag: resp.Header.Get("ETag")}
		}
		switch {
		case result.notModified:
			return nil
		case err == nil && r.method == http.MethodDelete && resp.StatusCode != http.StatusNoContent:
			return errGarbled
		default:
			return err
		}
	})
	return result, err
}

// sendAsAccount tries once more if an App's token was revoked before its time.
func (l *line) sendAsAccount(req *http.Request) (*http.Response, error) {
	a := l.account
	for try := 1; ; try++ {
		token, err := l.token(req.Context())
		if err != nil {
			return nil, err
		}
		resp, err := a.send(req, "Bearer "+token, &a.hold)
		if err == nil {
			a.quota.observe(resp.Header)
			return resp, nil
		}
		r, refused := errors.AsType[*refusal](err)
		if !refused {
			return nil, err
		}
		a.quota.observe(r.header)
		if r.status != http.StatusUnauthorized || !a.credential.isApp() || try == 2 {
			return nil, err
		}
		a.installationToken.drop(token)
	}
}

// pagedList is a REST list of items T in bodies B. It remembers each page's ETag, which makes reading an unchanged
// page free.
type pagedList[B, T any] struct {
	call call
	path string
	// items returns nil if the body lacks the list.
	items func(*B) []T
	pages []listPage[T]
}

type listPage[T any] struct {
	etag    string
	items   []T
	hasNext bool
}

// read returns the whole list or an error, never a part. It calls onPage after each request that GitHub answered.
func (p *pagedList[B, T]) read(ctx context.Context, l *line, onPage func(free bool)) ([]T, error) {
	const maxPages = 500
	var all []T
	for i := range maxPages {
		if i == len(p.pages) {
			p.pages = append(p.pages, listPage[T]{})
		}
		if err := p.readPage(ctx, l, i, onPage); err != nil {
			return nil, err
		}
		all = append(all, p.pages[i].items...)
		if !p.pages[i].hasNext {
			p.pages = p.pages[:i+1]
			return all, nil
		}
	}
	return nil, p.call.garbled()
}

func (p *pagedList[B, T]) readPage(ctx context.Context, l *line, i int, onPage func(free bool)) error {
	separator := "?"
	if strings.Contains(p.path, "?") {
		separator = "&"
	}
	var body B
	path := fmt.Sprintf("%s%sper_page=100&page=%d", p.path, separator, i+1)
	resp, err := l.rest(ctx, request{call: p.call, method: http.MethodGet, path: path, etag: p.pages[i].etag}, &body)
	if err == nil || asError(err).status != 0 {
		onPage(resp.notModified)
	}
	if err != nil || resp.notModified {
		return err
	}
	items := p.items(&body)
	if items == nil {
		return p.call.garbled()
	}
	p.pages[i] = listPage[T]{etag: resp.etag, items: items, hasNext: resp.hasNextPage}
	return nil
}

func unpaced(bool) {}

// convert maps a list, and keeps nil apart from empty.
func convert[From, To any](list []From, f func(From) To) []To {
	if list == nil {
		return nil
	}
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = f(item)
	}
	return converted
}

// runnerList is the list of a scope's runners, or with a name, of that one.
func runnerList(scope Scope, name string) *pagedList[github.Runners, Runner] {
	list := &pagedList[github.Runners, Runner]{call: callListRunners, path: scope.path("actions/runners")}
	if name != "" {
		list.call, list.path = callFindRunner, list.path+"?name="+url.QueryEscape(name)
	}
	list.items = func(body *github.Runners) []Runner {
		return convert(body.Runners, func(r *github.Runner) Runner {
			return Runner{ID: r.GetID(), Name: r.GetName(), Online: r.GetStatus() == "online", Busy: r.GetBusy()}
		})
	}
	return list
}

// firstPage reads one item of a list, to learn whether the credential may. With the ETag of an earlier answer, that is
// free as long as nothing changed.
func (l *line) firstPage(ctx context.Context, c call, path, query, etag string) (response, error) {
	return l.rest(ctx, request{call: c, method: http.MethodGet, path: path + "?per_page=1" + query, etag: etag}, nil)
}
