package yamldoc

import (
	"encoding/json"
	"strings"
)

const jsonSpace = " \t\n"

// jsonChildren splits an object or array that encoding/json has found valid.
// That package's own tokenizer is several times slower, and knows no lines.
func (v *Value) jsonChildren(yield func(*Value) bool) {
	if !v.IsMapping() && !v.IsList() {
		return
	}
	rest, line := v.json[1:len(v.json)-1], v.line+v.jsonOffset
	// next returns the next key or value, or "", and the line on which it starts.
	next := func() (string, int) {
		start := len(rest) - len(strings.TrimLeft(rest, jsonSpace+",:"))
		end := start + jsonLength(rest[start:])
		token, at := rest[start:end], line+strings.Count(rest[:start], "\n")
		rest, line = rest[end:], at+strings.Count(token, "\n")
		return token, at
	}
	for index := 0; ; index++ {
		child := &Value{doc: v.doc, parent: v, index: index}
		if child.json, child.line = next(); child.json == "" {
			return
		}
		if v.IsMapping() {
			value, at := next()
			child.key, child.json, child.jsonOffset = unquoteJSON(child.json), value, at-child.line
		}
		if !yield(child) {
			return
		}
	}
}

// jsonLength returns the length of the value that text starts with.
func jsonLength(text string) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case ',', ':', ' ', '\t', '\n':
			if depth == 0 {
				return i
			}
		}
	}
	return len(text)
}

func unquoteJSON(token string) string {
	if !strings.HasPrefix(token, `"`) {
		return token
	}
	if !strings.Contains(token, `\`) {
		return token[1 : len(token)-1]
	}
	var text string
	_ = json.Unmarshal([]byte(token), &text) // The whole document is valid.
	return text
}
