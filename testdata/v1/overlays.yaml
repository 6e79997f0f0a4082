apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlayList
items:
  - apiVersion: karpenter.sh/v1alpha1
    kind: NodeOverlay
    metadata:
      name: cost-aware-ec2-sp-m5
      creationTimestamp: "2026-03-01T09:00:00Z"
      labels: {app.kubernetes.io/managed-by: karve, karve.io/kind: ec2InstanceSavingsPlan}
      annotations: {karve.io/held-since: "2026-03-01T11:55:00Z", karve.io/valid-until: "2026-03-02T09:00:00Z"}
    spec:
      weight: 20
      priceAdjustment: -95%
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: topology.kubernetes.io/region, operator: In, values: [us-west-2]}
        - {key: karpenter.k8s.aws/instance-family, operator: In, values: [m5]}
