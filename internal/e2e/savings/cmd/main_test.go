package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/karve/karve/internal/e2e/savings"
)

func TestWithTables(t *testing.T) {
	tables := []savings.Table{{Name: "summary", Markdown: "| new |\n"}}
	got, err := withTables("before\n<!-- summary -->\n| old |\n<!-- /summary -->\nafter\n", tables)
	require.NoError(t, err)
	require.Equal(t, "before\n<!-- summary -->\n\n| new |\n\n<!-- /summary -->\nafter\n", got)

	_, err = withTables("<!-- summary -->\n| old |\n", tables)
	require.ErrorContains(t, err, "<!-- /summary -->")
}

func TestDrawDay(t *testing.T) {
	path := filepath.Join(t.TempDir(), "day.svg")
	require.NoError(t, drawDay(path, 1))
	drawing, err := os.ReadFile(path)
	require.NoError(t, err)
	for _, legend := range []string{"Commitment", savings.NoOverlays.Name, savings.KarveDefault.Name, savings.KarveCapped.Name} {
		require.Contains(t, string(drawing), ">"+legend+"<")
	}
}
