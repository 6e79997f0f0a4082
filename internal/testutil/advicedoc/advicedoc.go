// Package advicedoc reads the examples of docs/advice.md, so that tests run what users read.
package advicedoc

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Example is the bad and the good form for one code.
type Example struct {
	Code string
	// Severity is the one that the page gives first: "error", "warning" or "info".
	Severity  string
	Bad, Good Files
}

// Files are an example's, with the page's defaults filled in.
type Files struct{ Snapshot, Config, Manifests string }

// Region is that of every example.
const Region = "us-east-1"

var (
	section  = regexp.MustCompile("(?s)\n### (\\w+)\n\n\\*(Error|Warning|Info).*?```diff\n(.*?)```")
	fileName = regexp.MustCompile(`^ # (\w+)\.yaml\n`)
)

// Read returns the examples, given the path of the repository's root.
func Read(tb testing.TB, root string) []Example {
	tb.Helper()
	read := func(path string) string {
		data, err := os.ReadFile(filepath.Join(root, path))
		require.NoError(tb, err)
		return strings.ReplaceAll(string(data), "\r\n", "\n")
	}
	form := func(diff, without string) Files {
		files, name := map[string]string{}, "manifests"
		for line := range strings.Lines(diff) {
			if match := fileName.FindStringSubmatch(line); match != nil {
				name = match[1]
			} else if !strings.HasPrefix(line, without) {
				files[name] += line[1:]
			}
		}
		if manifests := files["manifests"]; !strings.Contains(manifests, "kind: NodePool") && !strings.Contains(manifests, "kind: List") {
			files["manifests"] += "---\n" + read("examples/advise/testdata/nodepool.yaml")
		}
		return Files{
			Snapshot:  cmp.Or(files["snapshot"], read("examples/advise/testdata/snapshot.yaml")),
			Config:    cmp.Or(files["config"], "overlayManagement: {}\n"),
			Manifests: files["manifests"],
		}
	}
	var examples []Example
	for _, match := range section.FindAllStringSubmatch(read("docs/advice.md"), -1) {
		examples = append(examples, Example{match[1], strings.ToLower(match[2]), form(match[3], "+"), form(match[3], "-")})
	}
	require.NotEmpty(tb, examples)
	return examples
}
