package nodeaware

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// node is what is known of one node name. Pods and strikes may name a node whose object is not at hand.
type node struct {
	name  string
	slot  int        // its index in cluster.nodes and in each pool's access
	facts *nodeFacts // nil while the Node object is not seen
	// free is allocatable, less bound pods, companions that are still to come, and booked claims.
	free     amounts
	pods     int
	reopened bool // it is in cluster.reopened

	uid     types.UID // of the Node last seen, which strikes and load are about
	strikes strikes
	load    load
	avoided avoidance // follows from facts, strikes and load
}

// nodeFacts is the part of a Node object that matters here.
type nodeFacts struct {
	name        string
	uid         types.UID
	labels      map[string]string
	taints      []corev1.Taint // only those that bar a pod
	allocatable amounts
	trouble     avoidance
}

func factsOf(object *corev1.Node) *nodeFacts {
	facts := &nodeFacts{
		name:        object.Name,
		uid:         object.UID,
		labels:      object.Labels,
		allocatable: amountsOf(object.Status.Allocatable),
		trouble:     troubleOf(object),
	}
	for _, taint := range object.Spec.Taints {
		if taint.Effect != corev1.TaintEffectPreferNoSchedule {
			taint.TimeAdded = nil
			facts.taints = append(facts.taints, taint)
		}
	}
	if object.Spec.Unschedulable {
		// The scheduler acts on the field before the taint is there.
		facts.taints = append(facts.taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	return facts
}

func (f *nodeFacts) equal(other *nodeFacts) bool {
	return other != nil && f.uid == other.uid && f.trouble == other.trouble && slices.Equal(f.allocatable, other.allocatable) &&
		slices.Equal(f.taints, other.taints) && maps.Equal(f.labels, other.labels)
}

// object rebuilds as much of the Node as the scheduler's selector helpers read.
func (f *nodeFacts) object() *corev1.Node {
	object := &corev1.Node{}
	object.Name, object.Labels = f.name, f.labels
	return object
}
