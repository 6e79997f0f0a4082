package testutil

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"
)

// Mock answers instant queries as a Prometheus would that had just scraped its
// targets. It knows only as much PromQL as Karve sends, and refuses the rest.
type Mock struct {
	// Lag is how long before each query the scrape took place.
	Lag time.Duration

	samples model.Vector
}

// NewMock scrapes the targets once.
func NewMock(tb testing.TB, targets ...http.Handler) *Mock {
	tb.Helper()
	m := &Mock{}
	for i, target := range targets {
		scrape := httptest.NewRecorder()
		target.ServeHTTP(scrape, httptest.NewRequestWithContext(tb.Context(), http.MethodGet, "/metrics", nil))
		parser := expfmt.NewTextParser(model.UTF8Validation)
		families, err := parser.TextToMetricFamilies(scrape.Body)
		require.NoError(tb, err)
		attached := map[string]string{"job": "lumina", "instance": fmt.Sprintf("lumina-%d:8080", i)}
		maps.Copy(attached, labelsOf(target))
		for _, family := range families {
			samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, family)
			require.NoError(tb, err)
			for _, sample := range samples {
				attach(sample.Metric, attached)
			}
			m.samples = append(m.samples, samples...)
		}
	}
	return m
}

// attach adds a target's labels as Prometheus does without honor_labels.
func attach(metric model.Metric, labels map[string]string) {
	maps.DeleteFunc(metric, func(_ model.LabelName, value model.LabelValue) bool { return value == "" })
	for name, value := range labels {
		if own, taken := metric[model.LabelName(name)]; taken {
			metric[model.LabelName(model.ExportedLabelPrefix+name)] = own
		}
		metric[model.LabelName(name)] = model.LabelValue(value)
	}
}

// Serve starts a server for handler, which stops with the test, and returns its address.
func Serve(tb testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	tb.Cleanup(server.Close)
	return server.URL
}

// ServeHTTP answers /api/v1/query.
func (m *Mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/api/v1/query" {
		http.NotFound(w, r)
		return
	}
	at := time.Now()
	if seconds, err := strconv.ParseFloat(r.FormValue("time"), 64); err == nil {
		at = time.UnixMilli(int64(math.Round(seconds * 1000)))
	}
	w.Header().Set("Content-Type", "application/json")
	result, err := evaluate(r.FormValue("query"), m.samples, at.Add(-m.Lag))
	if err != nil {
		w.WriteHeader(http.StatusBadRequest)
		_ = json.NewEncoder(w).Encode(map[string]string{"status": "error", "errorType": "bad_data", "error": err.Error()})
		return
	}
	stamped := make(model.Vector, len(result))
	for i, sample := range result {
		stamped[i] = &model.Sample{Metric: sample.Metric, Value: sample.Value, Timestamp: model.TimeFromUnixNano(at.UnixNano())}
	}
	// Plain strings and finite or quoted numbers always marshal.
	encoded, _ := json.Marshal(stamped)
	_, _ = fmt.Fprintf(w, `{"status":"success","data":{"resultType":"vector","result":%s}}`, encoded)
}

// Federate returns all the targets' samples as one text exposition, as /federate does.
func (m *Mock) Federate() string {
	var text strings.Builder
	for _, sample := range m.samples {
		fmt.Fprintln(&text, sample.Metric, sample.Value)
	}
	return text.String()
}
