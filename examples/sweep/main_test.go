package main

import (
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/karpenter/pkg/apis"

	"github.com/karve/karve/internal/testutil/apiserver"
)

func TestSweep(t *testing.T) {
	log.SetLogger(logr.Discard())
	server := apiserver.Start(t)
	server.Create(t, "../../deploy/rbac/sweep.yaml")
	server.Install(t, apis.CRDs...)
	server.Create(t, "testdata/overlays.yaml")
	_, kubeconfig := server.User(t, "system:serviceaccount:kube-system:karve-sweep")

	for _, step := range []struct {
		dryRun bool
		want   string
	}{{true, "would delete expired\n"}, {false, "deleted expired\n"}, {false, ""}} {
		var out strings.Builder
		require.NoError(t, sweep(t.Context(), kubeconfig, "karve", step.dryRun, &out))
		require.Equal(t, step.want, out.String())
	}
}
