# All that package reconcile needs. Bind it to your host's service account.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: karve
rules:
  - apiGroups: [karpenter.sh]
    resources: [nodeoverlays]
    verbs: [list, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: karve
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: karve}
subjects:
  - {kind: ServiceAccount, name: karve, namespace: karve}
