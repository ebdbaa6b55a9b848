# Who may do what in a project. Developers edit and run Pipelines, yet reach prod and its password only past sre's approval.
apiVersion: v1
kind: Namespace
metadata: {name: trust}
---
apiVersion: v1
kind: Namespace
metadata: {name: trust-dev}
---
apiVersion: v1
kind: Namespace
metadata: {name: trust-prod}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: dev-deployer, namespace: trust}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer, namespace: trust-dev}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: dev-deployer, namespace: trust}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: prod-deployer, namespace: trust}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer, namespace: trust-prod}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: prod-deployer, namespace: trust}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: staff, namespace: trust}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reins-viewer}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: staff}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: support, namespace: trust}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reins-runner}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: support}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: developers, namespace: trust}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reins-editor}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: developers}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: sre, namespace: trust}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reins-approver}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: sre}]
---
# No shipped role may bypass a freeze.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: freeze-bypasser, namespace: trust}
rules:
- {apiGroups: [reins.dev], resources: [pipelineruns], verbs: [get, bypassfreeze]}
- {apiGroups: [reins.dev], resources: [runactions], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: on-call, namespace: trust}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: freeze-bypasser}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: on-call}]
---
apiVersion: v1
kind: Secret
metadata:
  name: prod-db
  namespace: trust
  labels: {reins.dev/readable: "true"} # offered to expressions
  annotations: {reins.dev/environments: prod} # but only in stages there, past the gates
stringData: {password: not-a-real-password}
---
apiVersion: reins.dev/v1beta1
kind: Service
metadata: {name: web, namespace: trust}
spec:
  values: {password: none}
  manifests:
    inline:
      web.yaml: |
        apiVersion: v1
        kind: Secret
        metadata: {name: db}
        data:
          password: {{ b64enc .Values.password | quote }}
---
apiVersion: reins.dev/v1beta1
kind: Environment
metadata: {name: dev, namespace: trust}
spec:
  infrastructures: [{name: main, namespace: trust-dev, serviceAccountName: dev-deployer}]
---
apiVersion: reins.dev/v1beta1
kind: Environment
metadata: {name: prod, namespace: trust}
spec:
  type: Production
  infrastructures: [{name: main, namespace: trust-prod, serviceAccountName: prod-deployer}]
  approval: {approvers: {groups: [sre]}}
  overrides:
  - service: web
    values:
      password: <+secrets.getValue("prod-db/password")>
---
apiVersion: reins.dev/v1beta1
kind: Pipeline
metadata: {name: web, namespace: trust}
spec:
  stages:
  - name: dev
    services: [{name: web}]
    environments: [{name: dev}]
  - name: prod
    useFromStage: dev
    environments: [{name: prod}]
---
apiVersion: reins.dev/v1beta1
kind: PipelineRun
metadata: {name: web-1, namespace: trust}
spec:
  pipelineRef: {name: web}
