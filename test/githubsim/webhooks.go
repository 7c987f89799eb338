package githubsim

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Webhook says where a scope's workflow_job events go, and what happens to them on the way. None is ever retried.
type Webhook struct {
	URL, Secret string
	// Drop and Duplicate are the shares of deliveries that are lost and that come twice.
	Drop, Duplicate float64
	// MaxDelay holds each delivery back for a random time, which reorders them.
	MaxDelay time.Duration
	Seed     uint64
	// Client replaces the one that sends the deliveries.
	Client *http.Client
}

type webhook struct {
	Webhook
	random *rand.Rand
}

// SetWebhook has the scope's events delivered from now on.
func (sc *Scope) SetWebhook(hook Webhook) {
	defer sc.lock()()
	hook.Client = cmp.Or(hook.Client, &http.Client{Transport: &http.Transport{DisableKeepAlives: true}})
	sc.webhook = &webhook{Webhook: hook, random: rand.New(rand.NewPCG(hook.Seed, 0))}
}

// deliver announces the job's present status.
func (sc *Scope) deliver(j *job) {
	s, hook := sc.server, sc.webhook
	if hook == nil || s.ctx.Err() != nil || hook.random.Float64() < hook.Drop {
		return
	}
	event := object{
		"action": j.status(), "workflow_job": j.restObject(),
		"repository": object{"full_name": j.Repository, "html_url": s.URL() + "/" + j.Repository},
	}
	if slug, ok := strings.CutPrefix(sc.path, "enterprises/"); ok {
		event["enterprise"] = object{"slug": slug}
	}
	id, body, copies := s.nextID(), marshal(event), 1
	if hook.random.Float64() < hook.Duplicate {
		copies++
	}
	for range copies {
		delay := time.Duration(hook.random.Float64() * float64(hook.MaxDelay))
		s.workers.Go(func() {
			sleep(s.ctx, delay)
			hook.send(s.ctx, id, body)
		})
	}
}

func (hook *webhook) send(ctx context.Context, id int64, body []byte) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.URL, bytes.NewReader(body))
	if err != nil {
		return
	}
	mac := hmac.New(sha256.New, []byte(hook.Secret))
	mac.Write(body)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("X-GitHub-Event", "workflow_job")
	req.Header.Set("X-GitHub-Delivery", strconv.FormatInt(id, 10))
	req.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	if resp, err := hook.Client.Do(req); err == nil {
		_ = resp.Body.Close()
	}
}
