package file_test

import (
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"

	"github.com/karve/karve/capacity"
	"github.com/karve/karve/decision"
	"github.com/karve/karve/source/file"
)

func yamlBlocks(t *testing.T, page string) (blocks []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(contentsOf(t, "../../docs/"+page), -1) {
		blocks = append(blocks, match[1])
	}
	require.NotEmpty(t, blocks)
	return blocks
}

func TestDocumentedConfigsLoad(t *testing.T) {
	defaults := decision.DefaultConfig()
	defaults.Region = "us-west-2"
	for i, block := range yamlBlocks(t, "configuration.md") {
		cfg, err := decision.ParseConfig([]byte(block))
		require.NoError(t, err, block)
		if diff := cmp.Diff(defaults, cfg); i == 0 && diff != "" {
			t.Errorf("the first sample is not the defaults:\n%s", diff)
		}
	}
}

// The samples show the layout that docs/files.md says is safe to cut.
func TestNoCutOfASampleAddsAnOverlay(t *testing.T) {
	cfg := decision.DefaultConfig()
	cfg.Region = "us-west-2"
	engine, err := decision.NewDecisionEngine(cfg)
	require.NoError(t, err)
	overlays := func(s capacity.Snapshot) (names []string) {
		for _, d := range engine.Decide(s, nil, now) {
			if d.ShouldExist {
				names = append(names, d.Name)
			}
		}
		return names
	}
	for _, text := range append(yamlBlocks(t, "files.md"), contentsOf(t, "../../examples/plan/testdata/snapshot.yaml")) {
		whole, err := file.Parse([]byte(text), now)
		require.NoError(t, err, text)
		want := overlays(whole)
		require.NotEmpty(t, want, text)
		for n := range len(text) {
			cut, _ := file.Parse([]byte(text[:n]), now)
			for _, name := range overlays(cut) {
				require.True(t, slices.Contains(want, name), "%s comes from\n%s", name, text[:n])
			}
		}
	}
}
