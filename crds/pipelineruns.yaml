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
              message:
                description: What the run waits for, or why it failed.
                type: string
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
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
                    artifacts:
                      additionalProperties:
                        type: string
                      description: The images that it deploys, by artifact.
                      type: object
                    cleanupSteps:
                      description: The step that Reins adds to remove what a canary
                        left.
                      items:
                        description: How far a step has come.
                        properties:
                          attempts:
                            description: How many times it has started.
                            format: int64
                            minimum: 0
                            type: integer
                          completionTime:
                            description: When it ended.
                            format: date-time
                            type: string
                          deadline:
                            description: When it times out, while it is active.
                            format: date-time
                            type: string
                          message:
                            description: What it waits for, what it did, or why it
                              failed.
                            type: string
                          name:
                            description: The step's name.
                            type: string
                          outputs:
                            additionalProperties:
                              type: string
                            description: Its results, read as <+steps.NAME.output.KEY>.
                            type: object
                          phase:
                            description: As a run's phase, or Skipped.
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
                            type: string
                          reason:
                            description: Why it failed, in one word.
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
                          wrote:
                            description: Whether it has begun to write to the target.
                            type: boolean
                        required:
                        - name
                        - phase
                        type: object
                      type: array
                    completionTime:
                      description: When it ended.
                      format: date-time
                      type: string
                    deadline:
                      description: When it times out.
                      format: date-time
                      type: string
                    environment:
                      description: The Environment that it deploys to.
                      type: string
                    holdsLock:
                      description: Whether it holds the lock on its release.
                      type: boolean
                    infrastructure:
                      description: The infrastructure that it deploys to.
                      type: string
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
                      description: As a run's phase, or Skipped.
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
                      type: string
                    reason:
                      description: Why it waits or ended, in one word.
                      type: string
                    rollbackSteps:
                      description: Its rollback steps, once a rollback has begun.
                      items:
                        description: How far a step has come.
                        properties:
                          attempts:
                            description: How many times it has started.
                            format: int64
                            minimum: 0
                            type: integer
                          completionTime:
                            description: When it ended.
                            format: date-time
                            type: string
                          deadline:
                            description: When it times out, while it is active.
                            format: date-time
                            type: string
                          message:
                            description: What it waits for, what it did, or why it
                              failed.
                            type: string
                          name:
                            description: The step's name.
                            type: string
                          outputs:
                            additionalProperties:
                              type: string
                            description: Its results, read as <+steps.NAME.output.KEY>.
                            type: object
                          phase:
                            description: As a run's phase, or Skipped.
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
                            type: string
                          reason:
                            description: Why it failed, in one word.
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
                          wrote:
                            description: Whether it has begun to write to the target.
                            type: boolean
                        required:
                        - name
                        - phase
                        type: object
                      type: array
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
                    steps:
                      description: Its steps.
                      items:
                        description: How far a step has come.
                        properties:
                          attempts:
                            description: How many times it has started.
                            format: int64
                            minimum: 0
                            type: integer
                          completionTime:
                            description: When it ended.
                            format: date-time
                            type: string
                          deadline:
                            description: When it times out, while it is active.
                            format: date-time
                            type: string
                          message:
                            description: What it waits for, what it did, or why it
                              failed.
                            type: string
                          name:
                            description: The step's name.
                            type: string
                          outputs:
                            additionalProperties:
                              type: string
                            description: Its results, read as <+steps.NAME.output.KEY>.
                            type: object
                          phase:
                            description: As a run's phase, or Skipped.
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
                            type: string
                          reason:
                            description: Why it failed, in one word.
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
                          wrote:
                            description: Whether it has begun to write to the target.
                            type: boolean
                        required:
                        - name
                        - phase
                        type: object
                      type: array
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
            type: object
        required:
        - spec
        title: PipelineRun
        type: object
    served: true
    storage: true
    subresources:
      status: {}
