apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata:
  labels:
    app.kubernetes.io/managed-by: karve
    karve.io/kind: computeSavingsPlan
  name: cost-aware-compute-sp-global
spec:
  price: "0.00"
  requirements:
  - key: karpenter.sh/capacity-type
    operator: In
    values:
    - on-demand
  weight: 10
---
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata:
  labels:
    app.kubernetes.io/managed-by: karve
    karve.io/kind: reservedInstance
  name: cost-aware-ri-c5-xlarge
spec:
  price: "0.00"
  requirements:
  - key: karpenter.sh/capacity-type
    operator: In
    values:
    - on-demand
  - key: topology.kubernetes.io/region
    operator: In
    values:
    - us-west-2
  - key: node.kubernetes.io/instance-type
    operator: In
    values:
    - c5.xlarge
  - key: kubernetes.io/os
    operator: In
    values:
    - linux
  - key: topology.kubernetes.io/zone
    operator: In
    values:
    - us-west-2a
  weight: 30
