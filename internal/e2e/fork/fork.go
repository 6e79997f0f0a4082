// Package fork is the code that docs/forks.md adds to the AWS provider's main.go.
// It has no main function, because the provider's operator calls AWS as it starts.
package fork

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	v1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/aws/karpenter-provider-aws/pkg/cloudprovider"
	"github.com/aws/karpenter-provider-aws/pkg/operator"
	"github.com/aws/karpenter-provider-aws/pkg/providers/instance"
	"github.com/go-logr/logr"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corecloudprovider "sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/metrics"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/overlay"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karve/karve/decision"
	"github.com/karve/karve/overlay/reprice"
	"github.com/karve/karve/source"
)

// Wire is the part of main between making the operator and making the controllers.
func Wire(ctx context.Context, op *operator.Operator, src source.CapacitySource) (corecloudprovider.CloudProvider, *state.Cluster) {
	prices := new(reprice.Prices)
	op.InstanceProvider = repricedLaunches{op.InstanceProvider, op.GetClient(), prices}

	awsCloudProvider := cloudprovider.New(op.InstanceTypesProvider, op.InstanceProvider, op.EventRecorder, op.GetClient(), op.AMIProvider,
		op.SecurityGroupProvider, op.CapacityReservationProvider, op.PlacementGroupProvider, op.InstanceTypeStore, op.CABundle)
	cloudProvider := overlay.Decorate(metrics.Decorate(awsCloudProvider), op.GetClient(), op.InstanceTypeStore)

	cloudProvider = lo.Must(prices.Decorate(cloudProvider))

	clusterState := state.NewCluster(op.Clock, op.GetClient(), cloudProvider)

	cfg := decision.DefaultConfig()
	cfg.Region = op.Config.Region
	poller := lo.Must(reprice.NewPoller(prices, src, lo.Must(decision.NewDecisionEngine(cfg)), reprice.Options{
		OnChange: func() { clusterState.MarkUnconsolidated() },
		Logger:   slog.New(logr.ToSlogHandler(op.GetLogger())),
	}))
	startup, cancel := context.WithTimeout(ctx, 20*time.Second) // Health probes go unanswered meanwhile.
	_ = poller.Pass(startup)                                    // A failure is logged, and Karpenter starts at list prices.
	cancel()
	lo.Must0(op.Add(poller))

	return cloudProvider, clusterState
}

// repricedLaunches gives a launch the prices that the scheduler saw.
type repricedLaunches struct {
	instance.Provider
	client client.Reader
	prices *reprice.Prices
}

func (r repricedLaunches) Create(ctx context.Context, nodeClass *v1.EC2NodeClass, nodeClaim *karpv1.NodeClaim,
	tags map[string]string, instanceTypes []*corecloudprovider.InstanceType,
) (*instance.Instance, error) {
	if name, ok := nodeClaim.Labels[karpv1.NodePoolLabelKey]; ok {
		nodePool := new(karpv1.NodePool)
		if err := r.client.Get(ctx, client.ObjectKey{Name: name}, nodePool); err != nil {
			return nil, fmt.Errorf("getting the NodePool to reprice for: %w", err)
		}
		instanceTypes = r.prices.Apply(nodePool, instanceTypes)
	}
	return r.Provider.Create(ctx, nodeClass, nodeClaim, tags, instanceTypes)
}
