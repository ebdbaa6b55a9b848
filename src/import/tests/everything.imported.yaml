# f:5: connector.spec: Harness exports no credential; create the Secret code, with the keys username and password
# f:14: variables.value: create the Secret db-password, with the key value and the label reins.dev/readable: "true"
# f:29: spec.files: these are in Harness's File Store; put them in the ConfigMap web-shop-settings, or move them to Git
# f:44: manifests.manifest: the release's name changes; to carry on a live release, set releaseName to its name
# f:47: spec.connectorRef: create the Connector charts, of type HelmRepository, or remove connectorRef if it is public
# f:47: spec.connectorRef: the address is in Harness's connector; import that too, or replace https://charts.invalid
# f:58: spec.connectorRef: create the Connector eu-cluster, of type Kubernetes; or, for the operator's own cluster, set serviceAccountName in its place
# f:103: pipeline.notificationRules: it has no event that Reins tells of, and is left out; add it to notifications
# f:105: stages.stage: the CI stage build is now a manual one, since Reins builds no code; replace it, or do its work by hand
# f:132: step.spec: Harness keeps the queries elsewhere; create the Connector metrics, and write the step's metrics
# f:138: approvers.userGroups: sre must now be a Kubernetes group; rename it or create it
# f:233: manifests.manifest: the release's name changes; to carry on a live release, set releaseName to its name
# f:236: spec.connectorRef: create the Connector oci, of type HelmRepository, or remove connectorRef if it is public
# f:236: spec.connectorRef: the address is in Harness's connector; import that too, or replace oci://charts.invalid
# f:331: source.spec: create the Secret release-push, and point the sender's webhook at Reins, for these events only
apiVersion: v1
kind: ConfigMap
metadata:
  name: release-both
data:
  stages.live.services.web-shop.artifactSource: image
  stages.live.services.web-shop.artifacts.primary.tag: "1.20"
  stages.live.services.web-shop.variables.app_branch: main
  stages.live.steps.try_canary.canaryDeploy.percentage: "20"
  tier: small
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: release-usual
data:
  stages.live.services.web-shop.artifactSource: image
  stages.live.services.web-shop.artifacts.primary.tag: "1.20"
  stages.live.services.web-shop.variables.app_branch: main
  stages.live.steps.try_canary.canaryDeploy.percentage: "20"
  tier: small
---
apiVersion: reins.dev/v1beta1
kind: Connector
metadata:
  name: code
spec:
  secretRef:
    name: code
  type: Git
  url: https://git.example.com/acme
---
apiVersion: reins.dev/v1beta1
kind: Environment
metadata:
  name: prod
spec:
  infrastructures:
  - name: eu
    connectorRef:
      name: eu-cluster
    namespace: shop
  overrides:
  - service: queue
    valuesFiles:
    - inline:
        big.yaml: 'size: 3'
      path: big.yaml
  - infrastructure: eu
    service: web-shop
    variables:
      debug: "no"
  type: Production
  variables:
    region: eu
---
apiVersion: reins.dev/v1beta1
kind: Environment
metadata:
  name: qa
spec:
  infrastructures:
  - name: old
    connectorRef:
      name: eu-cluster
    namespace: qa
  type: PreProduction
  variables:
    harness_env_identifier: QA
---
apiVersion: reins.dev/v1beta1
kind: Pipeline
metadata:
  name: release
