package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/warmpool/warmpool/api/v1alpha1"
	"github.com/warmpool/warmpool/internal/runnerpod"
	"github.com/warmpool/warmpool/test/testbed"
)

// TestTheCRDsLife has a cluster of its own, since every other test needs the CRD as it is.
func TestTheCRDsLife(t *testing.T) {
	t.Parallel()
	own, err := testbed.Start(t.Context(), testbed.Options{Binary: bed.Binary})
	require.NoError(t, err)
	t.Cleanup(own.Stop)
	s := openSite(t, own, testbed.SiteOptions{})
	kubectl := func(args ...string) string {
		out, err := own.Cluster.Kubectl(t.Context(), args...)
		require.NoError(t, err)
		return out
	}
	dropField := func(name string) {
		const spec = "/spec/versions/0/schema/openAPIV3Schema/properties/spec"
		kubectl("patch", "crd", "runnerpools.warmpool.dev", "--type=json", "-p",
			`[{"op":"add","path":"`+spec+`/x-kubernetes-validations","value":[]},{"op":"remove","path":"`+spec+`/properties/`+name+`"}]`)
	}
	mend := func() { kubectl("apply", "-k", testbed.Root("deploy", "crd")) }
	awaitComplaint := func(field string) {
		s.eventually(func(c *assert.CollectT) {
			for _, text := range []string{s.controller.Log(), kubectl("get", "events", "-n", s.Namespace)} {
				assert.True(c, strings.Contains(text, "lacks "+field+": run `kubectl apply -k deploy/crd`"), "the mend is printed")
			}
		})
	}

	s.startController()
	pool := s.NewPool("linux", 1, 4)
	s.create(pool)
	jobs := s.queue(pool, 2, 0)
	s.awaitPods(pool, runnerpod.Busy, 2)
	s.awaitPods(pool, runnerpod.Idle, 1)
	assert.Regexp(t, `NAME +IDLE +BUSY +STARTING +WAITING +WARM +MAX +READY +AGE`, kubectl("get", "runnerpools", "-n", s.Namespace))
	assert.Contains(t, kubectl("explain", "runnerpool.spec.maxRunners"), "0 drains the pool")

	t.Log("an outdated CRD, found while running, admits nothing")
	dropField("maxRunners")
	awaitComplaint("spec.maxRunners")
	jobs = append(jobs, s.queue(pool, 20, 0)...)
	s.awaitPods(pool, runnerpod.Busy, 3)

	t.Log("nor does one found at start")
	s.controller.Kill()
	s.startController()
	awaitComplaint("spec.maxRunners")
	assert.Equal(t, 3, s.Org.Registrations())

	t.Log("the stored value comes back with the right CRD")
	mend()
	s.awaitPods(pool, runnerpod.Busy, 4)
	assert.Equal(t, new(int32(4)), s.current(t, pool).Spec.MaxRunners)
	s.finish(jobs...)

	t.Log("the status tells of it where writing the pool loses nothing")
	dropField("docker")
	s.awaitCondition(pool, v1alpha1.ConditionReady, metav1.ConditionFalse, "OutdatedCRD")
	mend()
	s.awaitReady(pool)

	t.Log("the CRD deletes with the controller gone, and a running job still finishes")
	jobs = s.queue(pool, 1, 0)
	s.awaitStarted(jobs...)
	s.controller.Kill()
	kubectl("delete", "crd", "runnerpools.warmpool.dev", "--timeout", patience.String())
	s.finish(jobs...)
	s.awaitNoPods(pool)
	mend()
	kubectl("wait", "--for=condition=Established", "crd/runnerpools.warmpool.dev", "--timeout", time.Minute.String())
}
