# A path has no wildcard, so references below keys of your choosing are not here: those in `configFiles`, and in
# `artifacts` other than primary. docs/guides/gitops.md shows how to add them.
nameReference:
- kind: ConfigMap
  version: v1
  fieldSpecs:
  - {group: reins.dev, kind: Environment, path: spec/overrides/valuesFiles/configMapRef/name}
  - {group: reins.dev, kind: Pipeline, path: spec/stages/rollbackSteps/pipeline/inputsFrom/configMapRef/name}
  - {group: reins.dev, kind: Pipeline, path: spec/stages/rollbackSteps/script/files/configMapRef/name}
  - {group: reins.dev, kind: Pipeline, path: spec/stages/steps/pipeline/inputsFrom/configMapRef/name}
  - {group: reins.dev, kind: Pipeline, path: spec/stages/steps/script/files/configMapRef/name}
  - {group: reins.dev, kind: PipelineRun, path: spec/inputsFrom/configMapRef/name}
  - {group: reins.dev, kind: Service, path: spec/manifests/configMapRef/name}
  - {group: reins.dev, kind: Service, path: spec/manifests/patches/configMapRef/name}
  - {group: reins.dev, kind: Service, path: spec/valuesFiles/configMapRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/rollbackSteps/pipeline/inputsFrom/configMapRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/rollbackSteps/script/files/configMapRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/steps/pipeline/inputsFrom/configMapRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/steps/script/files/configMapRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/rollbackSteps/pipeline/inputsFrom/configMapRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/rollbackSteps/script/files/configMapRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/rollbackSteps/pipeline/inputsFrom/configMapRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/rollbackSteps/script/files/configMapRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/steps/pipeline/inputsFrom/configMapRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/steps/script/files/configMapRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/steps/pipeline/inputsFrom/configMapRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/steps/script/files/configMapRef/name}
  - {group: reins.dev, kind: Trigger, path: spec/inputsFrom/configMapRef/name}
- kind: Connector
  group: reins.dev
  fieldSpecs:
  - {group: reins.dev, kind: Environment, path: spec/infrastructures/connectorRef/name}
  - {group: reins.dev, kind: Environment, path: spec/notifications/connectorRef/name}
  - {group: reins.dev, kind: Environment, path: spec/overrides/valuesFiles/git/connectorRef/name}
  - {group: reins.dev, kind: Environment, path: spec/overrides/valuesFiles/helmRepository/connectorRef/name}
  - {group: reins.dev, kind: Environment, path: spec/overrides/valuesFiles/oci/connectorRef/name}
  - {group: reins.dev, kind: Pipeline, path: spec/notifications/connectorRef/name}
  - {group: reins.dev, kind: Pipeline, path: spec/stages/rollbackSteps/email/connectorRef/name}
  - {group: reins.dev, kind: Pipeline, path: spec/stages/rollbackSteps/gitUpdate/connectorRef/name}
  - {group: reins.dev, kind: Pipeline, path: spec/stages/rollbackSteps/http/connectorRef/name}
  - {group: reins.dev, kind: Pipeline, path: spec/stages/rollbackSteps/script/files/git/connectorRef/name}
  - {group: reins.dev, kind: Pipeline, path: spec/stages/rollbackSteps/verify/connectorRef/name}
  - {group: reins.dev, kind: Pipeline, path: spec/stages/rollbackSteps/verify/metrics/http/connectorRef/name}
  - {group: reins.dev, kind: Pipeline, path: spec/stages/steps/email/connectorRef/name}
  - {group: reins.dev, kind: Pipeline, path: spec/stages/steps/gitUpdate/connectorRef/name}
  - {group: reins.dev, kind: Pipeline, path: spec/stages/steps/http/connectorRef/name}
  - {group: reins.dev, kind: Pipeline, path: spec/stages/steps/script/files/git/connectorRef/name}
  - {group: reins.dev, kind: Pipeline, path: spec/stages/steps/verify/connectorRef/name}
  - {group: reins.dev, kind: Pipeline, path: spec/stages/steps/verify/metrics/http/connectorRef/name}
  - {group: reins.dev, kind: PipelineRun, path: spec/commit/connectorRef/name}
  - {group: reins.dev, kind: Service, path: spec/artifacts/primary/connectorRef/name}
  - {group: reins.dev, kind: Service, path: spec/manifests/git/connectorRef/name}
  - {group: reins.dev, kind: Service, path: spec/manifests/helmRepository/connectorRef/name}
  - {group: reins.dev, kind: Service, path: spec/manifests/oci/connectorRef/name}
  - {group: reins.dev, kind: Service, path: spec/manifests/patches/git/connectorRef/name}
  - {group: reins.dev, kind: Service, path: spec/manifests/patches/helmRepository/connectorRef/name}
  - {group: reins.dev, kind: Service, path: spec/manifests/patches/oci/connectorRef/name}
  - {group: reins.dev, kind: Service, path: spec/valuesFiles/git/connectorRef/name}
  - {group: reins.dev, kind: Service, path: spec/valuesFiles/helmRepository/connectorRef/name}
  - {group: reins.dev, kind: Service, path: spec/valuesFiles/oci/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/notifications/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/rollbackSteps/email/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/rollbackSteps/gitUpdate/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/rollbackSteps/http/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/rollbackSteps/script/files/git/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/rollbackSteps/verify/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/rollbackSteps/verify/metrics/http/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/steps/email/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/steps/gitUpdate/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/steps/http/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/steps/script/files/git/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/steps/verify/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/steps/verify/metrics/http/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/rollbackSteps/email/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/rollbackSteps/gitUpdate/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/rollbackSteps/http/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/rollbackSteps/script/files/git/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/rollbackSteps/verify/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/rollbackSteps/verify/metrics/http/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/rollbackSteps/email/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/rollbackSteps/gitUpdate/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/rollbackSteps/http/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/rollbackSteps/script/files/git/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/rollbackSteps/verify/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/rollbackSteps/verify/metrics/http/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/steps/email/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/steps/gitUpdate/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/steps/http/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/steps/script/files/git/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/steps/verify/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/steps/verify/metrics/http/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/steps/email/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/steps/gitUpdate/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/steps/http/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/steps/script/files/git/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/steps/verify/connectorRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/steps/verify/metrics/http/connectorRef/name}
  - {group: reins.dev, kind: Trigger, path: spec/git/connectorRef/name}
  - {group: reins.dev, kind: Trigger, path: spec/image/connectorRef/name}
  - {group: reins.dev, kind: Trigger, path: spec/pullRequest/connectorRef/name}