spec:
  allowStageExecutions: true
  variables:
    tier: <+input>.allowedValues(small,large)
    trigger_branch: <+input>
  stages:
  - name: build
    manual: true
    steps:
    - name: to_do
      script:
        env:
          TO_DO: The CI stage build was not imported, since Reins builds no code. Do its work
            by hand.
        run: echo "$TO_DO"
  - name: live
    services:
    - name: web-shop
    environments:
    - name: prod
      infrastructures:
      - eu
    failureStrategies:
    - errors:
      - Timeout
      action: Retry
      retryCount: 2
      retryIntervals:
      - 5s
      then: Abort
    when:
      condition: <+pipeline.variables.trigger_branch> == "main"
      status: Success
    steps:
    - name: migrate
      apply:
        paths:
        - job.yaml
    - name: try_canary
      canaryDeploy:
        percentage: <+input>
    - name: try_ping
      template:
        name: probe
        version: "1.0"
        inputs:
          steps.step.http.url: https://web.example.com
    - name: try_judge
      parallel: true
      verify:
        connectorRef:
          name: metrics
        duration: 5m
        metrics:
        - name: errors
          failAbove: 0
          query: write_the_query_here
    - name: ask
      approval:
        approvers:
          groups:
          - sre
        disallowExecutor: true
        inputs:
          ticket: none
        message: Ship <+stage.steps.try_ping_step.output.id>?
        minimumCount: 2
    - name: all
      rollingDeploy:
        skipDryRun: true
      timeout: 1h30m
    - name: grow
      matrix:
        axes:
          part:
          - web
          - api
        exclude:
        - part: api
      maxConcurrency: 1
      scale:
        count: 0
        workload: Deployment/<+matrix.part>
    - name: mark
      patch:
        patch: 'spec: {paused: false}'
        type: Merge
        workload: Deployment/web
    - name: bounce
      restart:
        workload: Deployment/api
    - name: clean
      delete:
        resources:
        - Job/seed
    - name: tell
      script:
        env:
          EXPR_OUTPUT_APPROVERINPUTS_TICKET: <+stage.steps.ask.output.ticket>
          LEVEL: <+pipeline.variables.tier>
        image: bash:5
        outputs:
        - said
        run: |
          #!/usr/bin/env bash
          line=''"${EXPR_OUTPUT_APPROVERINPUTS_TICKET}"''
          said="${line}"
    rollbackSteps:
    - name: undo
      rollingRollback: {}
      when:
        status: Always
  - name: again
    inputs:
      services.web-shop.artifacts.primary.tag: "9"
      services.web-shop.variables.app_branch: next
    template:
      name: roll
      version: v1
      inputs:
        environments.0.infrastructures.0: eu
        environments.0.name: prod
        services.0.name: web-shop
        variables.note: second
  - name: old
    useFromStage: live
    environments:
    - name: qa
      infrastructures:
      - old
    parallel: true
    steps:
    - name: all
      rollingDeploy: {}
  - name: after
    steps:
    - name: run
      pipeline:
        name: smoke
        inputs:
          host: web
      timeout: 1d
---
apiVersion: reins.dev/v1beta1
kind: Pipeline
metadata:
  name: smoke
spec:
  variables:
    host: <+input>
  stages:
  - name: rest
    matrix:
      axes:
        iteration:
        - 0
        - 1
    steps:
    - name: nap
      wait:
        duration: 10s
---
apiVersion: reins.dev/v1beta1
kind: Pipeline
metadata:
  name: weekly
spec:
  template:
    name: fleet
    version: v1
    inputs:
      stages.all.environments.1.infrastructures.0: eu
      stages.all.steps.then.template.inputs.steps.nap.wait.duration: 1m
      template.variables.reason: routine
---
apiVersion: reins.dev/v1beta1
kind: Service
metadata:
  name: api
spec:
  artifacts:
    primary:
      imagePath: acme/api
      tagRegex: ^v2
  manifests:
    git:
      connectorRef:
        name: code
      paths:
      - deploy/overlays/prod
      ref: v2
      url: https://git.example.com/acme/api
    patches:
    - git:
        connectorRef:
          name: code
        ref: main
        url: https://git.example.com/acme/config
      path: api.yaml
    renderer: Kustomize
---
apiVersion: reins.dev/v1beta1
kind: Service
metadata:
  name: cache
spec:
  manifests:
    helmRepository:
      version: "2.0"
      chart: cache
      connectorRef:
        name: charts
      url: https://charts.invalid
    renderer: HelmRelease
