package fuzz

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/karve/karve/decision"
	"github.com/karve/karve/source/lumina"
)

func FuzzExposition(f *testing.F) {
	for _, name := range []string{"minimal", "l-standby-replica", "m-ri-mixed-sizes", "o-ec2-fetch-failed"} {
		f.Add(contentsOf(f, "../../source/lumina/testdata/"+name+".prom"))
	}
	f.Add([]byte(`{"ec2_reserved_instance",exported_region="us-west-2",region="x",instance_type="c5.metal",pod="a"} 2 1
ec2_instance{instance_id="i",availability_zone="us-west-2a",instance_type="c5.large"} 1
ec2_instance_hourly_cost{instance_id="i",cost_type="spot"} NaN
savings_plan_remaining_hours{type="compute"} 1e308`))
	path := filepath.Join(f.TempDir(), "metrics.prom")
	src, err := lumina.NewText(path, lumina.Options{Region: "us-west-2"})
	require.NoError(f, err)
	cfg := decision.DefaultConfig()
	cfg.AssumeReservedInstancesIdle = true

	f.Fuzz(func(t *testing.T, data []byte) {
		require.NoError(t, os.WriteFile(path, data, 0o600))
		if s, err := src.Snapshot(t.Context()); err == nil {
			requireValidOverlays(t, cfg, s, time.Now())
		}
	})
}
