// Package when compares times of which the zero value stands for never.
package when

import "time"

// Earliest returns the earlier time, or zero if both are.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

// Latest returns the later time, or zero if both are.
func Latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