---
apiVersion: reins.dev/v1beta1
kind: Service
metadata:
  name: queue
spec:
  manifests:
    helmRepository:
      chart: queue
      connectorRef:
        name: oci
      url: oci://charts.invalid/charts
    renderer: Helm
---
apiVersion: reins.dev/v1beta1
kind: Service
metadata:
  name: web-shop
spec:
  artifactSource: <+input>.default(image)
  artifactSources:
    image:
      imagePath: ghcr.io/acme/web
      tag: <+input>
  artifacts:
    proxy:
      imagePath: gcr.io/acme/proxy
      tag: "1.10"
  configFiles:
    settings:
      configMapRef:
        name: web-shop-settings
      path: settings.json
  manifests:
    git:
      connectorRef:
        name: code
      paths:
      - k8s/templates
      ref: <+serviceVariables.app_branch>
      url: https://git.example.com/acme/web
  valuesFiles:
  - path: k8s/values.yaml
  - inline:
      extra.yaml: |
        tag: <+artifact.tag>
    path: extra.yaml
  variables:
    app_branch: <+input>
    harness_service_identifier: Web_Shop
    password: <+secrets.getValue("db-password/value")>
    replicas: <+input>.default(2).number()
---
apiVersion: reins.dev/v1beta1
kind: Template
metadata:
  name: fleet
spec:
  versions:
  - version: v1
    pipeline:
      variables:
        reason: <+input>
      stages:
      - name: all
        services:
        - name: api
        - name: queue
        environments:
        - name: qa
          infrastructures:
          - '*'
        - name: prod
          infrastructures:
          - <+input>
        maxConcurrency: 1
        steps:
        - name: main_roll
          rollingDeploy: {}
        - name: then
          template:
            name: rest
            inputs:
              steps.nap.wait.duration: <+input>
        rollbackSteps:
        - name: undo
          rollingRollback: {}
---
apiVersion: reins.dev/v1beta1
kind: Template
metadata:
  name: probe
spec:
  versions:
  - version: "1.0"
    steps:
    - name: step
      http:
        assertion: <+httpResponseCode> == 200
        headers:
          Accept: application/json
        method: GET
        outputs:
          id: <+json.select("id", httpResponseBody)>
        url: <+input>
      timeout: 30s
---
apiVersion: reins.dev/v1beta1
kind: Template
metadata:
  name: rest
spec:
  versions:
  - version: v1
    steps:
    - name: nap
      wait:
        duration: <+input>
---
apiVersion: reins.dev/v1beta1
kind: Template
metadata:
  name: roll
spec:
  versions:
  - version: v1
    stage:
      services:
      - name: <+input>
      environments:
      - name: <+input>
        infrastructures:
        - <+input>
      variables:
        note: <+input>
      steps:
      - name: stage
        blueGreenDeploy:
          prune: true
      - name: swap
        blueGreenSwap: {}
      - name: down
        blueGreenScaleDown: {}
---
apiVersion: reins.dev/v1beta1
kind: Trigger
metadata:
  name: release-push
spec:
  concurrency: Replace
  inputs:
    trigger_branch: <+trigger.branch>
  inputsFrom:
  - configMapRef:
      name: release-usual
  pipelineRef:
    name: release
  webhook:
    condition: <+trigger.branch> =~ ["main", "next"]
    secretRef:
      name: release-push
---
apiVersion: reins.dev/v1beta1
kind: Trigger
metadata:
  name: smoke-built
spec:
  image:
    imagePath: acme/web
    tagRegex: ^v1\.
  inputs:
    host: <+trigger.tag>
  pipelineRef:
    name: smoke
---
apiVersion: reins.dev/v1beta1
kind: Trigger
metadata:
  name: smoke-nightly
spec:
  cron:
    schedule: 30 2 * * 1-5
  pipelineRef:
    name: smoke
  suspend: true
