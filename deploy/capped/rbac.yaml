# What Options.SizeNodePools needs, beside deploy/rbac/reconciler.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: karve-nodepools
rules:
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [list]
  # RBAC cannot grant one field, so name the NodePools that opt in.
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    resourceNames: [prepaid]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: karve-nodepools
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: karve-nodepools}
subjects:
  - {kind: ServiceAccount, name: karve, namespace: karve}
