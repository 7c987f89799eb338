package planner

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/warmpool/warmpool/internal/runnerpod"
)

// AnnotationFence holds a StatefulSet's Fence. It is written together with replicas, and so survives a restart.
const AnnotationFence = "warmpool.dev/given-up-ordinals"

// Fence is the range of ordinals, From up to but not including To, that a scale-in gave up.
//
// The StatefulSet controller deletes by name. After 24, 2, 24 it may still be working on the 2, and would
// delete a pod that has been admitted in the meantime. So these ordinals wait until it has observed the
// latest generation. The others need not, which lets a first burst start while its pods are still being made.
type Fence struct{ From, To int }

// String returns the value of AnnotationFence.
func (f Fence) String() string { return fmt.Sprintf("%d-%d", f.From, f.To) }

// Set is a StatefulSet of the pool.
type Set struct {
	ID           string
	UID          types.UID
	Generation   int64
	Replicas     int
	TemplateHash string
	HasClaims    bool

	observed bool // its controller has finished a pass over this generation
	deleted  bool
	fence    Fence
	doubt    *scaleIn
}

// SetOf reads a StatefulSet.
func SetOf(sts *appsv1.StatefulSet) Set {
	set := Set{
		ID:           sts.Labels[runnerpod.LabelSet],
		UID:          sts.UID,
		Generation:   sts.Generation,
		Replicas:     int(ptr.Deref(sts.Spec.Replicas, 1)),
		TemplateHash: sts.Spec.Template.Annotations[runnerpod.AnnotationTemplateHash],
		HasClaims:    len(sts.Spec.VolumeClaimTemplates) > 0,
		observed:     sts.Status.ObservedGeneration >= sts.Generation,
		deleted:      sts.DeletionTimestamp != nil,
	}
	if _, err := fmt.Sscanf(sts.Annotations[AnnotationFence], "%d-%d", &set.fence.From, &set.fence.To); err != nil {
		set.fence = Fence{To: set.Replicas}
	}
	return set
}

// isSafe reports whether no scale-in, past or in doubt, can reach the ordinal.
func (s *Set) isSafe(ordinal int) bool {
	if s.deleted || ordinal >= s.Replicas || (s.doubt != nil && ordinal >= s.doubt.replicas) {
		return false
	}
	return s.observed || ordinal < s.fence.From || ordinal >= s.fence.To
}

// fenceFor is the fence to write with new replicas. top is one more than the highest ordinal that has a pod:
// pods above replicas are being given up too, whoever scaled the set.
func (s *Set) fenceFor(replicas, top int) Fence {
	fence := s.fence
	if s.observed {
		fence.From = max(fence.From, s.Replicas)
	}
	from, to := min(replicas, s.Replicas), max(top, s.Replicas)
	switch {
	case from >= to:
	case fence.From >= fence.To:
		fence = Fence{From: from, To: to}
	default:
		fence = Fence{From: min(fence.From, from), To: max(fence.To, to)}
	}
	if fence.From >= fence.To {
		return Fence{}
	}
	return fence
}

// scaleIn is a scale-in whose outcome is unknown. It was conditional on a generation, and can land for as
// long as the set has that generation.
type scaleIn struct {
	uid        types.UID
	generation int64
	replicas   int
}

// DoubtScale notes that a write may or may not have happened. A scale-in is then repeated until it has.
func (l *Ledger) DoubtScale(scale Scale) {
	if scale.From != nil && scale.Replicas < scale.From.Replicas {
		l.doubtful[scale.ID] = scaleIn{uid: scale.From.UID, generation: scale.From.Generation, replicas: scale.Replicas}
	}
}

func (l *Ledger) withDoubts(sets []Set) []Set {
	for i := range sets {
		set := &sets[i]
		if doubt, ok := l.doubtful[set.ID]; ok && doubt.uid == set.UID && doubt.generation == set.Generation {
			set.doubt = &doubt
		} else {
			delete(l.doubtful, set.ID)
		}
	}
	return sets
}
