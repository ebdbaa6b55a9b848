# A release that works in dev and fails in prod, where its image name is not valid.
# The step is tried once more, and then both stages are rolled back, prod first.
apiVersion: v1
kind: Namespace
metadata: {name: failures}
---
apiVersion: v1
kind: Namespace
metadata: {name: failures-dev}
---
apiVersion: v1
kind: Namespace
metadata: {name: failures-prod}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: dev-deployer, namespace: failures}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer, namespace: failures-dev}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: dev-deployer, namespace: failures}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: prod-deployer, namespace: failures}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer, namespace: failures-prod}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: prod-deployer, namespace: failures}]
---
apiVersion: reins.dev/v1beta1
kind: Service
metadata: {name: web, namespace: failures}
spec:
  variables: {version: <+input>, image: "busybox:1", replicas: 0}
  values:
    image: <+serviceVariables.image>
    replicas: <+serviceVariables.replicas>
    version: <+serviceVariables.version>
  manifests:
    inline:
      web.yaml: |
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web}
        spec:
          replicas: {{ .Values.replicas }}
          selector:
            matchLabels: {app: web}
          template:
            metadata:
              labels:
                app: web
                version: {{ .Values.version | quote }}
            spec:
              containers:
              - name: web
                image: {{ .Values.image | quote }}
                command: [sleep, "86400"]
---
apiVersion: reins.dev/v1beta1
kind: Environment
metadata: {name: dev, namespace: failures}
spec:
  infrastructures: [{name: main, namespace: failures-dev, serviceAccountName: dev-deployer}]
---
apiVersion: reins.dev/v1beta1
kind: Environment
metadata: {name: prod, namespace: failures}
spec:
  type: Production
  infrastructures: [{name: main, namespace: failures-prod, serviceAccountName: prod-deployer}]
  variables: {image: "Not::An::Image", replicas: 1}
---
apiVersion: reins.dev/v1beta1
kind: Pipeline
metadata: {name: web, namespace: failures}
spec:
  timeout: 30m
  failureStrategies: # for steps and stages that have no strategy for the error
  - {errors: [Connectivity], action: Retry, retryCount: 3, retryIntervals: [10s, 1m], then: StageRollback}
  - {errors: [Authorization], action: ManualIntervention, timeout: 15m, then: StageRollback}
  stages:
  - name: dev
    services: [{name: web}]
    environments: [{name: dev}]
  - name: prod
    useFromStage: dev
    environments: [{name: prod}]
    steps:
    - name: deploy
      rollingDeploy: {}
      timeout: 5m
      failureStrategies:
      - {errors: [AllErrors], action: Retry, retryCount: 1, retryIntervals: [1s], then: PipelineRollback}
    - name: report # runs before the rollback
      when: {status: Failure}
      wait: {duration: 1s}
---
apiVersion: reins.dev/v1beta1
kind: PipelineRun
metadata: {name: web-1, namespace: failures}
spec:
  pipelineRef: {name: web}
  inputs: {version: "1"}
