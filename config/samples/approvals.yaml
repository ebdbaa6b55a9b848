# web-1 waits for one of qa after dev, and then for two of sre before prod. approve.yaml gives the first approval.
apiVersion: v1
kind: Namespace
metadata: {name: approvals}
---
apiVersion: v1
kind: Namespace
metadata: {name: approvals-dev}
---
apiVersion: v1
kind: Namespace
metadata: {name: approvals-prod}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: dev-deployer, namespace: approvals}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer, namespace: approvals-dev}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: dev-deployer, namespace: approvals}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: prod-deployer, namespace: approvals}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer, namespace: approvals-prod}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: prod-deployer, namespace: approvals}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: qa, namespace: approvals}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reins-approver}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: qa}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: sre, namespace: approvals}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reins-approver}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: sre}]
---
apiVersion: reins.dev/v1beta1
kind: Service
metadata: {name: web, namespace: approvals}
spec:
  variables: {version: <+input>}
  manifests:
    inline:
      web.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: web}
        data:
          release: web <+serviceVariables.version> in <+env.name>
---
apiVersion: reins.dev/v1beta1
kind: Service
metadata: {name: billing, namespace: approvals}
spec:
  manifests:
    inline:
      billing.yaml: "{apiVersion: v1, kind: ConfigMap, metadata: {name: billing}}"
---
apiVersion: reins.dev/v1beta1
kind: Environment
metadata: {name: dev, namespace: approvals}
spec:
  infrastructures: [{name: main, namespace: approvals-dev, serviceAccountName: dev-deployer}]
---
apiVersion: reins.dev/v1beta1
kind: Environment
metadata: {name: prod, namespace: approvals}
spec:
  type: Production
  infrastructures: [{name: main, namespace: approvals-prod, serviceAccountName: prod-deployer}]
  # These gates hold for every Pipeline that deploys here.
  approval: {approvers: {groups: [sre]}, minimumCount: 2, timeout: 3d}
  freeze:
  - {name: holidays, start: "2025-12-24 00:00", end: "2026-01-05 09:00", timeZone: Europe/Berlin}
  - {name: weekend, schedule: "0 16 * * 5", duration: 64h, timeZone: Europe/Berlin, services: [billing]}
---
apiVersion: reins.dev/v1beta1
kind: Pipeline
metadata: {name: web, namespace: approvals}
spec:
  stages:
  - name: dev
    services: [{name: web}]
    environments: [{name: dev}]
    steps:
    - rollingDeploy: {}
    - name: signoff
      approval:
        message: Does web work in dev?
        approvers: {groups: [qa]}
        inputs: {ticket: none} # read later as <+pipeline.stages.dev.steps.signoff.output.ticket>
  - name: prod
    useFromStage: dev
    environments: [{name: prod}]
---
apiVersion: reins.dev/v1beta1
kind: PipelineRun
metadata: {name: web-1, namespace: approvals}
spec:
  pipelineRef: {name: web}
  inputs: {version: "1"}
