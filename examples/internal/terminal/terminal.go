// Package terminal keeps text from a user's files and servers from steering a terminal.
package terminal

import (
	"strconv"
	"strings"
	"unicode"
)

// Cell escapes every character that does not print, so that text stays on one line.
func Cell(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// Lines is [Cell] for text of several lines. It indents all but the first.
func Lines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Cell(line)
	}
	return strings.Join(lines, "\n  ")
}
