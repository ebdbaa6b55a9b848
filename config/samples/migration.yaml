# Migrates the database before each rollout, and checks the release with a script after it.
# Change the run's name and tag to deploy again: the Job is made anew each time.
apiVersion: v1
kind: Namespace
metadata: {name: migration}
---
apiVersion: v1
kind: Namespace
metadata: {name: migration-prod}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: prod-deployer, namespace: migration}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer, namespace: migration-prod}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: prod-deployer, namespace: migration}]
---
apiVersion: reins.dev/v1beta1
kind: Service
metadata: {name: web, namespace: migration}
spec:
  artifacts:
    primary: {imagePath: busybox, tag: <+input>}
  values:
    image: <+artifacts.primary.image>
  manifests:
    inline:
      # Its first line keeps this file out of rollingDeploy.
      migrate.yaml: |
        # harness.io/skip-file-for-deploy
        apiVersion: batch/v1
        kind: Job
        metadata: {name: migrate}
        spec:
          backoffLimit: 0
          template:
            spec:
              restartPolicy: Never
              containers:
              - name: migrate
                image: {{ .Values.image }}
                command: [echo, the schema is current]
      web.yaml: |
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web}
        spec:
          selector:
            matchLabels: {app: web}
          template:
            metadata:
              labels: {app: web}
            spec:
              terminationGracePeriodSeconds: 1
              containers:
              - name: web
                image: {{ .Values.image }}
                command: [httpd, -f, -p, "8080"]
---
apiVersion: reins.dev/v1beta1
kind: Environment
metadata: {name: prod, namespace: migration}
spec:
  infrastructures:
  - {name: main, namespace: migration-prod, serviceAccountName: prod-deployer}
---
apiVersion: reins.dev/v1beta1
kind: Pipeline
metadata: {name: web, namespace: migration}
spec:
  stages:
  - name: prod
    services: [{name: web}]
    environments: [{name: prod}]
    steps:
    - diff: {}
    - name: migrate
      apply: {paths: [migrate.yaml]}
    - rollingDeploy: {}
    - name: smoke
      script:
        env: {SERVICE: <+service.name>, TAG: <+artifacts.primary.tag>}
        run: |
          echo "a real check would call $SERVICE here"
          CHECKED="$SERVICE $TAG"
        outputs: [CHECKED]
---
apiVersion: reins.dev/v1beta1
kind: PipelineRun
metadata: {name: web-1, namespace: migration}
spec:
  pipelineRef: {name: web}
  inputs: {tag: "1"}
