package loop

import (
	"context"
	"log/slog"
	"reflect"
	"slices"

	"github.com/karve/karve/decision"
)

// logDecisions reports what differs from the last pass, and the whole analysis at debug level.
func (l *Loop) logDecisions(ctx context.Context, r Result) {
	before := l.logged
	l.logged = make(map[string]decision.OverlayDecision, len(r.Decisions))
	for _, d := range r.Decisions {
		if changed(before[d.Name], d) {
			l.Logger.LogAttrs(ctx, slog.LevelInfo, "Overlay decision changed", d.LogValue().Group()...)
		}
		l.logged[d.Name] = d
	}
	decision.Log(ctx, slog.New(atDebug{l.Logger.Handler()}), r.Snapshot, r.Decisions)
}

func (l *Loop) logSource(ctx context.Context, r Result) {
	if r.SourceErr != nil {
		level := slog.LevelWarn
		if r.SourceErr.Error() == l.failure {
			level = slog.LevelDebug
		}
		l.failure = r.SourceErr.Error()
		l.Logger.Log(ctx, level, "Reading capacity failed", "error", r.SourceErr)
		return
	}
	if l.failure != "" {
		l.failure = ""
		l.Logger.InfoContext(ctx, "Reading capacity works again")
	}
	for _, warning := range r.Snapshot.Warnings {
		if !slices.Contains(l.warnings, warning) {
			l.Logger.WarnContext(ctx, "The capacity source has a doubt", "warning", warning)
		}
	}
	l.warnings = slices.Clone(r.Snapshot.Warnings)
}

func changed(before, after decision.OverlayDecision) bool {
	if before.Reason != after.Reason || before.ShouldExist != after.ShouldExist {
		return true
	}
	return after.ShouldExist && (before.Price != after.Price || before.Weight != after.Weight ||
		!reflect.DeepEqual(before.Requirements, after.Requirements))
}

// atDebug writes every record at debug level.
type atDebug struct{ slog.Handler }

func (h atDebug) Enabled(ctx context.Context, _ slog.Level) bool {
	return h.Handler.Enabled(ctx, slog.LevelDebug)
}

func (h atDebug) Handle(ctx context.Context, record slog.Record) error {
	record.Level = slog.LevelDebug
	return h.Handler.Handle(ctx, record)
}
