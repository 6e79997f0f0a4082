package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileBytes is far more than the pods of a large cluster come to.
const maxFileBytes = 1 << 30

// document is one YAML document or JSON value that is not blank.
type document struct {
	// line is where it starts in its file.
	line  int
	value any
	err   error
}

var (
	separator    = regexp.MustCompile(`^(---|\.\.\.)(\s|$)`)
	startsAsJSON = regexp.MustCompile(`^[\s\[]*\{\s*"`)
	unseen       = regexp.MustCompile(`(?m)^ *[\t\x{A0}]|:\x{A0}`)
	lineNumber   = regexp.MustCompile(`\bline \d+`)

	// What helm prints around a chart's manifests.
	helmHeading = regexp.MustCompile(`^(HOOKS|MANIFEST):\s*$|^(Pulled|Digest): |^Release ".*" (does not exist|has been upgraded)`)
	helmProse   = regexp.MustCompile(`^NOTES:\s*$|^NAME: |^# Source: .*/NOTES\.txt\s*$`)
	endOfProse  = regexp.MustCompile(`^---\s*(# Source: |(#.*\s*)*(\{|(apiVersion|kind|metadata|spec|items):))|^apiVersion:`)
)

func readText(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if len(data) > maxFileBytes {
		return "", errors.New("the file is larger than 1 GiB")
	}
	// A comment in a legacy code page does no harm.
	text := strings.ToValidUTF8(string(data), "\uFFFD")
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), err
}

// splitDocuments cuts the text up before parsing it, because helm's notes are not YAML.
func splitDocuments(text string) []document {
	var documents []document
	var body strings.Builder
	number, start, prose := 0, 1, false
	flush := func() {
		documents = append(documents, parseDocument(body.String(), start)...)
		body.Reset()
		start = number
	}
	for line := range strings.Lines(text) {
		number++
		prose = (prose && !endOfProse.MatchString(text[:min(len(text), 4096)])) || helmProse.MatchString(line)
		text = text[len(line):]
		// Files that are joined keep their byte-order marks.
		line = strings.TrimPrefix(line, "\uFEFF")
		switch {
		case prose, helmHeading.MatchString(line), strings.HasPrefix(line, "%YAML"), strings.HasPrefix(line, "```"):
			line = "\n"
		case separator.MatchString(line):
			flush()
			line = strings.TrimLeft(line[3:], " \t")
		}
		body.WriteString(line)
	}
	flush()
	return documents
}

func parseDocument(text string, line int) []document {
	if startsAsJSON.MatchString(text) {
		documents := parseJSON(text, line)
		if documents[0].err == nil || yaml.Unmarshal([]byte(text), new(any)) != nil {
			return documents
		}
	}
	d := document{line: line}
	var root yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	if d.err = decoder.Decode(&root); errors.Is(d.err, io.EOF) {
		return nil
	}
	if d.err == nil {
		d.line += root.Content[0].Line - 1
		readBooleans(&root)
		if d.err = root.Decode(&d.value); d.err != nil {
			d.value = typeOf(root.Content[0])
		} else if err := decoder.Decode(new(any)); !errors.Is(err, io.EOF) {
			d.value, d.err = nil, errors.Join(errors.New("text follows that is not part of the document; check its indentation"), err)
		}
	}
	if d.err != nil {
		d.err = errors.New(lineNumber.ReplaceAllStringFunc(d.err.Error(), func(match string) string {
			n, _ := strconv.Atoi(strings.TrimPrefix(match, "line "))
			return fmt.Sprintf("line %d", n+line-1)
		}))
		if at := unseen.FindStringIndex(text); at != nil {
			d.err = fmt.Errorf("%w; line %d has a tab or a no-break space where YAML wants spaces", d.err, line+strings.Count(text[:at[0]], "\n"))
		}
	} else if d.value == nil {
		return nil
	}
	return []document{d}
}

var oldBooleans = map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}

// readBooleans takes an unquoted value such as yes for a boolean, as kubectl does.
func readBooleans(node *yaml.Node) {
	for i, child := range node.Content {
		value, known := oldBooleans[strings.ToLower(child.Value)]
		if known && node.Kind == yaml.MappingNode && i%2 == 1 && child.Kind == yaml.ScalarNode && child.Style == 0 {
			child.Tag, child.Value = "!!bool", value
		}
		readBooleans(child)
	}
}

// typeOf returns the apiVersion and kind of a mapping that failed to decode, so
// that a repeated key in a kind that is skipped need not be an error.
func typeOf(mapping *yaml.Node) any {
	fields := map[string]any{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if key := pair[0].Value; len(pair) == 2 && (key == "apiVersion" || key == "kind") {
			if fields[key] != nil {
				return nil // Two objects with no --- between them.
			}
			fields[key] = pair[1].Value
		}
	}
	return fields
}

// parseJSON reads values that follow one another, as jq prints them. It returns at least one.
func parseJSON(text string, line int) []document {
	var documents []document
	for rest := text; strings.TrimSpace(rest) != ""; {
		blank := len(rest) - len(strings.TrimLeft(rest, " \t\n"))
		d := document{line: line + strings.Count(rest[:blank], "\n")}
		decoder := json.NewDecoder(strings.NewReader(rest))
		decoder.UseNumber()
		if err := decoder.Decode(&d.value); err != nil {
			at := len(strings.TrimRight(rest, " \t\n"))
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				at = min(at, int(syntax.Offset))
			}
			d.value, d.err = nil, fmt.Errorf("line %d: not valid JSON: %w", line+strings.Count(rest[:at], "\n"), err)
			return append(documents, d)
		}
		end := decoder.InputOffset()
		documents, line, rest = append(documents, d), line+strings.Count(rest[:end], "\n"), rest[end:]
	}
	return documents
}
