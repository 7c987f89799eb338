package textfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEncodingsAndLineEndsGiveTheSameText(t *testing.T) {
	for name, saved := range map[string]string{
		"plain":     "é\nb\n",
		"BOM, CRLF": "\xef\xbb\xbfé\r\nb\r\n",
		"CR":        "é\rb\r",
		"UTF-16LE":  "\xff\xfe\xe9\x00\r\x00\n\x00b\x00\n\x00",
		"UTF-16BE":  "\xfe\xff\x00\xe9\x00\n\x00b\x00\n",
	} {
		path := filepath.Join(t.TempDir(), "input")
		require.NoError(t, os.WriteFile(path, []byte(saved), 0o600))
		text, err := Read(path, nil, 1)
		require.NoError(t, err, name)
		require.Equal(t, "é\nb\n", text, name)
	}
}

func TestInputOverTheLimitIsRefused(t *testing.T) {
	_, err := Read(Stdin, strings.NewReader(strings.Repeat("x", 1<<20)), 1)
	require.NoError(t, err)
	_, err = Read(Stdin, strings.NewReader(strings.Repeat("x", 1<<20+1)), 1)
	require.ErrorContains(t, err, "standard input is larger than 1 MiB")
}
