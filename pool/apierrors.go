package pool

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// isRefusal reports whether the API server said no. After any other error the write may have happened.
func isRefusal(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return false
	}
	code := status.Status().Code
	return code >= http.StatusBadRequest && code < http.StatusInternalServerError && code != http.StatusTooManyRequests
}

// causesOf lists the fields that the API server refused, without its words about our object's name.
func causesOf(err error) string {
	var causes []string
	for _, cause := range statusCauses(err) {
		causes = append(causes, fmt.Sprintf("%s: %s", cause.Field, cause.Message))
	}
	if len(causes) == 0 {
		return err.Error()
	}
	return strings.Join(causes, "; ")
}

// isFailedTest tells a JSON patch whose test failed from an invalid object, which comes with causes.
func isFailedTest(err error) bool { return apierrors.IsInvalid(err) && len(statusCauses(err)) == 0 }

func statusCauses(err error) []metav1.StatusCause {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil {
		return status.ErrStatus.Details.Causes
	}
	return nil
}
