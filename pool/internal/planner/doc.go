// Package planner makes every decision about a pool, and does no I/O.
//
// A [Ledger] remembers what the cache cannot show: calls under way, own writes, and what GitHub said. It
// joins that with the pods into a [Snapshot], and [Decide] turns the snapshot into a [Plan].
//
// Three rules keep a running job safe:
//   - An admitted pod is deleted only once it is known to hold no job. To learn that of a live runner, the
//     plan asks GitHub to remove its registration, and a refusal marks it busy.
//   - A StatefulSet's replicas cover every admitted pod, including one that is being minted for.
//   - An ordinal that a scale-in gave up stays fenced off until the StatefulSet controller has caught up.
package planner

import "time"

const (
	// DeleteGrace is the grace period of the controller's own deletes: time for sidecars, as no job is left.
	DeleteGrace = 10 * time.Second
	// lingerLimit is how long a deleted pod that holds no job may keep its ordinal.
	lingerLimit = DeleteGrace + 5*time.Second
	// exitGrace is how long a runner may take to exit once GitHub has ended its job.
	exitGrace = 20 * time.Second
	// askAgainAfter is how often GitHub is asked about a busy pod whose status has stopped moving.
	askAgainAfter = time.Minute

	// provenAfter is how long a runner must last without a job for its start to count as a success.
	provenAfter = time.Minute
	// connectTime is allowed for a runner to connect before an old one is retired in its favour.
	connectTime = 5 * time.Second
	// credentialLife is the shortest life that has been reported for an unused JIT config.
	credentialLife = 5 * time.Minute
	// deafAfter is how long a runner may sit idle while jobs wait. GitHub requeues a job after one minute.
	deafAfter = 90 * time.Second
	// claimPatience is how long a job waits for the node that its runner's cache is on.
	claimPatience = 5 * time.Second
	// exclusionPatience and movePatience keep a wrong count of the room from turning into a loop of mints. They are the
	// least life of a runner that our own terms keep off the nodes, and of one that the scheduler put on a shunned node.
	exclusionPatience = 5 * time.Second
	movePatience      = 2 * time.Minute

	// trimAfter keeps a parked pod at the top for a moment, since a steady load is about to use it.
	trimAfter = 3 * time.Second
	// maxMinting bounds the admissions under way. It is above the number of mints that run at once, so that
	// patches overlap with them.
	maxMinting = 64
)
