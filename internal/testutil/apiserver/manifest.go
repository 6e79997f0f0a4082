package apiserver

import (
	"bytes"
	"errors"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Create creates every object in the YAML files, and refuses an unknown field.
func (s *Server) Create(tb testing.TB, paths ...string) {
	tb.Helper()
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(tb, err)
		decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text))
		for {
			var object unstructured.Unstructured
			err := decoder.Decode(&object)
			if errors.Is(err, io.EOF) {
				break
			}
			require.NoError(tb, err, path)
			require.NoError(tb, s.Client.Create(tb.Context(), &object, client.FieldValidation("Strict")), path)
		}
	}
}
