# One stage Template takes web through dev, QA and prod. A matrix of checks runs beside QA.
apiVersion: v1
kind: Namespace
metadata: {name: pipelines}
---
apiVersion: v1
kind: Namespace
metadata: {name: pipelines-dev}
---
apiVersion: v1
kind: Namespace
metadata: {name: pipelines-qa}
---
apiVersion: v1
kind: Namespace
metadata: {name: pipelines-prod}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: dev-deployer, namespace: pipelines}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer, namespace: pipelines-dev}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: dev-deployer, namespace: pipelines}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: qa-deployer, namespace: pipelines}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer, namespace: pipelines-qa}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: qa-deployer, namespace: pipelines}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: prod-deployer, namespace: pipelines}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer, namespace: pipelines-prod}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: prod-deployer, namespace: pipelines}]
---
apiVersion: reins.dev/v1beta1
kind: Service
metadata: {name: web, namespace: pipelines}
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
kind: Environment
metadata: {name: dev, namespace: pipelines}
spec:
  infrastructures: [{name: main, namespace: pipelines-dev, serviceAccountName: dev-deployer}]
---
apiVersion: reins.dev/v1beta1
kind: Environment
metadata: {name: qa, namespace: pipelines}
spec:
  infrastructures: [{name: main, namespace: pipelines-qa, serviceAccountName: qa-deployer}]
---
apiVersion: reins.dev/v1beta1
kind: Environment
metadata: {name: prod, namespace: pipelines}
spec:
  type: Production
  infrastructures: [{name: main, namespace: pipelines-prod, serviceAccountName: prod-deployer}]
---
apiVersion: reins.dev/v1beta1
kind: Template
metadata: {name: deploy, namespace: pipelines}
spec:
  stable: 1.0.0
  versions:
  - version: 1.0.0
    stage:
      services: [{name: web}]
      environments: [{name: <+input>}]
      steps:
      - rollingDeploy: {}
      - name: soak
        wait: {duration: <+input>.default(1s)}
---
apiVersion: reins.dev/v1beta1
kind: Pipeline
metadata: {name: web, namespace: pipelines}
spec:
  stages:
  - name: dev
    template:
      name: deploy
      inputs: {environments.0.name: dev}
  - name: qa
    useFromStage: dev # in place of the template's services
    template:
      name: deploy
      inputs: {environments.0.name: qa}
  - name: checks
    parallel: true # starts together with qa
    matrix:
      axes: {browser: [chrome, firefox], size: [desktop, phone]}
      exclude: [{browser: firefox, size: phone}]
    maxConcurrency: 2
    steps:
    - wait: {duration: 1s} # your own check goes here, and reads <+matrix.browser>
  - name: prod # waits for qa and for all checks
    useFromStage: dev
    template:
      name: deploy
      version: ^1.0
      inputs: {environments.0.name: prod, duration: 2s}
---
apiVersion: reins.dev/v1beta1
kind: PipelineRun
metadata: {name: web-1, namespace: pipelines}
spec:
  pipelineRef: {name: web}
  inputs: {version: "1"}
