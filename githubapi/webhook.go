package githubapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/go-github/v50/github"
)

// maxDeliveryBytes is far more than a workflow_job event takes, though less than GitHub allows other events.
const maxDeliveryBytes = 1 << 20

// WebhookHandler returns a receiver for workflow_job deliveries that are signed with secret. It makes Classic pools
// prompt, and they stay correct without it. A delivery that concerns no listening pool is accepted and dropped.
func (h *Hub) WebhookHandler(secret []byte) (http.Handler, error) {
	secret = bytes.Clone(bytes.TrimSpace(secret))
	if len(secret) == 0 {
		return nil, needsPerson(ReasonInvalidConfig, "the webhook secret is empty, which would let anyone start runners: set one here and on GitHub")
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, message := h.receive(w, r, secret)
		http.Error(w, message, status)
	}), nil
}

// receive returns the answer, which GitHub shows under the webhook's recent deliveries.
func (h *Hub) receive(w http.ResponseWriter, r *http.Request, secret []byte) (status int, message string) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return http.StatusMethodNotAllowed, "deliveries are sent with POST"
	}
	// GitHub itself gives up after this long. A writer that has no deadlines is no reason to refuse.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(30 * time.Second))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxDeliveryBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return http.StatusRequestEntityTooLarge, "the delivery is over 1 MiB: subscribe to workflow jobs only"
	}
	signature := r.Header.Get(github.SHA256SignatureHeader)
	if err != nil || !strings.HasPrefix(signature, "sha256=") || github.ValidateSignature(signature, body, secret) != nil {
		return http.StatusUnauthorized, "the SHA-256 signature is missing or wrong: set the same secret on the webhook and the controller"
	}
	if github.WebHookType(r) != "workflow_job" {
		return http.StatusOK, "ignored: not a workflow_job event"
	}
	d, ok := parseDelivery(r.Header.Get("Content-Type"), body)
	if !ok {
		return http.StatusBadRequest, "the delivery does not describe a workflow job"
	}
	if d.job.phase == held || !h.route(d) {
		return http.StatusOK, "ignored: no Classic pool on this replica has a use for it"
	}
	return http.StatusAccepted, "accepted"
}

// delivery is a workflow_job event.
type delivery struct {
	host, enterprise string
	job              workflowJob
}

func parseDelivery(contentType string, body []byte) (delivery, bool) {
	// A form is what GitHub sends unless told otherwise.
	if strings.HasPrefix(contentType, "application/x-www-form-urlencoded") {
		form, _ := url.ParseQuery(string(body))
		body = []byte(form.Get("payload"))
	}
	var event struct {
		github.WorkflowJobEvent
		Enterprise *github.Enterprise `json:"enterprise"`
	}
	if json.Unmarshal(body, &event) != nil {
		return delivery{}, false
	}
	repository := strings.ToLower(event.GetRepo().GetFullName())
	page, err := ParseURL(event.GetRepo().GetHTMLURL())
	d := delivery{host: page.host, enterprise: strings.ToLower(event.Enterprise.GetSlug()), job: newWorkflowJob(repository, event.WorkflowJob)}
	d.job.phase = phaseOf(event.GetAction())
	return d, err == nil && isRepositoryName(repository) && d.job.id > 0 && d.job.RunID > 0
}

func (d delivery) concerns(scope Scope) bool {
	return d.host == scope.host && (scope.holds(d.job.Repository) || scope.kind == enterprise && d.enterprise == scope.owner)
}

// route reports whether any pool had a use for the delivery.
func (h *Hub) route(d delivery) (used bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, w := range h.watchers {
		if d.concerns(w.scope) && w.hint(d.job) {
			used = true
		}
	}
	return used
}

func (w *watcher) hint(job workflowJob) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	wanted := slices.ContainsFunc(w.subscribers, func(sub *subscriber) bool {
		return sub.config.Mode == Classic && job.runsOn(sub.config.labels())
	})
	if wanted {
		w.queue.hint(job, time.Now())
		w.notify()
	}
	return wanted
}
