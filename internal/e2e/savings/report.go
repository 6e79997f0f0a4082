package savings

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/karve/karve/capacity"
)

// Table is a named table in Markdown, padded so that it also reads as text.
type Table struct{ Name, Markdown string }

// Report is the benchmark's result.
type Report struct {
	Tables []Table
	// Verdict gives the worst cases of KarveCapped. Its last line is "captured N% replacements N".
	Verdict string
}

// Benchmark runs everything, with a week for each seed.
func Benchmark(seeds []uint64) (Report, error) {
	policies := []Policy{Veneer, LaterVeneer, KarveDefault, KarveCapped}
	all, err := Compare(Scenarios(), policies, seeds)
	if err != nil {
		return Report{}, err
	}
	hazards, err := Compare(Hazards(), policies, seeds)
	if err != nil {
		return Report{}, err
	}
	variants := append([]Policy{KarveCapped}, Variants()...)
	varied, err := Compare(slices.DeleteFunc(Scenarios(), func(s Scenario) bool {
		return s.CPU != Medium || s.Kind != capacity.ComputeSavingsPlan || !s.Consolidate
	}), variants, seeds)
	if err != nil {
		return Report{}, err
	}
	return Report{
		Tables: []Table{
			{"scenarios", byScenario(all, policies)},
			{"hazards", byScenario(hazards, policies)},
			{"variants", byVariant(varied, variants)},
			{"summary", summary(all, policies)},
		},
		Verdict: verdict(spanOf(all, len(policies)-1, everyScenario)),
	}, nil
}

// span is the worst and the best of several scores.
type span struct{ worst, best Score }

func everyScenario(Scenario) bool { return true }

// spanOf covers one policy in the scenarios that keep accepts. The weeks are added up in worst.
func spanOf(comparisons []Comparison, policy int, keep func(Scenario) bool) span {
	inf := math.Inf(1)
	s := span{worst: Score{CapturedPercent: inf, OnItsNodesPercent: inf}, best: Score{CapturedPercent: -inf, OnItsNodesPercent: -inf}}
	for _, c := range comparisons {
		if !keep(c.Scenario) {
			continue
		}
		score := c.Scores[policy]
		s.worst = Score{
			CapturedPercent:        min(s.worst.CapturedPercent, score.CapturedPercent),
			OnItsNodesPercent:      min(s.worst.OnItsNodesPercent, score.OnItsNodesPercent),
			ReplacementsPerNodeDay: max(s.worst.ReplacementsPerNodeDay, score.ReplacementsPerNodeDay),
			OverlayWritesPerDay:    max(s.worst.OverlayWritesPerDay, score.OverlayWritesPerDay),
			LimitWritesPerDay:      max(s.worst.LimitWritesPerDay, score.LimitWritesPerDay),
			Weeks:                  s.worst.Weeks + score.Weeks,
			DearerWeeks:            s.worst.DearerWeeks + score.DearerWeeks,
		}
		s.best.CapturedPercent = max(s.best.CapturedPercent, score.CapturedPercent)
		s.best.OnItsNodesPercent = max(s.best.OnItsNodesPercent, score.OnItsNodesPercent)
	}
	return s
}

// percent rounds down, so that no figure meets a goal by rounding.
func percent(x float64) string { return fmt.Sprintf("%d%%", int(math.Floor(x))) }

func (s span) captured() string {
	return percent(s.worst.CapturedPercent) + " to " + percent(s.best.CapturedPercent)
}

func (s span) onItsNodes() string {
	return percent(s.worst.OnItsNodesPercent) + " to " + percent(s.best.OnItsNodesPercent)
}

func (s span) replacements() string { return fmt.Sprintf("%.2f", s.worst.ReplacementsPerNodeDay) }

func (s span) dearer() string { return fmt.Sprintf("%d of %d", s.worst.DearerWeeks, s.worst.Weeks) }

func verdict(s span) string {
	return fmt.Sprintf("Worst cases of %s, hazards aside. It was dearer than no overlays in %s weeks.\nOn the nodes that it ran it captured %s. Against perfect packing:\ncaptured %s replacements %s",
		KarveCapped.Name, s.dearer(), percent(s.worst.OnItsNodesPercent), percent(s.worst.CapturedPercent), s.replacements())
}

func summary(comparisons []Comparison, policies []Policy) string {
	rows := [][]string{{"Consolidation", "Policy", "Captured, steady", "Daily", "Bursty", "On its nodes", "Most replacements", "Most overlay writes", "Dearer weeks"}}
	for _, consolidate := range []bool{true, false} {
		for i, policy := range policies {
			row := []string{Scenario{Consolidate: consolidate}.consolidation(), policy.Name}
			for _, demand := range []Demand{Steady, Daily, Bursty} {
				row = append(row, spanOf(comparisons, i, func(s Scenario) bool { return s.Consolidate == consolidate && s.Demand == demand }).captured())
			}
			s := spanOf(comparisons, i, func(s Scenario) bool { return s.Consolidate == consolidate })
			rows = append(rows, append(row, s.onItsNodes(), s.replacements(), fmt.Sprintf("%.1f", s.worst.OverlayWritesPerDay), s.dearer()))
		}
	}
	return markdown(rows)
}

func byVariant(comparisons []Comparison, variants []Policy) string {
	rows := [][]string{{"Variant", "Captured", "On its nodes", "Most replacements", "Most limit writes"}}
	for i, variant := range variants {
		s := spanOf(comparisons, i, everyScenario)
		rows = append(rows, []string{variant.Name, s.captured(), s.onItsNodes(), s.replacements(), fmt.Sprintf("%.0f", s.worst.LimitWritesPerDay)})
	}
	return markdown(rows)
}

func byScenario(comparisons []Comparison, policies []Policy) string {
	header := []string{"Consolidation", "Fleet", "Demand", "Commitment", NoOverlays.Name, "Least"}
	for _, policy := range policies {
		header = append(header, policy.Name)
	}
	rows := [][]string{append(header, "On its nodes")}
	for _, c := range comparisons {
		row := []string{c.consolidation(), c.fleet(), string(c.Demand), c.commitment(), fmt.Sprintf("$%.0f", c.DollarsPerWeek), fmt.Sprintf("$%.0f", c.LeastDollarsPerWeek)}
		for _, s := range c.Scores {
			row = append(row, fmt.Sprintf("%s / %.2f / %.1f", percent(s.CapturedPercent), s.ReplacementsPerNodeDay, s.OverlayWritesPerDay))
		}
		rows = append(rows, append(row, percent(c.Scores[len(c.Scores)-1].OnItsNodesPercent)))
	}
	return markdown(rows)
}

// markdown takes the first row as the header.
func markdown(rows [][]string) string {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	rule := make([]string, len(widths))
	for i, width := range widths {
		rule[i] = strings.Repeat("-", width)
	}
	var text strings.Builder
	for _, row := range slices.Insert(rows, 1, rule) {
		for i, cell := range row {
			fmt.Fprintf(&text, "| %-*s ", widths[i], cell)
		}
		text.WriteString("|\n")
	}
	return text.String()
}
