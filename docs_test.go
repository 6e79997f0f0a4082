package karve_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	goBlock  = regexp.MustCompile("(?ms)^```go\n(.*?)^```")
	mainBody = regexp.MustCompile(`(?s)^package main\n.*\nfunc main\(\) \{\n(.*)\}\n$`)
	link     = regexp.MustCompile(`\]\(([^):#]+)[#)]`)
)

// files returns the contents of the repository's files with an extension, by path.
func files(t *testing.T, extension string) map[string]string {
	found := map[string]string{}
	require.NoError(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != extension {
			return err
		}
		data, err := os.ReadFile(path)
		found[path] = string(data)
		return err
	}))
	return found
}

func unspaced(code string) string { return strings.Join(strings.Fields(code), " ") }

func TestEveryGoSnippetIsCompiled(t *testing.T) {
	var code strings.Builder
	for _, file := range files(t, ".go") {
		code.WriteString(unspaced(file))
	}
	for path, page := range files(t, ".md") {
		for _, block := range goBlock.FindAllStringSubmatch(page, -1) {
			if snippet := mainBody.ReplaceAllString(block[1], "$1"); !strings.Contains(code.String(), unspaced(snippet)) {
				t.Errorf("%s has a snippet that is in no Go file:\n%s", path, snippet)
			}
		}
	}
}

func TestEveryLinkLeadsToAFile(t *testing.T) {
	for path, page := range files(t, ".md") {
		for _, target := range link.FindAllStringSubmatch(goBlock.ReplaceAllString(page, ""), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), target[1])); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	pages := files(t, ".md")
	for path := range pages {
		if filepath.Dir(path) == "docs" {
			require.Contains(t, pages["README.md"], "("+filepath.ToSlash(path)+")")
		}
	}
}
