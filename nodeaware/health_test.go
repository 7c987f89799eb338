package nodeaware

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// reason is why node "a" is avoided.
func (l *ledger) reason() string {
	reason, _ := l.Avoided("a")
	return reason
}

func TestATroubledNodeIsAvoidedEvenByAPoolThatToleratesIt(t *testing.T) {
	const hard, soft = corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule
	for name, test := range map[string]struct {
		change func(*corev1.Node)
		reason string
	}{
		"memory pressure":      {reporting(corev1.NodeMemoryPressure, corev1.ConditionTrue), "MemoryPressure"},
		"disk pressure":        {underDiskPressure, "DiskPressure"},
		"PID pressure":         {reporting(corev1.NodePIDPressure, corev1.ConditionTrue), "PIDPressure"},
		"no network":           {reporting(corev1.NodeNetworkUnavailable, corev1.ConditionTrue), "NetworkUnavailable"},
		"not ready":            {reporting(corev1.NodeReady, corev1.ConditionFalse), "NotReady"},
		"silent":               {reporting(corev1.NodeReady, corev1.ConditionUnknown), "NotReady"},
		"out of service":       {taintedBy(corev1.TaintNodeOutOfService, corev1.TaintEffectNoExecute), "NotReady"},
		"cordoned":             {func(n *corev1.Node) { n.Spec.Unschedulable = true }, "Cordoned"},
		"being deleted":        {func(n *corev1.Node) { n.DeletionTimestamp = &metav1.Time{} }, "GoingAway"},
		"Karpenter":            {taintedBy("karpenter.sh/disrupted", hard), "GoingAway"},
		"cluster autoscaler":   {taintedBy("ToBeDeletedByClusterAutoscaler", hard), "GoingAway"},
		"an AWS spot notice":   {taintedBy("aws-node-termination-handler/spot-itn", soft), "GoingAway"},
		"GKE":                  {taintedBy("cloud.google.com/impending-node-termination", hard), "GoingAway"},
		"AKS":                  {taintedBy("remediator.kubernetes.azure.com/unschedulable", hard), "GoingAway"},
		"ready":                {reporting(corev1.NodeReady, corev1.ConditionTrue), ""},
		"no pressure":          {reporting(corev1.NodeDiskPressure, corev1.ConditionFalse), ""},
		"an AKS spot node":     {taintedBy("kubernetes.azure.com/scalesetpriority", hard), ""},
		"an autoscaler's hint": {taintedBy("DeletionCandidateOfClusterAutoscaler", soft), ""},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLedger(t)
			pool := l.pool("p", shapeOf("cpu=1", toleratingAll))
			l.node("a", "cpu=1", test.change)
			assert.Equal(t, test.reason, l.reason())
			assert.Equal(t, test.reason == "", l.Room(pool).Fits == 1)

			l.node("a", "cpu=1")
			assert.Equal(t, 1, l.Room(pool).Fits)
		})
	}
}

func TestMemoryNearTheThresholdDoesNotFlap(t *testing.T) {
	l := newLedger(t)
	l.node("a", "memory=100Gi")
	var avoided []bool
	for _, used := range []string{"89Gi", "91Gi", "89Gi", "90Gi", "81Gi", "79Gi", "81Gi", "89Gi"} {
		l.use("a", "memory="+used)
		avoided = append(avoided, l.reason() == "LowMemory")
	}
	assert.Equal(t, []bool{false, true, true, true, true, false, false, false}, avoided)
}

func TestAnOldReadingIsNotHeldAgainstANode(t *testing.T) {
	l := newLedger(t)
	l.node("a", "memory=100Gi")
	l.use("a", "memory=99Gi")
	l.pass(59 * time.Second)
	assert.Equal(t, "LowMemory", l.reason())
	l.pass(2 * time.Second)
	assert.Empty(t, l.reason())
}

func TestStrikesExpireAndLengthenOnRepeats(t *testing.T) {
	l := newLedger(t)
	l.node("a", "cpu=1")
	minutesAvoidedAfter := func(strikes int) (minutes int) {
		for range strikes {
			l.Strike("a", "NodePressure")
		}
		for ; l.reason() == "RecentEvictions"; minutes++ {
			l.pass(time.Minute)
		}
		return minutes
	}
	assert.Equal(t, 5, minutesAvoidedAfter(30), "one burst is one fault")
	for _, minutes := range []int{10, 20, 40, 60, 60} {
		assert.Equal(t, minutes, minutesAvoidedAfter(1))
	}
	l.pass(probation + time.Minute)
	assert.Equal(t, 5, minutesAvoidedAfter(1))
}

func TestANewNodeDoesNotInheritStrikesWithItsName(t *testing.T) {
	l := newLedger(t)
	l.node("a", "cpu=1")
	l.Strike("a", "NodeShutdown")
	l.cluster.replaceNodes(nil)
	l.node("a", "cpu=1")
	assert.Empty(t, l.reason())
}
