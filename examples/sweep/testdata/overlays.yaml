apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata:
  name: expired
  labels: {app.kubernetes.io/managed-by: karve}
  annotations: {karve.io/valid-until: "2001-01-01T00:00:00Z"}
spec:
  priceAdjustment: "-90%"
  requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]
---
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata:
  name: valid
  labels: {app.kubernetes.io/managed-by: karve}
  annotations: {karve.io/valid-until: "2999-01-01T00:00:00Z"}
spec:
  priceAdjustment: "-90%"
  requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]
---
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata:
  name: foreign
  labels: {app.kubernetes.io/managed-by: blue}
  annotations: {karve.io/valid-until: "2001-01-01T00:00:00Z"}
spec:
  priceAdjustment: "-90%"
  requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]
