apiVersion: v1
kind: ServiceAccount
metadata: {name: reins}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: reins}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reins-operator}
subjects: [{kind: ServiceAccount, name: reins}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reins-leader}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reins-leader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reins-leader}
subjects: [{kind: ServiceAccount, name: reins}]
---
# Lets `reins status` see whether an operator runs. The Lease holds only a pod's name and times.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reins-liveness}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [reins]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reins-liveness}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reins-liveness}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}]
