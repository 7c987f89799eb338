package pool

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/warmpool/warmpool/api/v1alpha1"
	"github.com/warmpool/warmpool/githubapi"
	"github.com/warmpool/warmpool/internal/runnerpod"
	"github.com/warmpool/warmpool/pool/internal/planner"
)

var secondsBuckets = []float64{0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600}

// metrics has labels for the pool only: a label for each job or pod would swamp Prometheus.
type metrics struct {
	runners, warmTarget, maxRunners, waiting, conditions *prometheus.GaugeVec
	starts, idleSeconds, failedStarts, retirements       *prometheus.CounterVec
	wait, startTime                                      *prometheus.HistogramVec

	mu      sync.Mutex
	reasons map[types.NamespacedName]map[string]string // the reason that each condition's series has now
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	labels := func(more []string) []string { return append([]string{"namespace", "pool"}, more...) }
	gauge := func(name, help string, more ...string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels(more))
	}
	counter := func(name, help string, more ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels(more))
	}
	histogram := func(name, help string) *prometheus.HistogramVec {
		return factory.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: secondsBuckets}, labels(nil))
	}
	return &metrics{
		runners:      gauge("warmpool_runners", "Pods by state: parked, starting, idle or busy.", "state"),
		warmTarget:   gauge("warmpool_warm_target", "Free runners that the pool aims for."),
		maxRunners:   gauge("warmpool_max_runners", "The pool's maxRunners."),
		waiting:      gauge("warmpool_waiting_jobs", "Jobs that are assigned to the pool and not running yet."),
		conditions:   gauge("warmpool_condition", "1 while a condition of the pool is true, else 0, with its present reason.", "type", "reason"),
		starts:       counter("warmpool_job_starts_total", "Jobs started: warm if their runner was running before they were queued, else cold.", "start"),
		idleSeconds:  counter("warmpool_idle_runner_seconds_total", "Time that runners spent idle."),
		failedStarts: counter("warmpool_failed_starts_total", "Runners that never came to wait for a job."),
		retirements:  counter("warmpool_retirements_total", "Runners that the controller deregistered, by reason.", "reason"),
		wait:         histogram("warmpool_job_wait_seconds", "Time from a job's queueing to its start."),
		startTime:    histogram("warmpool_runner_start_seconds", "Time from a runner's admission to its container running."),
		reasons:      map[types.NamespacedName]map[string]string{},
	}
}

func (m *metrics) observe(pool types.NamespacedName, status v1alpha1.RunnerPoolStatus, seen observation, plan planner.Plan, idleSeconds float64) {
	namespace, name := pool.Namespace, pool.Name
	for state, count := range [...]int{runnerpod.Parked: plan.Parked, runnerpod.Starting: plan.Starting, runnerpod.Idle: plan.Idle, runnerpod.Busy: plan.Busy} {
		m.runners.WithLabelValues(namespace, name, runnerpod.State(state).String()).Set(float64(count))
	}
	m.warmTarget.WithLabelValues(namespace, name).Set(float64(status.WarmTarget))
	m.maxRunners.WithLabelValues(namespace, name).Set(float64(seen.Spec.MaxRunners))
	m.waiting.WithLabelValues(namespace, name).Set(float64(status.Waiting))
	m.idleSeconds.WithLabelValues(namespace, name).Add(idleSeconds)
	m.failedStarts.WithLabelValues(namespace, name).Add(float64(seen.news.FailedStarts))
	startTime := m.startTime.WithLabelValues(namespace, name)
	for _, took := range seen.news.StartTimes {
		startTime.Observe(took.Seconds())
	}
	// A series that is born at 1 shows no increase, so these exist before the first job.
	m.wait.WithLabelValues(namespace, name)
	m.starts.WithLabelValues(namespace, name, "warm")
	m.starts.WithLabelValues(namespace, name, "cold")
	m.setConditions(pool, status.Conditions)
}

func (m *metrics) setConditions(pool types.NamespacedName, conditions []metav1.Condition) {
	reasons := make(map[string]string, len(conditions))
	for _, condition := range conditions {
		value := 0.0
		if condition.Status == metav1.ConditionTrue {
			value = 1
		}
		m.conditions.WithLabelValues(pool.Namespace, pool.Name, condition.Type, condition.Reason).Set(value)
		reasons[condition.Type] = condition.Reason
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for kind, reason := range m.reasons[pool] {
		if reasons[kind] != reason {
			m.conditions.DeleteLabelValues(pool.Namespace, pool.Name, kind, reason)
		}
	}
	m.reasons[pool] = reasons
}

func (m *metrics) jobStarted(pool types.NamespacedName, job githubapi.Job, warm bool) {
	start := "cold"
	if warm {
		start = "warm"
	}
	m.starts.WithLabelValues(pool.Namespace, pool.Name, start).Inc()
	if !job.QueuedAt.IsZero() && !job.StartedAt.IsZero() {
		m.wait.WithLabelValues(pool.Namespace, pool.Name).Observe(max(job.StartedAt.Sub(job.QueuedAt), 0).Seconds())
	}
}

func (m *metrics) retired(pool types.NamespacedName, reason planner.Reason) {
	m.retirements.WithLabelValues(pool.Namespace, pool.Name, string(reason)).Inc()
}

func (m *metrics) forget(pool types.NamespacedName) {
	labels := prometheus.Labels{"namespace": pool.Namespace, "pool": pool.Name}
	for _, vec := range []interface{ DeletePartialMatch(prometheus.Labels) int }{
		m.runners, m.warmTarget, m.maxRunners, m.waiting, m.conditions,
		m.starts, m.idleSeconds, m.failedStarts, m.retirements, m.wait, m.startTime,
	} {
		vec.DeletePartialMatch(labels)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.reasons, pool)
}
