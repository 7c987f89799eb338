package output

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// colors is dropped whole, so that a colored log leaves no "[31m" behind. Other sequences only lose their escape.
var colors = regexp.MustCompile(`\x1b\[[0-9;]*[mK]`)

// Line makes text one line of printable characters.
func Line(text string) string {
	text = strings.ToValidUTF8(colors.ReplaceAllString(text, ""), "?")
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

// Harmless drops the control characters of text that is already laid out.
func Harmless(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' || unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}

// Lines makes each line of text a Line, and drops the empty ones.
func Lines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if line = Line(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// Clip shortens text to at most limit characters.
func Clip(text string, limit int) string {
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	return string([]rune(text)[:limit-3]) + "..."
}

// Paragraph puts text, as a Line, after a label and wraps it to a width, under itself. Width 0 never wraps,
// and nor does a `command`, which is there to be copied.
func Paragraph(label, text string, width int) string {
	indent := utf8.RuneCountInString(label)
	paragraph, column, inCommand := []byte(label), indent, false
	for word := range strings.FieldsSeq(Line(text)) {
		length := utf8.RuneCountInString(word)
		switch {
		case column == indent:
		case width > 0 && !inCommand && column+1+length > width:
			paragraph, column = fmt.Appendf(paragraph, "\n%*s", indent, ""), indent
		default:
			paragraph, column = append(paragraph, ' '), column+1
		}
		paragraph, column = append(paragraph, word...), column+length
		inCommand = inCommand != (strings.Count(word, "`")%2 == 1)
	}
	return string(paragraph) + "\n"
}

// Size returns the size of the terminal that out is, and zeros if it is none.
func Size(out io.Writer) (width, height int) {
	if file, ok := out.(*os.File); ok {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil {
			return width, height
		}
	}
	return 0, 0
}

// Count is "1 job" or "2 jobs".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
