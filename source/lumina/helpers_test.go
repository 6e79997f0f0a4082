package lumina_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/karve/karve/capacity"
	"github.com/karve/karve/decision"
	"github.com/karve/karve/source"
	"github.com/karve/karve/source/lumina"
)

const west, east = "us-west-2", "us-east-1"

// text is an exposition that a case edits.
type text string

func sample(tb testing.TB, name string) text {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name+".prom"))
	require.NoError(tb, err)
	return text(data)
}

// edit replaces every match of a pattern, which must match.
func (t text) edit(pattern, replacement string) text {
	re := regexp.MustCompile("(?m)" + pattern)
	if !re.MatchString(string(t)) {
		panic("the sample has nothing like " + pattern)
	}
	return text(re.ReplaceAllString(string(t), replacement))
}

// drop removes the series that start with a pattern.
func (t text) drop(pattern string) text { return t.edit("^(?:"+pattern+").*\n", "") }

// set changes the value of the series that start with a pattern.
func (t text) set(pattern string, value float64) text {
	return t.edit("^((?:"+pattern+").*) \\S+$", fmt.Sprint("$1 ", value))
}

func (t text) aged(dataType string, seconds float64) text {
	return t.set(`lumina_data_freshness_seconds.*data_type="`+dataType, seconds)
}

func (t text) save(tb testing.TB) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "metrics.prom")
	require.NoError(tb, os.WriteFile(path, []byte(t), 0o600))
	return path
}

func fromText(tb testing.TB, t text, opts lumina.Options) *lumina.Source {
	tb.Helper()
	src, err := lumina.NewText(t.save(tb), opts)
	require.NoError(tb, err)
	return src
}

func fromStore(tb testing.TB, address string, opts lumina.Options) *lumina.Source {
	tb.Helper()
	src, err := lumina.New(address, opts)
	require.NoError(tb, err)
	return src
}

func read(tb testing.TB, src source.CapacitySource) capacity.Snapshot {
	tb.Helper()
	s, err := src.Snapshot(tb.Context())
	require.NoError(tb, err)
	require.NoError(tb, s.Validate())
	return s
}

func decide(t require.TestingT, s capacity.Snapshot, region string, assumeIdle bool) []decision.OverlayDecision {
	cfg := decision.DefaultConfig()
	cfg.Region, cfg.AssumeReservedInstancesIdle = region, assumeIdle
	engine, err := decision.NewDecisionEngine(cfg)
	require.NoError(t, err)
	return engine.Decide(s, nil, time.Now())
}

// verdict names the overlays that should exist and, after a "?", those that are unknown.
func verdict(decisions []decision.OverlayDecision) string {
	var names []string
	for _, d := range decisions {
		name := strings.NewReplacer("cost-aware-", "", "-sp-global", "", "ec2-sp-", "").Replace(d.Name)
		if d.ShouldExist {
			names = append(names, name)
		} else if d.Reason == decision.Unknown {
			names = append(names, "?"+name)
		}
	}
	return strings.Join(names, " ")
}
