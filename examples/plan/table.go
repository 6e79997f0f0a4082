package main

import (
	"context"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/karve/karve/decision"
	"github.com/karve/karve/examples/internal/terminal"
)

func writeTable(_ context.Context, w io.Writer, r result) error {
	if len(r.decisions) == 0 {
		_, err := fmt.Fprintln(w, whyEmpty(r))
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "OVERLAY\tIDLE\tEXISTS\tPRICE\tWHY")
	exist := 0
	for _, d := range r.decisions {
		exists, price := "no", "-"
		if d.ShouldExist {
			exists, price, exist = "yes", d.Price, exist+1
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s: %s\n", d.Name, idle(d), exists, price, d.Reason, terminal.Cell(d.Message))
	}
	fmt.Fprintf(table, "\n%d of %d overlays should exist in %s.\n", exist, len(r.decisions), r.Config.Region)
	if r.BuiltIn {
		fmt.Fprintln(table, "These are made-up commitments. Read your own with -prometheus, -metrics or -file.")
	}
	return table.Flush()
}

func idle(d decision.OverlayDecision) string {
	switch ris := d.RIs; {
	case d.Plans != nil:
		return fmt.Sprintf("$%.2f/h", max(d.Plans.RemainingDollarsPerHour, 0))
	case ris == nil:
		return "unknown"
	case d.InstanceType == "" || ris.Idle > ris.Count || (ris.Idle == 0 && ris.IdleUnits > 0):
		return fmt.Sprintf("%g units", ris.IdleUnits)
	case ris.CountIsLowerBound:
		return fmt.Sprintf("%d of %d+", ris.Idle, ris.Count)
	default:
		return fmt.Sprintf("%d of %d", ris.Idle, ris.Count)
	}
}

func whyEmpty(r result) string {
	text := fmt.Sprintf("No overlays: no live commitment that the source lists applies to %s under this configuration.", r.Config.Region)
	if r.snapshot.AsOf.SavingsPlans.IsZero() {
		text += " Savings Plans are not known."
	}
	if r.snapshot.AsOf.ReservedInstances.IsZero() {
		text += " Reserved Instances are not known."
	}
	return text
}
