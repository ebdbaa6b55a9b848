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
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A PipelineRun is one execution of a Pipeline.
        properties:
          spec:
            description: Which Pipeline to run, with which inputs. It cannot be changed.
            properties:
              inputs:
                additionalProperties:
                  type: string
                description: Values for the <+input> fields, as strings. A key is
                  an input's full name or any dotted suffix that fits one.
                maxProperties: 1000
                type: object
              inputsFrom:
                description: Input sets. A later one wins, inputs win over all, and
                  their spare keys are ignored.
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
                description: Set by Reins on a run that retries or rolls back a finished
                  one.
                properties:
                  action:
                    description: Retry or Rollback.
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
                    description: The RunAction that asked for it.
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
                        description: The run's UID, so that another run of the same
                          name is not meant.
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
                description: Set by Reins on a nested run.
                properties:
                  depth:
                    description: How many runs are above this one.
                    format: int64
                    maximum: 100
                    minimum: 0
                    type: integer
                  inDeployStage:
                    description: Whether that step is in a deploy stage, where a nested
                      run may not deploy.
                    type: boolean
                  name:
                    description: The name of the run whose step made this one.
                    type: string
                  rank:
                    description: That run's place among runs, which this one shares.
                    type: string
                  uid:
                    description: That run's UID.
                    type: string
                required:
                - name
                - uid
                type: object
              pipelineRef:
                description: The Pipeline to run.
                properties:
                  name:
                    description: The object's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              release:
                description: Set by Reins on each run of a Release.
                properties:
                  created:
                    description: When it was created.
                    format: date-time
                    type: string
                  lifecycle:
                    description: Whether the run is its lifecycle run, and not one
                      that was nested in that.
                    type: boolean
                  name:
                    description: Its name.
                    type: string
                  uid:
                    description: Its UID.
                    type: string
                  version:
                    description: Its version.
                    type: string
                required:
                - created
                - name
                - uid
                - version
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
                description: Do not start before this time. The definitions are frozen
                  then.
                format: date-time
                type: string
              triggeredBy:
                description: Who started the run. Admission checks that it is the
                  run's creator.
                maxLength: 320
                minLength: 1
                type: string
              ttlAfterFinished:
                description: Delete the run this long after its end, unless Flux,
                  Argo CD or Helm would create it again. By default it is kept.
                maxLength: 40
                pattern: ^([0-9]{1,9}(ms|[smhdw]) *)+$
                type: string
            required:
            - pipelineRef
            type: object
            x-kubernetes-validations:
            - message: a run's spec is immutable; create a run with another name
              rule: self == oldSelf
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
            description: How far the run has come.
            properties:
              actions:
                description: The latest actions that were applied, oldest first. The
                  RunActions are the whole record.
                items:
                  description: An action that was applied.
                  properties:
                    action:
                      description: What was asked.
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
                      description: What it did.
                      type: string
                    name:
                      description: The RunAction's name.
                      type: string
                    reason:
                      description: Why.
                      type: string
                    target:
                      description: The stage or step that it was applied to.
                      type: string
                    time:
                      description: When.
                      format: date-time
                      type: string
                    uid:
                      description: The RunAction's UID.
                      type: string
                    user:
                      description: Who.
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
                  description: One Environment's approval of one stage, for all its
                    instances there.
                  properties:
                    deadline:
                      description: When it times out, while it is awaited.
                      format: date-time
                      type: string
                    environment:
                      description: The Environment's name.
                      type: string
                    stage:
                      description: The stage's name in the Pipeline.
                      type: string
                    startTime:
                      description: When it was asked for.
                      format: date-time
                      type: string
                    votes:
                      description: Who has approved or rejected.
                      items:
                        description: An approval or a rejection, and who gave it.
                        properties:
                          action:
                            description: Approve or Reject.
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
                            description: Why.
                            type: string
                          time:
                            description: When.
                            format: date-time
                            type: string
                          user:
                            description: Who.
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
              completionTime:
                description: When the run ended.
                format: date-time
                type: string
              conditions:
                description: Reconciling while active, Ready on success, Stalled on
                  failure, and Finished at any end.
                items:
                  description: One aspect of the object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      default: ""
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, in one word.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Ready, Reconciling, Stalled or Finished.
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
                description: When the run times out.
                format: date-time
                type: string
              freezeBypassedBy:
                description: Who has let the run pass freezes.
                type: string
              halt:
                description: Why the whole run is ending.
                properties:
                  action:
                    description: What is done about it.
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
                    description: The cause, for people.
                    type: string
                  reason:
                    description: The cause, in one word.
                    type: string
                  step:
                    description: The step that the message is about.
                    type: string
                  total:
                    description: Whether it also stops what is meant to run after
                      a failure.
                    type: boolean
                required:
                - action
                - reason
                type: object
              message:
                description: What the run waits for, or why it failed.
                type: string
              notifications:
                description: The latest notifications, oldest first.
                items:
                  description: One message to one Connector.
                  properties:
                    channel:
                      description: The Slack channel.
                      type: string
                    connector:
                      description: The Connector.
                      type: string
                    event:
                      description: What has happened.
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
                      description: What the run, or that target, said then.
                      type: string
                    number:
                      description: Its number in the run.
                      format: int64
                      minimum: 0
                      type: integer
                    result:
                      description: Sent, or why it was given up. Until then it is
                        not set.
                      type: string
                    target:
                      description: The stage or step that waits.
                      type: string
                    time:
                      description: When.
                      format: date-time
                      type: string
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
              pausedBy:
                description: Who has paused the run. Nothing new starts until a Resume.
                type: string
              phase:
                default: Pending
                description: RolledBack means that it failed after a write, and the
                  target is healthy as before.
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
                description: The frozen definitions, kept in Secrets that the run
                  owns.
                properties:
                  hash:
                    description: The SHA-256 of the content.
                    type: string
                  parts:
                    description: How many Secrets hold it.
                    format: int64
                    minimum: 0
                    type: integer
                required:
                - hash
                - parts
                type: object
              progress:
                description: Steps done, of all steps.
                type: string
              rank:
                description: 'The run''s place among runs: as text, a later run''s
                  sorts after an earlier one''s.'
                type: string
              reason:
                description: Why it waits or ended, in one word.
                type: string
              stages:
                description: One entry for each stage instance.
                items:
                  description: How far a stage instance has come.
                  properties:
                    after:
                      description: |-
                        The written stages that it waits for, by their positions from 0, as in 0-2,5. Absent for all that stand before
                        it. Only a stage's first instance has it.
                      type: string
                    artifacts:
                      additionalProperties:
                        type: string
                      description: The images that it deploys, by artifact. They are
                        fixed when it starts or asks for approval.
                      type: object
                    attempts:
                      description: How many times it has started.
                      format: int64
                      minimum: 0
                      type: integer
                    beforeGates:
                      description: Whether it has begun with dryRun or diff, and has
                        not passed its Environment's gates.
                      type: boolean
                    chart:
                      description: Its chart from a Helm repository, as NAME@VERSION.
                      type: string
                    cleanupSteps:
                      description: The step that Reins adds to remove what a canary
                        left.
                      items:
                        description: How far a step has come.
                        properties:
                          alreadyUndone:
                            description: Whether it had nothing to roll back, because
                              an earlier run had done that.
                            type: boolean
                          attempts:
                            description: How many times it has started.
                            format: int64
                            minimum: 0
                            type: integer
                          canaryRemoved:
                            description: Whether it has removed the canary.
                            type: boolean
                          completionTime:
                            description: When it ended.
                            format: date-time
                            type: string
                          deadline:
                            description: When it times out, while it is active.
                            format: date-time
                            type: string
                          heldSince:
                            description: Since when its time is not counted, because
                              its nested run waits.
                            format: date-time
                            type: string
                          ignored:
                            description: Whether it failed, and the run went on as
                              if it had not.
                            type: boolean
                          job:
                            description: 'For a script: its Job.'
                            type: string
                          lastLogLines:
                            description: The last log lines of its script, or of the
                              container that failed it.
                            items:
                              type: string
                            type: array
                          message:
                            description: What it waits for, what it did, or why it
                              failed.
                            type: string
                          metrics:
                            description: 'For a verify step: how each metric stands.'
                            items:
                              description: How a metric stands.
                              properties:
                                failures:
                                  description: How many of them failed.
                                  format: int64
                                  minimum: 0
                                  type: integer
                                message:
                                  description: The latest reason for a warning or
                                    a failure.
                                  type: string
                                name:
                                  description: The metric's name.
                                  type: string
                                oldValue:
                                  description: With compare, the old pods' last value.
                                  type: string
                                plot:
                                  description: Its latest samples and its thresholds.
                                  properties:
                                    oldValues:
                                      description: With compare, the same for the
                                        old pods.
                                      type: string
                                    thresholds:
                                      additionalProperties:
                                        type: string
                                      description: Those of failAbove, failBelow,
                                        warnAbove and warnBelow that are set.
                                      type: object
                                    values:
                                      description: The values of up to 60 samples,
                                        oldest first, between spaces. An underscore
                                        is one without data.
                                      type: string
                                  required:
                                  - values
                                  type: object
                                samples:
                                  description: How many samples were taken.
                                  format: int64
                                  minimum: 0
                                  type: integer
                                value:
                                  description: Its last value, if there was one. Of
                                    several series, the worst.
                                  type: string
                                verdict:
                                  description: Pass, Warn or Fail, from all samples
                                    so far.
                                  enum:
                                  - Pass
                                  - Warn
                                  - Fail
                                  type: string
                              required:
                              - name
                              - samples
                              - verdict
                              type: object
                            type: array
                          name:
                            description: The step's name.
                            type: string
                          onTimeout:
                            description: 'While it waits for an intervention: what
                              is done if nobody acts by the deadline.'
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
                          outputs:
                            additionalProperties:
                              type: string
                            description: Its results, read as <+steps.NAME.output.KEY>.
                            type: object
                          phase:
                            description: As a run's phase, or Skipped or Deferred.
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
                          reason:
                            description: Why it failed, in one word.
                            type: string
                          released:
                            description: Whether a Start action has let it go.
                            type: boolean
                          retries:
                            description: How many retries its failure strategy has
                              made.
                            format: int64
                            minimum: 0
                            type: integer
                          retryAt:
                            description: When the next retry starts.
                            format: date-time
                            type: string
                          run:
                            description: 'For a pipeline step: its nested run.'
                            type: string
                          scheduledAt:
                            description: The time that a Schedule action has set for
                              its start.
                            format: date-time
                            type: string
                          startTime:
                            description: When its last attempt started.
                            format: date-time
                            type: string
                          state:
                            description: Where the step resumes after a restart. Its
                              content is private to Reins.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          stopping:
                            description: Whether it has been told to stop.
                            type: boolean
                          until:
                            description: 'For a wait that is under way: when it ends.'
                            format: date-time
                            type: string
                          votes:
                            description: 'For an approval: who has approved or rejected.'
                            items:
                              description: An approval or a rejection, and who gave
                                it.
                              properties:
                                action:
                                  description: Approve or Reject.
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
                                  description: Why.
                                  type: string
                                time:
                                  description: When.
                                  format: date-time
                                  type: string
                                user:
                                  description: Who.
                                  type: string
                              required:
                              - action
                              - time
                              - user
                              type: object
                            type: array
                          wrote:
                            description: Whether it has begun to write to the target.
                            type: boolean
                        required:
                        - name
                        - phase
                        type: object
                      type: array
                    commit:
                      description: The Git commit of its manifests.
                      type: string
                    completionTime:
                      description: When it ended.
                      format: date-time
                      type: string
                    connector:
                      description: The Connector of the cluster that it deploys to.
                      type: string
                    deadline:
                      description: When it times out.
                      format: date-time
                      type: string
                    environment:
                      description: The Environment that it deploys to.
                      type: string
                    halt:
                      description: Why its steps are ending, until it has ended.
                      properties:
                        action:
                          description: What is done about it.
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
                          description: The cause, for people.
                          type: string
                        reason:
                          description: The cause, in one word.
                          type: string
                        step:
                          description: The step that the message is about.
                          type: string
                        total:
                          description: Whether it also stops what is meant to run
                            after a failure.
                          type: boolean
                      required:
                      - action
                      - reason
                      type: object
                    holdsApproval:
                      description: Whether one of its steps is an approval, or may
                        run one.
                      type: boolean
                    holdsLock:
                      description: Whether it holds the lock on its deployment target.
                      type: boolean
                    infrastructure:
                      description: The infrastructure that it deploys to.
                      type: string
                    lastLogLines:
                      description: The last log lines of the container that broke.
                      items:
                        type: string
                      type: array
                    matrix:
                      additionalProperties:
                        type: string
                      description: Its value on each axis of the matrix.
                      type: object
                    message:
                      description: What it waits for, or why it failed.
                      type: string
                    name:
                      description: The instance's name.
                      type: string
                    namespace:
                      description: The infrastructure's namespace.
                      type: string
                    phase:
                      description: As a run's phase, or Skipped or Deferred.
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
                    reason:
                      description: Why it waits or ended, in one word.
                      type: string
                    released:
                      description: Whether a Start action has let it go.
                      type: boolean
                    rollbackSteps:
                      description: Its rollback steps, once a rollback has begun.
                      items:
                        description: How far a step has come.
                        properties:
                          alreadyUndone:
                            description: Whether it had nothing to roll back, because
                              an earlier run had done that.
                            type: boolean
                          attempts:
                            description: How many times it has started.
                            format: int64
                            minimum: 0
                            type: integer
                          canaryRemoved:
                            description: Whether it has removed the canary.
                            type: boolean
                          completionTime:
                            description: When it ended.
                            format: date-time
                            type: string
                          deadline:
                            description: When it times out, while it is active.
                            format: date-time
                            type: string
                          heldSince:
                            description: Since when its time is not counted, because
                              its nested run waits.
                            format: date-time
                            type: string
                          ignored:
                            description: Whether it failed, and the run went on as
                              if it had not.
                            type: boolean
                          job:
                            description: 'For a script: its Job.'
                            type: string
                          lastLogLines:
                            description: The last log lines of its script, or of the
                              container that failed it.
                            items:
                              type: string
                            type: array
                          message:
                            description: What it waits for, what it did, or why it
                              failed.
                            type: string
                          metrics:
                            description: 'For a verify step: how each metric stands.'
                            items:
                              description: How a metric stands.
                              properties:
                                failures:
                                  description: How many of them failed.
                                  format: int64
                                  minimum: 0
                                  type: integer
                                message:
                                  description: The latest reason for a warning or
                                    a failure.
                                  type: string
                                name:
                                  description: The metric's name.
                                  type: string
                                oldValue:
                                  description: With compare, the old pods' last value.
                                  type: string
                                plot:
                                  description: Its latest samples and its thresholds.
                                  properties:
                                    oldValues:
                                      description: With compare, the same for the
                                        old pods.
                                      type: string
                                    thresholds:
                                      additionalProperties:
                                        type: string
                                      description: Those of failAbove, failBelow,
                                        warnAbove and warnBelow that are set.
                                      type: object
                                    values:
                                      description: The values of up to 60 samples,
                                        oldest first, between spaces. An underscore
                                        is one without data.
                                      type: string
                                  required:
                                  - values
                                  type: object
                                samples:
                                  description: How many samples were taken.
                                  format: int64
                                  minimum: 0
                                  type: integer
                                value:
                                  description: Its last value, if there was one. Of
                                    several series, the worst.
                                  type: string
                                verdict:
                                  description: Pass, Warn or Fail, from all samples
                                    so far.
                                  enum:
                                  - Pass
                                  - Warn
                                  - Fail
                                  type: string
                              required:
                              - name
                              - samples
                              - verdict
                              type: object
                            type: array
                          name:
                            description: The step's name.
                            type: string
                          onTimeout:
                            description: 'While it waits for an intervention: what
                              is done if nobody acts by the deadline.'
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
                          outputs:
                            additionalProperties:
                              type: string
                            description: Its results, read as <+steps.NAME.output.KEY>.
                            type: object
                          phase:
                            description: As a run's phase, or Skipped or Deferred.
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
                          reason:
                            description: Why it failed, in one word.
                            type: string
                          released:
                            description: Whether a Start action has let it go.
                            type: boolean
                          retries:
                            description: How many retries its failure strategy has
                              made.
                            format: int64
                            minimum: 0
                            type: integer
                          retryAt:
                            description: When the next retry starts.
                            format: date-time
                            type: string
                          run:
                            description: 'For a pipeline step: its nested run.'
                            type: string
                          scheduledAt:
                            description: The time that a Schedule action has set for
                              its start.
                            format: date-time
                            type: string
                          startTime:
                            description: When its last attempt started.
                            format: date-time
                            type: string
                          state:
                            description: Where the step resumes after a restart. Its
                              content is private to Reins.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          stopping:
                            description: Whether it has been told to stop.
                            type: boolean
                          until:
                            description: 'For a wait that is under way: when it ends.'
                            format: date-time
                            type: string
                          votes:
                            description: 'For an approval: who has approved or rejected.'
                            items:
                              description: An approval or a rejection, and who gave
                                it.
                              properties:
                                action:
                                  description: Approve or Reject.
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
                                  description: Why.
                                  type: string
                                time:
                                  description: When.
                                  format: date-time
                                  type: string
                                user:
                                  description: Who.
                                  type: string
                              required:
                              - action
                              - time
                              - user
                              type: object
                            type: array
                          wrote:
                            description: Whether it has begun to write to the target.
                            type: boolean
                        required:
                        - name
                        - phase
                        type: object
                      type: array
                    scheduledAt:
                      description: The time that a Schedule action has set for its
                        start.
                      format: date-time
                      type: string
                    service:
                      description: The Service that it deploys.
                      type: string
                    serviceAccountName:
                      description: The account that it deploys as.
                      type: string
                    stage:
                      description: The stage's name in the Pipeline.
                      type: string
                    startTime:
                      description: When its first step could start.
                      format: date-time
                      type: string
                    step:
                      description: The step that the message is about.
                      type: string
                    steps:
                      description: Its steps.
                      items:
                        description: How far a step has come.
                        properties:
                          alreadyUndone:
                            description: Whether it had nothing to roll back, because
                              an earlier run had done that.
                            type: boolean
                          attempts:
                            description: How many times it has started.
                            format: int64
                            minimum: 0
                            type: integer
                          canaryRemoved:
                            description: Whether it has removed the canary.
                            type: boolean
                          completionTime:
                            description: When it ended.
                            format: date-time
                            type: string
                          deadline:
                            description: When it times out, while it is active.
                            format: date-time
                            type: string
                          heldSince:
                            description: Since when its time is not counted, because
                              its nested run waits.
                            format: date-time
                            type: string
                          ignored:
                            description: Whether it failed, and the run went on as
                              if it had not.
                            type: boolean
                          job:
                            description: 'For a script: its Job.'
                            type: string
                          lastLogLines:
                            description: The last log lines of its script, or of the
                              container that failed it.
                            items:
                              type: string
                            type: array
                          message:
                            description: What it waits for, what it did, or why it
                              failed.
                            type: string
                          metrics:
                            description: 'For a verify step: how each metric stands.'
                            items:
                              description: How a metric stands.
                              properties:
                                failures:
                                  description: How many of them failed.
                                  format: int64
                                  minimum: 0
                                  type: integer
                                message:
                                  description: The latest reason for a warning or
                                    a failure.
                                  type: string
                                name:
                                  description: The metric's name.
                                  type: string
                                oldValue:
                                  description: With compare, the old pods' last value.
                                  type: string
                                plot:
                                  description: Its latest samples and its thresholds.
                                  properties:
                                    oldValues:
                                      description: With compare, the same for the
                                        old pods.
                                      type: string
                                    thresholds:
                                      additionalProperties:
                                        type: string
                                      description: Those of failAbove, failBelow,
                                        warnAbove and warnBelow that are set.
                                      type: object
                                    values:
                                      description: The values of up to 60 samples,
                                        oldest first, between spaces. An underscore
                                        is one without data.
                                      type: string
                                  required:
                                  - values
                                  type: object
                                samples:
                                  description: How many samples were taken.
                                  format: int64
                                  minimum: 0
                                  type: integer
                                value:
                                  description: Its last value, if there was one. Of
                                    several series, the worst.
                                  type: string
                                verdict:
                                  description: Pass, Warn or Fail, from all samples
                                    so far.
                                  enum:
                                  - Pass
                                  - Warn
                                  - Fail
                                  type: string
                              required:
                              - name
                              - samples
                              - verdict
                              type: object
                            type: array
                          name:
                            description: The step's name.
                            type: string
                          onTimeout:
                            description: 'While it waits for an intervention: what
                              is done if nobody acts by the deadline.'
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
                          outputs:
                            additionalProperties:
                              type: string
                            description: Its results, read as <+steps.NAME.output.KEY>.
                            type: object
                          phase:
                            description: As a run's phase, or Skipped or Deferred.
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
                          reason:
                            description: Why it failed, in one word.
                            type: string
                          released:
                            description: Whether a Start action has let it go.
                            type: boolean
                          retries:
                            description: How many retries its failure strategy has
                              made.
                            format: int64
                            minimum: 0
                            type: integer
                          retryAt:
                            description: When the next retry starts.
                            format: date-time
                            type: string
                          run:
                            description: 'For a pipeline step: its nested run.'
                            type: string
                          scheduledAt:
                            description: The time that a Schedule action has set for
                              its start.
                            format: date-time
                            type: string
                          startTime:
                            description: When its last attempt started.
                            format: date-time
                            type: string
                          state:
                            description: Where the step resumes after a restart. Its
                              content is private to Reins.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          stopping:
                            description: Whether it has been told to stop.
                            type: boolean
                          until:
                            description: 'For a wait that is under way: when it ends.'
                            format: date-time
                            type: string
                          votes:
                            description: 'For an approval: who has approved or rejected.'
                            items:
                              description: An approval or a rejection, and who gave
                                it.
                              properties:
                                action:
                                  description: Approve or Reject.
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
                                  description: Why.
                                  type: string
                                time:
                                  description: When.
                                  format: date-time
                                  type: string
                                user:
                                  description: Who.
                                  type: string
                              required:
                              - action
                              - time
                              - user
                              type: object
                            type: array
                          wrote:
                            description: Whether it has begun to write to the target.
                            type: boolean
                        required:
                        - name
                        - phase
                        type: object
                      type: array
                    template:
                      description: The Template that gave the stage, as NAME@VERSION.
                      type: string
                    unhealthy:
                      description: What broke of that which it had deployed.
                      type: string
                    unwinding:
                      description: Whether it had ended, and is now to be rolled back.
                      type: boolean
                  required:
                  - name
                  - phase
                  - stage
                  type: object
                type: array
              startTime:
                description: When the run froze its definitions and started.
                format: date-time
                type: string
              template:
                description: The Template that gave the Pipeline's stages, as NAME@VERSION.
                type: string
              type:
                description: Deployment, Runbook (it deploys nothing), Nested or ReleaseLifecycle.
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
