package reconcile_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/karve/karve/internal/testutil"
)

func TestAlertRules(t *testing.T) {
	promtool := testutil.LookPath(t, "promtool", "prometheus")
	for verb, path := range map[string]string{"check": "../../deploy/alerts.yaml", "test": "../../deploy/alerts_test.yaml"} {
		output, err := exec.CommandContext(t.Context(), promtool, verb, "rules", path).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
}
