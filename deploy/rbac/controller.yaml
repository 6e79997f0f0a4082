# What examples/controller needs beside reconciler.yaml. A host of your own
# already has an account and leader election.
apiVersion: v1
kind: Namespace
metadata:
  name: karve
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: karve
  namespace: karve
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: karve-leader-election
  namespace: karve
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: karve-leader-election
  namespace: karve
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: karve-leader-election}
subjects:
  - {kind: ServiceAccount, name: karve, namespace: karve}
---
# Only for -delete-with karve, which reads that ClusterRole's UID.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: karve-delete-with
rules:
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [karve]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: karve-delete-with
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: karve-delete-with}
subjects:
  - {kind: ServiceAccount, name: karve, namespace: karve}
