// Package textfile reads a command's input files as editors and shells save them.
package textfile

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Name returns what to call path in a message.
func Name(path string) string {
	if path == Stdin {
		return "standard input"
	}
	return path
}

// Read returns a file of at most limitMiB as UTF-8, with \n line ends and no
// byte-order mark. The file may be UTF-16, which is what PowerShell writes.
func Read(path string, stdin io.Reader, limitMiB int) (string, error) {
	source := stdin
	if path != Stdin {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer file.Close()
		source = file
	}
	data, err := io.ReadAll(io.LimitReader(source, int64(limitMiB)<<20+1))
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", Name(path), err)
	}
	if len(data) > limitMiB<<20 {
		return "", fmt.Errorf("%s is larger than %d MiB; split it, or leave out what is not needed", Name(path), limitMiB)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return "", fmt.Errorf("%s is not text; save it as UTF-8: %w", Name(path), err)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), nil
}
