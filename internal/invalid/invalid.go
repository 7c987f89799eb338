// Package invalid reads why the API server found an object invalid.
package invalid

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Fields lists the refused fields, each with its fault, and leaves out the words about the object's name.
// An error that names no field is returned whole.
func Fields(err error) (faults []string) {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil {
		for _, cause := range status.ErrStatus.Details.Causes {
			// A cause with no field only says that further rules wait for these faults to be mended.
			if cause.Field != "" && cause.Field != "<nil>" {
				faults = append(faults, fmt.Sprintf("%s: %s", cause.Field, cause.Message))
			}
		}
	}
	if len(faults) == 0 {
		return []string{err.Error()}
	}
	return faults
}
