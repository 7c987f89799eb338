package version

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryVersionIsAValidImageTag(t *testing.T) {
	for stamped, want := range map[string]string{
		"":                                 "dev",
		"v1.2.3":                           "v1.2.3",
		"v0.0.0-20260101120000-abcd+dirty": "v0.0.0-20260101120000-abcd-dirty",
		".release/1 (final)":               "release-1-final-",
		strings.Repeat("1", 200):           strings.Repeat("1", 128),
	} {
		assert.Equal(t, want, Of(stamped))
	}
}
