# Generated from src/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pipelineruns.reins.dev
spec:
  group: reins.dev
  names:
    categories:
    - reins
    kind: PipelineRun
    plural: pipelineruns
    shortNames:
    - rrun
    singular: pipelinerun
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.pipelineRef.name
      name: Pipeline
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.currentStage
      name: Stage
      type: string
    - jsonPath: .status.progress
      name: Progress
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      type: string
    - jsonPath: .spec.description
      name: Description
      priority: 1
      type: string
    - jsonPath: .spec.rollback.service
      name: Rollback
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Created
      priority: 1
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A PipelineRun is one execution of a Pipeline, or one rollback.
        properties:
          spec:
            description: The spec says which Pipeline to run and with which inputs,
              or what to promote or roll back. It cannot be changed.
            properties:
              commit:
                description: The commit that has started the run, which gets its status.
                  A Connector's commitStatus must allow that.
                properties:
                  connectorRef:
                    description: The Connector that reports. The default is the one
                      with commitStatus whose url covers the repository most closely.
                    properties:
                      name:
                        description: The object's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  sha:
                    description: The commit's full hash.
                    maxLength: 64
                    pattern: ^([0-9a-f]{40}|[0-9a-f]{64})$
                    type: string
                  url:
                    description: The repository's URL.
                    maxLength: 2000
                    minLength: 1
                    type: string
                required:
                - sha
                - url
                type: object
              description:
                description: What the run is for, in plain text. Reins only shows
                  it.
                maxLength: 2000
                type: string
              inputs:
                additionalProperties:
                  type: string
                description: |-
                  Values for the <+input> fields, as strings. A key is an input's full name, or any dotted suffix that fits only
                  one input. A Service's name before the suffix, as in web.tag, picks that Service's input.
                maxProperties: 1000
                type: object
              inputsFrom:
                description: |-
                  ConfigMaps that hold inputs. A later one wins over an earlier one, and the field inputs wins over all. Keys that
                  name no input are ignored.
                items:
                  description: A set of inputs.
                  properties:
                    configMapRef:
                      description: A ConfigMap whose keys name inputs.
                      properties:
                        name:
                          description: The object's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                  required:
                  - configMapRef
                  type: object
                maxItems: 20
                type: array
              origin:
                description: Reins sets this on a run that retries or rolls back a
                  finished one.
                properties:
                  action:
                    description: The action, which is Retry or Rollback.
                    enum:
                    - Approve
                    - Reject
                    - Start
                    - Schedule
                    - Unschedule
                    - Defer
                    - Restore
                    - Retry
                    - Rollback
                    - Pause
                    - Resume
                    - Cancel
                    - MarkAsSuccess
                    - Ignore
                    - BypassFreeze
                    - Comment
                    type: string
                  actionRef:
                    description: The RunAction that asked for the new run.
                    properties:
                      name:
                        description: The object's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  runRef:
                    description: The finished run.
                    properties:
                      name:
                        description: The run's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                      uid:
                        description: The run's UID. It keeps the action from reaching
                          another run of the same name.
                        maxLength: 64
                        type: string
                    required:
                    - name
                    type: object
                  target:
                    description: The action's target.
                    type: string
                required:
                - action
                - actionRef
                - runRef
                type: object
              parent:
                description: Reins sets this on a nested run.
                properties:
                  depth:
                    description: The number of runs that this one is nested in.
                    format: int64
                    maximum: 100
                    minimum: 0
                    type: integer
                  inDeployStage:
                    description: Whether the parent's step is in a deploy stage. If
                      so, the nested run may not deploy.
                    type: boolean
                  name:
                    description: The name of the run whose step made this one.
                    type: string
                  rank:
                    description: The parent run's rank, which this run shares.
                    type: string
                  uid:
                    description: The parent run's UID.
                    type: string
                required:
                - name
                - uid
                type: object
              pipelineRef:
                description: The Pipeline to run, or a Service that names its Pipeline.
                properties:
                  name:
                    description: The object's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              pipelineSpec:
                description: A Pipeline's spec, to try in place of the stored one.
                  The caller needs the RBAC verb update on that Pipeline.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              promote:
                description: |-
                  Deploy to one Environment what is live in another. You can leave out pipelineRef if only one Pipeline deploys the
                  Service there.
                properties:
                  from:
                    description: The Environment where the version is live.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  fromInfrastructure:
                    description: The infrastructure to take the version from. You
                      can leave it out if all of them run the same version.
                    maxLength: 63
                    pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                    type: string
                  revision:
                    description: |-
                      The revision that you expect to be live there. If another one is, the run fails before it changes anything.
                      Among several infrastructures, it is the revision of the first that has the Service.
                    format: int64
                    minimum: 1
                    type: integer
                  service:
                    description: The Service's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  to:
                    description: The Environment to deploy it to.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - from
                - service
                - to
                type: object
                x-kubernetes-validations:
                - message: from and to are the same; name two Environments
                  rule: self.from != self.to
              release:
                description: Reins sets this on each run of a Release.
                properties:
                  created:
                    description: The time at which the Release was created.
                    format: date-time
                    type: string
                  lifecycle:
                    description: Whether the run is the Release's lifecycle run, as
                      opposed to a run nested in it.
                    type: boolean
                  name:
                    description: The Release's name.
                    type: string
                  uid:
                    description: The Release's UID.
                    type: string
                  version:
                    description: The Release's version.
                    type: string
                required:
                - created
                - name
                - uid
                - version
                type: object
              rollback:
                description: Deploy a stored revision again, with no Pipeline. The
                  caller needs the RBAC verb rollback on PipelineRuns.
                properties:
                  environment:
                    description: The Environment's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  fromRevision:
                    description: |-
                      Cancel the run unless this revision is live. 0 stands for none. The default is the one that is live when the run
                      starts.
                    format: int64
                    minimum: 0
                    type: integer
                  infrastructure:
                    description: The infrastructure's name. You can leave it out if
                      the Environment has only one.
                    maxLength: 63
                    pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                    type: string
                  service:
                    description: The Service's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  toRevision:
                    description: The revision to deploy. The default is the version
                      before the live one, and never one that was rolled back from.
                    format: int64
                    minimum: 1
                    type: integer
                required:
                - environment
                - service
                type: object
              stages:
                description: Run only these stages. The Pipeline must set allowStageExecutions.
                items:
                  maxLength: 63
                  pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                  type: string
                maxItems: 100
                minItems: 1
                type: array
              startAt:
                description: Do not start before this time. Reins reads the definitions
                  only then.
                format: date-time
                type: string
              triggeredBy:
                description: The person who started the run. An admission policy checks
                  that this is the caller.
                maxLength: 320
                minLength: 1
                type: string
              ttlAfterFinished:
                description: |-
                  Delete the run this long after it ends, unless Flux, Argo CD or Helm would create it again. By default, the run
                  is kept.
                maxLength: 40
                pattern: ^([0-9]{1,9}(ms|[smhdw]) *)+$
                type: string
            type: object
            x-kubernetes-validations:
            - message: a run's spec is immutable; create a run with another name
              rule: self == oldSelf
            - message: set exactly one of pipelineRef and rollback; promote goes with
                pipelineRef, or in its place
              rule: (has(self.pipelineRef) || has(self.promote)) != has(self.rollback)
            - message: pipelineSpec needs pipelineRef for its name, and cannot go
                with promote
              rule: '!has(self.pipelineSpec) || has(self.pipelineRef) && !has(self.promote)'
            - message: a promotion picks its own stages; remove stages
              rule: '!(has(self.promote) && has(self.stages))'
            - message: a rollback deploys what is stored; remove inputs, inputsFrom
                and stages
              rule: '!has(self.rollback) || !(has(self.inputs) || has(self.inputsFrom)
                || has(self.stages))'
          status:
            default:
              conditions:
              - lastTransitionTime: "1970-01-01T00:00:00Z"
                message: waiting for the operator
                reason: Pending
                status: Unknown
                type: Ready
              - lastTransitionTime: "1970-01-01T00:00:00Z"
                message: waiting for the operator
                reason: Pending
                status: "True"
                type: Reconciling
              message: waiting for the operator
              observedGeneration: -1
              phase: Pending
            description: The status says how far the run has come.
            properties:
              actions:
                description: The last 30 actions that were applied, oldest first.
                  The RunActions are the complete record.
                items:
                  description: This records an action that was applied.
                  properties:
                    action:
                      description: The action that was asked for.
                      enum:
                      - Approve
                      - Reject
                      - Start
                      - Schedule
                      - Unschedule
                      - Defer
                      - Restore
                      - Retry
                      - Rollback
                      - Pause
                      - Resume
                      - Cancel
                      - MarkAsSuccess
                      - Ignore
                      - BypassFreeze
                      - Comment
                      type: string
                    message:
                      description: What the action did.
                      type: string
                    name:
                      description: The RunAction's name.
                      type: string
                    reason:
                      description: The reason that the user gave.
                      type: string
                    target:
                      description: The stage or step that it was applied to.
                      type: string
                    time:
                      description: The time of the action.
                      format: date-time
                      type: string
                    uid:
                      description: The RunAction's UID.
                      type: string
                    user:
                      description: The user who sent the action.
                      type: string
                  required:
                  - action
                  - name
                  - time
                  - uid
                  - user
                  type: object
                type: array
              approvals:
                description: The Environments' approvals that stages have asked for.
                items:
                  description: This is one Environment's approval of one stage. It
                    covers all the stage's instances in that Environment.
                  properties:
                    deadline:
                      description: The time at which the approval times out. It is
                        set only while the stage waits.
                      format: date-time
                      type: string
                    environment:
                      description: The Environment's name.
                      type: string
                    stage:
                      description: The stage's name in the Pipeline.
                      type: string
                    startTime:
                      description: The time at which the approval was asked for.
                      format: date-time
                      type: string
                    votes:
                      description: The approvals and rejections so far.
                      items:
                        description: An approval or a rejection, and who gave it.
                        properties:
                          action:
                            description: The vote, which is Approve or Reject.
                            enum:
                            - Approve
                            - Reject
                            - Start
                            - Schedule
                            - Unschedule
                            - Defer
                            - Restore
                            - Retry
                            - Rollback
                            - Pause
                            - Resume
                            - Cancel
                            - MarkAsSuccess
                            - Ignore
                            - BypassFreeze
                            - Comment
                            type: string
                          group:
                            description: The group that made the user an approver.
                            type: string
                          reason:
                            description: The reason that the user gave.
                            type: string
                          time:
                            description: The time of the vote.
                            format: date-time
                            type: string
                          user:
                            description: The user who voted.
                            type: string
                        required:
                        - action
                        - time
                        - user
                        type: object
                      type: array
                  required:
                  - environment
                  - stage
                  - startTime
                  type: object
                type: array
              commitStatus:
                description: What the run has reported to the commit in its spec.
                properties:
                  connector:
                    description: The Connector that reports. It is not set if the
                      run may not report.
                    type: string
                  context:
                    description: The status's name in the repository.
                    type: string
                  done:
                    description: Whether Reins has nothing more to report.
                    type: boolean
                  message:
                    description: Why the latest state has not been reported.
                    type: string
                  state:
                    description: The last state that the server has accepted.
                    enum:
                    - Pending
                    - Success
                    - Failure
                    - Cancelled
                    type: string
                  time:
                    description: The time at which it did.
                    format: date-time
                    type: string
                type: object
              completionTime:
                description: The time at which the run ended.
                format: date-time
                type: string
              conditions:
                description: |-
                  Reconciling is true while the run is active, Ready after a success, Stalled after any other end, and Finished
                  after every end.
                items:
                  description: A condition describes one aspect of the object's state.
                  properties:
                    lastTransitionTime:
                      description: The time at which the status last changed.
                      format: date-time
                      type: string
                    message:
                      default: ""
                      description: The cause, as a message for people.
                      type: string
                    reason:
                      description: The cause, in one word.
                      type: string
                    status:
                      description: The status, which is True, False or Unknown.
                      type: string
                    type:
                      description: The type, such as Ready, Reconciling, Stalled,
                        Finished, Drifted or Healthy.
                      type: string
                  required:
                  - lastTransitionTime
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              currentStage:
                description: The stage that is active, or the one where the run ended.
                type: string
              deadline:
                description: The time at which the run times out.
                format: date-time
                type: string
              freezeBypassedBy:
                description: The user who let the run pass freezes.
                type: string
              halt:
                description: Why the whole run is ending.
                properties:
                  action:
                    description: The action that Reins takes.
                    enum:
                    - StageRollback
                    - PipelineRollback
                    - Retry
                    - Ignore
                    - MarkAsSuccess
                    - MarkAsFailure
                    - Abort
                    - ManualIntervention
                    type: string
                  message:
                    description: The cause, as a message for people.
                    type: string
                  reason:
                    description: The cause, in one word.
                    type: string
                  step:
                    description: The step that the message is about.
                    type: string
                  total:
                    description: Whether Reins also stops the stages and steps that
                      are meant to run after a failure.
                    type: boolean
                required:
                - action
                - reason
                type: object
              inputSets:
                description: The input sets as the run read them, in the order of
                  inputsFrom. A retry uses the same.
                items:
                  description: This names one revision of an input set. It tells nothing
                    of the values, which may be secret.
                  properties:
                    name:
                      description: The ConfigMap's name.
                      type: string
                    revision:
                      description: The ConfigMap's resourceVersion.
                      type: string
                    uid:
                      description: The ConfigMap's UID.
                      type: string
                  required:
                  - name
                  - revision
                  - uid
                  type: object
                type: array
              inputSetsCopy:
                description: A copy of those input sets, if the run ended without
                  a plan. It is stored in Secrets that the run owns.
                properties:
                  hash:
                    description: The SHA-256 of the content.
                    type: string
                  parts:
                    description: The number of Secrets that hold the content.
                    format: int64
                    minimum: 0
                    type: integer
                required:
                - hash
                - parts
                type: object
              message:
                description: What the run waits for, or why it failed.
                type: string
              notifications:
                description: The last 40 notifications, oldest first.
                items:
                  description: This records one message to one Connector.
                  properties:
                    channel:
                      description: The Slack channel.
                      type: string
                    connector:
                      description: The Connector that the message is sent to.
                      type: string
                    event:
                      description: The event that the message reports.
                      enum:
                      - Started
                      - Succeeded
                      - Failed
                      - RolledBack
                      - Cancelled
                      - ApprovalWaiting
                      - InterventionWaiting
                      type: string
                    message:
                      description: The message that the run, or the waiting stage
                        or step, had at that time.
                      type: string
                    number:
                      description: The message's number within the run.
                      format: int64
                      minimum: 0
                      type: integer
                    result:
                      description: The word Sent, or the reason why Reins gave up.
                        It is not set while Reins is still trying.
                      type: string
                    target:
                      description: The stage or step that waits.
                      type: string
                    time:
                      description: The time of the event.
                      format: date-time
                      type: string
                    to:
                      description: The addresses that an email goes to.
                      items:
                        type: string
                      type: array
                  required:
                  - connector
                  - event
                  - number
                  - time
                  type: object
                type: array
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              packedStages:
                description: The whole entries of a run with over 200 stage instances
                  or 1,000 steps.
                properties:
                  data:
                    description: The entries as a JSON list, gzipped and in base64.
                    type: string
                  format:
                    description: The version of this form, which is 1.
                    format: int64
                    minimum: 0
                    type: integer
                required:
                - data
                - format
                type: object
              pausedBy:
                description: The user who paused the run. Nothing new starts until
                  a Resume action.
                type: string
              phase:
                default: Pending
                description: The state of the run. RolledBack means that it failed
                  after a write, and that the target is as it was before.
                enum:
                - Pending
                - Running
                - Waiting
                - RollingBack
                - Succeeded
                - Failed
                - RolledBack
                - Cancelled
                - Skipped
                - Deferred
                type: string
              plan:
                description: The run's plan, which is its copy of the definitions.
                  It is stored in Secrets that the run owns.
                properties:
                  hash:
                    description: The SHA-256 of the content.
                    type: string
                  parts:
                    description: The number of Secrets that hold the content.
                    format: int64
                    minimum: 0
                    type: integer
                required:
                - hash
                - parts
                type: object
              progress:
                description: How many steps are done, out of all steps.
                type: string
              rank:
                description: |-
                  The run's position in the order in which runs get locks. As text, the rank of a later run sorts after that of an
                  earlier one.
                type: string
              reason:
                description: Why the run waits or has ended, in one word.
                type: string
              stages:
                description: One entry for each stage instance. If packedStages is
                  set, each has only name, stage, wave, phase and reason.
                items:
                  description: 'This says how far a stage instance has come. Its fields
                    are in the reference: after, artifacts, attempts, beforeGates,
                    chart, cleanupSteps, cluster, commit, completionTime, connector,
                    deadline, deployedBy, environment, halt, holdsApproval, holdsLock,
                    host, infrastructure, lastLogLines, lockstep, matrix, message,
                    name, namespace, phase, reason, released, rollbackSteps, scheduledAt,
                    service, serviceAccountName, stage, startTime, step, steps, template,
                    unhealthy, unwinding, wave.'
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              startTime:
                description: The time at which the run saved its plan and started.
                format: date-time
                type: string
              template:
                description: The Template that gave the Pipeline's stages, as NAME@VERSION.
                type: string
              trace:
                description: The run's OpenTelemetry trace, if the operator sends
                  traces.
                properties:
                  id:
                    description: The trace's ID.
                    type: string
                  parentSpanId:
                    description: The ID of the span that started the run, in CI or
                      in the parent run.
                    type: string
                  result:
                    description: Sent, NotSampled, or the reason why Reins gave up.
                      It is not set until the spans of the ended run are dealt with.
                    type: string
                required:
                - id
                type: object
              type:
                description: The kind of run. A Runbook is a run without a deploy
                  stage.
                enum:
                - Deployment
                - Runbook
                - Nested
                - ReleaseLifecycle
                type: string
            type: object
        required:
        - spec
        title: PipelineRun
        type: object
    served: true
    storage: true
    subresources:
      status: {}
