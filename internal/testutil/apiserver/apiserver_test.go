package apiserver_test

import (
	"net"
	"net/url"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/apis"
	"sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	"github.com/karve/karve/internal/testutil/apiserver"
)

func TestStart(t *testing.T) {
	t.Setenv("USE_EXISTING_CLUSTER", "true")
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "absent"))
	server := apiserver.Start(t, apis.CRDs...)

	address, err := url.Parse(server.Config.Host)
	require.NoError(t, err)
	require.True(t, net.ParseIP(address.Hostname()).IsLoopback(), "address %s", address)
	require.NoError(t, server.Client.List(t.Context(), &v1alpha1.NodeOverlayList{}))

	config, _ := server.User(t, "nobody")
	nobody, err := client.New(config, client.Options{})
	require.NoError(t, err)
	err = nobody.List(t.Context(), &v1alpha1.NodeOverlayList{})
	require.True(t, apierrors.IsForbidden(err), "got %v", err)
}
