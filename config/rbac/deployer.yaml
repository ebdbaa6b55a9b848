# For an Environment's account, bound in each namespace that it deploys to. It covers ordinary applications and their
# routes. Unlike `edit`, it cannot enter a pod, or impersonate an account or get its token.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reins-deployer}
rules:
- apiGroups: [""]
  resources: [configmaps, secrets, services, serviceaccounts, persistentvolumeclaims]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [apps]
  resources: [deployments, statefulsets, daemonsets]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [batch]
  resources: [jobs, cronjobs]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [networking.k8s.io]
  resources: [ingresses, networkpolicies]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [gateway.networking.k8s.io]
  resources: [httproutes, grpcroutes, backendtlspolicies]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [networking.istio.io]
  resources: [virtualservices, destinationrules]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [apps]
  resources: [deployments/scale, statefulsets/scale]
  verbs: [patch]
- apiGroups: [apps]
  resources: [replicasets] # which pods are the new version's
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [pods] # a StatefulSet's stuck pod is deleted, so that it can be replaced
  verbs: [get, list, watch, delete]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [list, watch]
---
# For a deployer that shifts an Ingress, or a Gateway API route with a mirror or a cookie. Reins reads what the
# controller supports. Classes have no namespace, so this takes a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reins-class-reader}
rules:
- apiGroups: [networking.k8s.io]
  resources: [ingressclasses]
  verbs: [get]
- apiGroups: [gateway.networking.k8s.io]
  resources: [gateways, gatewayclasses]
  verbs: [get]
