package yamldoc

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// MaxFaults is where reading stops, so that a large wrong file is refused quickly.
const MaxFaults = 50

const (
	maxQuoted  = 80
	maxMessage = 1000
)

// document is what the values of one file share.
type document struct {
	size int
	// budget is how many more bytes may be read, counting what aliases repeat.
	budget  int
	faults  []fault
	stopped bool
	// loud is the document that a quiet one stands in for.
	loud *document
}

type fault struct {
	line          int
	path, message string
}

func newDocument(size int) *document {
	return &document{size: size, budget: expansionFactor*size + expansionBytes}
}

// Errorf records a fault at v.
func (v *Value) Errorf(format string, args ...any) { v.record(v.line, fmt.Sprintf(format, args...)) }

func (v *Value) record(line int, message string) {
	if d := v.doc; !d.stopped {
		d.faults = append(d.faults, fault{line, v.Path(), clip(message, maxMessage)})
		d.stopped = len(d.faults) == MaxFaults
	}
}

// Faulty reports whether a fault has been recorded at or under v.
func (v *Value) Faulty() bool {
	if len(v.doc.faults) == 0 {
		return false
	}
	path := v.Path()
	return slices.ContainsFunc(v.doc.faults, func(f fault) bool { return within(f.path, path) })
}

// Err returns the faults of the whole document, one a line, in the order of the file.
func (v *Value) Err() error {
	var errs []error
	faults := slices.SortedStableFunc(slices.Values(v.doc.faults), func(a, b fault) int { return cmp.Compare(a.line, b.line) })
	for _, f := range slices.Compact(faults) {
		if f.path != "" {
			f.path += ": "
		}
		errs = append(errs, fmt.Errorf("line %d: %s%s", f.line, f.path, f.message))
	}
	if len(faults) == MaxFaults {
		errs = append(errs, fmt.Errorf("stopped after %d faults", MaxFaults))
	}
	return errors.Join(errs...)
}

// Quiet returns v for looking at: faults that are found through it are dropped.
func (v *Value) Quiet() *Value {
	quiet := *v
	quiet.doc = newDocument(v.doc.size)
	quiet.doc.loud = v.doc
	return &quiet
}

// Loud undoes [Value.Quiet], for a value that was found through it.
func (v *Value) Loud() *Value {
	loud := *v
	loud.doc = cmp.Or(v.doc.loud, v.doc)
	return &loud
}

// Path names v by the keys and indexes that lead to it, such as "running[2].count".
func (v *Value) Path() string {
	if v.parent == nil {
		return ""
	}
	path := v.parent.Path()
	if v.parent.IsList() {
		return fmt.Sprintf("%s[%d]", path, v.index)
	}
	key := v.key
	if quoted := Quote(key); quoted != `"`+key+`"` || key == "" {
		key = quoted
	}
	return strings.TrimPrefix(path+"."+key, ".")
}

// At returns the value at a path under v or, if the file lacks it, the nearest one above.
func (v *Value) At(path string) *Value {
	full := v.Path() + "." + path
	found := v.Quiet()
	for descend := true; descend; {
		descend = false
		for child := range found.children() {
			if descend = within(strings.ToLower(full), strings.ToLower(child.Path())); descend {
				found = child
				break
			}
		}
	}
	return found.Loud()
}

func within(path, ancestor string) bool {
	rest, found := strings.CutPrefix(path, ancestor)
	return found && (ancestor == "" || rest == "" || rest[0] == '.' || rest[0] == '[')
}

// Quote quotes the start of a user's text for a message.
func Quote(text string) string { return strconv.Quote(clip(text, maxQuoted)) }

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}