- kind: Environment
  group: reins.dev
  fieldSpecs:
  - {group: reins.dev, kind: DeploymentRecord, path: spec/environment}
  - {group: reins.dev, kind: Pipeline, path: spec/stages/environments/name}
  - {group: reins.dev, kind: PipelineRun, path: spec/promote/from}
  - {group: reins.dev, kind: PipelineRun, path: spec/promote/to}
  - {group: reins.dev, kind: PipelineRun, path: spec/rollback/environment}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/environments/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/environments/name}
- kind: Pipeline
  group: reins.dev
  fieldSpecs:
  - {group: reins.dev, kind: Pipeline, path: spec/stages/rollbackSteps/pipeline/name}
  - {group: reins.dev, kind: Pipeline, path: spec/stages/steps/pipeline/name}
  - {group: reins.dev, kind: PipelineRun, path: spec/pipelineRef/name}
  - {group: reins.dev, kind: Release, path: spec/pipelineRef/name}
  - {group: reins.dev, kind: Service, path: spec/pipelineRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/rollbackSteps/pipeline/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/steps/pipeline/name}
  - {group: reins.dev, kind: Template, path: spec/versions/rollbackSteps/pipeline/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/rollbackSteps/pipeline/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/steps/pipeline/name}
  - {group: reins.dev, kind: Template, path: spec/versions/steps/pipeline/name}
  - {group: reins.dev, kind: Trigger, path: spec/pipelineRef/name}
- kind: PipelineRun
  group: reins.dev
  fieldSpecs:
  - {group: reins.dev, kind: RunAction, path: spec/runRef/name}
- kind: Secret
  version: v1
  fieldSpecs:
  - {group: reins.dev, kind: Connector, path: spec/secretRef/name}
  - {group: reins.dev, kind: Trigger, path: spec/pullRequest/secretRef/name}
  - {group: reins.dev, kind: Trigger, path: spec/webhook/secretRef/name}
- kind: Service
  group: reins.dev
  fieldSpecs:
  - {group: reins.dev, kind: DeploymentRecord, path: spec/service}
  - {group: reins.dev, kind: Environment, path: spec/freeze/services}
  - {group: reins.dev, kind: Environment, path: spec/overrides/service}
  - {group: reins.dev, kind: Pipeline, path: spec/stages/rollbackSteps/pipeline/name}
  - {group: reins.dev, kind: Pipeline, path: spec/stages/services/name}
  - {group: reins.dev, kind: Pipeline, path: spec/stages/steps/pipeline/name}
  - {group: reins.dev, kind: PipelineRun, path: spec/pipelineRef/name}
  - {group: reins.dev, kind: PipelineRun, path: spec/promote/service}
  - {group: reins.dev, kind: PipelineRun, path: spec/rollback/service}
  - {group: reins.dev, kind: Release, path: spec/pipelineRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/rollbackSteps/pipeline/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/services/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/steps/pipeline/name}
  - {group: reins.dev, kind: Template, path: spec/versions/rollbackSteps/pipeline/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/rollbackSteps/pipeline/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/services/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/steps/pipeline/name}
  - {group: reins.dev, kind: Template, path: spec/versions/steps/pipeline/name}
  - {group: reins.dev, kind: Trigger, path: spec/pipelineRef/name}
- kind: ServiceAccount
  version: v1
  fieldSpecs:
  - {group: reins.dev, kind: Connector, path: spec/identity/serviceAccountName}
  - {group: reins.dev, kind: Environment, path: spec/infrastructures/serviceAccountName}
  - {group: reins.dev, kind: Environment, path: spec/onDemand/serviceAccountName}
- kind: Template
  group: reins.dev
  fieldSpecs:
  - {group: reins.dev, kind: Pipeline, path: spec/stages/rollbackSteps/template/name}
  - {group: reins.dev, kind: Pipeline, path: spec/stages/steps/template/name}
  - {group: reins.dev, kind: Pipeline, path: spec/stages/template/name}
  - {group: reins.dev, kind: Pipeline, path: spec/template/name}
  - {group: reins.dev, kind: Service, path: spec/pipelineRef/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/rollbackSteps/template/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/steps/template/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/stages/template/name}
  - {group: reins.dev, kind: Template, path: spec/versions/pipeline/template/name}
  - {group: reins.dev, kind: Template, path: spec/versions/rollbackSteps/template/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/rollbackSteps/template/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/steps/template/name}
  - {group: reins.dev, kind: Template, path: spec/versions/stage/template/name}
  - {group: reins.dev, kind: Template, path: spec/versions/steps/template/name}
