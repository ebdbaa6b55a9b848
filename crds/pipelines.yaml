# Generated from src/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pipelines.reins.dev
spec:
  group: reins.dev
  names:
    categories:
    - reins
    kind: Pipeline
    plural: pipelines
    shortNames:
    - rpl
    singular: pipeline
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A Pipeline is the stages and steps of a release.
        properties:
          spec:
            description: The stages and steps that take services through environments.
            properties:
              stages:
                description: The stages, in order.
                items:
                  description: Steps that run together. With services and environments
                    it is a deploy stage.
                  properties:
                    environments:
                      description: The Environment to deploy to.
                      items:
                        description: An Environment, and which of its infrastructures
                          to use.
                        properties:
                          infrastructures:
                            description: The infrastructure's name. It may be left
                              out where the Environment has only one.
                            items:
                              type: string
                            maxItems: 1
                            type: array
                          name:
                            description: The Environment's name.
                            maxLength: 512
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                      maxItems: 1
                      minItems: 1
                      type: array
                    inputs:
                      additionalProperties:
                        type: string
                      description: Values for the <+input> fields of the stage's services
                        and environments.
                      type: object
                    name:
                      description: The stage's name.
                      maxLength: 63
                      pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                      type: string
                    rollbackSteps:
                      description: The steps that run after a failure. The default
                        undoes what the stage did.
                      items:
                        description: One piece of work. It has exactly one of the
                          keys that name a kind of step.
                        properties:
                          canaryDelete:
                            description: Remove the canary.
                            type: object
                          canaryDeploy:
                            description: Run the new version beside the stable one,
                              as <name>-canary.
                            properties:
                              baseline:
                                description: Also run as many fresh pods of the old
                                  version, as <name>-baseline.
                                type: boolean
                              count:
                                description: How many canary pods to run.
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              percentage:
                                description: Canary pods as a percentage of the stable
                                  ones, rounded up.
                                maximum: 100
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              skipDryRun:
                                description: Do not have the API server check the
                                  objects before the first write.
                                type: boolean
                              workload:
                                description: Which Deployment, as Deployment/NAME.
                                  It may be left out where there is one.
                                type: string
                            type: object
                            x-kubernetes-validations:
                            - message: set exactly one of count and percentage
                              rule: has(self.count) != has(self.percentage)
                          name:
                            description: The step's name. The default is its key,
                              then key_2, key_3.
                            maxLength: 63
                            pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                            type: string
                          rollingDeploy:
                            description: Apply the manifests and wait until the workloads
                              are ready. It promotes a canary.
                            properties:
                              prune:
                                description: After success, delete the release's objects
                                  that are no longer in the manifests.
                                type: boolean
                              skipDryRun:
                                description: Do not have the API server check the
                                  objects before the first write.
                                type: boolean
                              skipTrackLabel:
                                description: 'Do not add harness.io/track: stable.
                                  A Deployment that has the label keeps it.'
                                type: boolean
                            type: object
                          rollingRollback:
                            description: Undo what this stage deployed. In a stage
                              that deployed nothing, go back one revision.
                            type: object
                          timeout:
                            description: The longest that the step may take. The default
                              is 10m. A wait gets its duration on top.
                            maxLength: 200
                            type: string
                            x-kubernetes-validations:
                            - message: write a duration like 500ms, 90s, 1m30s, 1d
                                2h or 1w
                              rule: self.matches('<[+]|^([0-9]+(ms|[smhdw]) *)+$')
                          wait:
                            description: Let time pass.
                            properties:
                              duration:
                                description: How long to wait.
                                maxLength: 200
                                type: string
                                x-kubernetes-validations:
                                - message: write a duration like 500ms, 90s, 1m30s,
                                    1d 2h or 1w
                                  rule: self.matches('<[+]|^([0-9]+(ms|[smhdw]) *)+$')
                            required:
                            - duration
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of rollingDeploy, rollingRollback,
                            canaryDeploy, canaryDelete, wait; write {} for one without
                            fields
                          rule: '(has(self.rollingDeploy) ? 1 : 0) + (has(self.rollingRollback)
                            ? 1 : 0) + (has(self.canaryDeploy) ? 1 : 0) + (has(self.canaryDelete)
                            ? 1 : 0) + (has(self.wait) ? 1 : 0) == 1'
                      maxItems: 100
                      type: array
                    services:
                      description: The Service to deploy.
                      items:
                        description: Another object in the same namespace.
                        properties:
                          name:
                            description: The object's name.
                            maxLength: 512
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                      maxItems: 1
                      minItems: 1
                      type: array
                    steps:
                      description: The steps, in order. A deploy stage without any
                        has one rollingDeploy.
                      items:
                        description: One piece of work. It has exactly one of the
                          keys that name a kind of step.
                        properties:
                          canaryDelete:
                            description: Remove the canary.
                            type: object
                          canaryDeploy:
                            description: Run the new version beside the stable one,
                              as <name>-canary.
                            properties:
                              baseline:
                                description: Also run as many fresh pods of the old
                                  version, as <name>-baseline.
                                type: boolean
                              count:
                                description: How many canary pods to run.
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              percentage:
                                description: Canary pods as a percentage of the stable
                                  ones, rounded up.
                                maximum: 100
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              skipDryRun:
                                description: Do not have the API server check the
                                  objects before the first write.
                                type: boolean
                              workload:
                                description: Which Deployment, as Deployment/NAME.
                                  It may be left out where there is one.
                                type: string
                            type: object
                            x-kubernetes-validations:
                            - message: set exactly one of count and percentage
                              rule: has(self.count) != has(self.percentage)
                          name:
                            description: The step's name. The default is its key,
                              then key_2, key_3.
                            maxLength: 63
                            pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                            type: string
                          rollingDeploy:
                            description: Apply the manifests and wait until the workloads
                              are ready. It promotes a canary.
                            properties:
                              prune:
                                description: After success, delete the release's objects
                                  that are no longer in the manifests.
                                type: boolean
                              skipDryRun:
                                description: Do not have the API server check the
                                  objects before the first write.
                                type: boolean
                              skipTrackLabel:
                                description: 'Do not add harness.io/track: stable.
                                  A Deployment that has the label keeps it.'
                                type: boolean
                            type: object
                          rollingRollback:
                            description: Undo what this stage deployed. In a stage
                              that deployed nothing, go back one revision.
                            type: object
                          timeout:
                            description: The longest that the step may take. The default
                              is 10m. A wait gets its duration on top.
                            maxLength: 200
                            type: string
                            x-kubernetes-validations:
                            - message: write a duration like 500ms, 90s, 1m30s, 1d
                                2h or 1w
                              rule: self.matches('<[+]|^([0-9]+(ms|[smhdw]) *)+$')
                          wait:
                            description: Let time pass.
                            properties:
                              duration:
                                description: How long to wait.
                                maxLength: 200
                                type: string
                                x-kubernetes-validations:
                                - message: write a duration like 500ms, 90s, 1m30s,
                                    1d 2h or 1w
                                  rule: self.matches('<[+]|^([0-9]+(ms|[smhdw]) *)+$')
                            required:
                            - duration
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of rollingDeploy, rollingRollback,
                            canaryDeploy, canaryDelete, wait; write {} for one without
                            fields
                          rule: '(has(self.rollingDeploy) ? 1 : 0) + (has(self.rollingRollback)
                            ? 1 : 0) + (has(self.canaryDeploy) ? 1 : 0) + (has(self.canaryDelete)
                            ? 1 : 0) + (has(self.wait) ? 1 : 0) == 1'
                      maxItems: 100
                      type: array
                    timeout:
                      description: The longest that the stage's steps may take together.
                      maxLength: 200
                      type: string
                      x-kubernetes-validations:
                      - message: write a duration like 500ms, 90s, 1m30s, 1d 2h or
                          1w
                        rule: self.matches('<[+]|^([0-9]+(ms|[smhdw]) *)+$')
                    useFromStage:
                      description: Deploy the services of this earlier stage, with
                        their inputs.
                      maxLength: 63
                      pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                      type: string
                    variables:
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                      description: Strings, integers or booleans, read as <+stage.variables.NAME>.
                      type: object
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: set either services or useFromStage, not both
                    rule: '!(has(self.services) && has(self.useFromStage))'
                  - message: a deploy stage needs environments, and one of services
                      and useFromStage
                    rule: (has(self.services) || has(self.useFromStage)) == has(self.environments)
                maxItems: 100
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: give each stage its own name
                  rule: self.all(a, self.exists_one(b, a.name == b.name))
              timeout:
                description: The longest that a run may take. By default only its
                  steps have limits.
                maxLength: 200
                type: string
                x-kubernetes-validations:
                - message: write a duration like 500ms, 90s, 1m30s, 1d 2h or 1w
                  rule: self.matches('<[+]|^([0-9]+(ms|[smhdw]) *)+$')
              variables:
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
                description: Strings, integers or booleans, read as <+pipeline.variables.NAME>.
                type: object
            required:
            - stages
            type: object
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
              observedGeneration: -1
            description: Whether the Pipeline can be run.
            properties:
              conditions:
                description: Ready names the field that is wrong, or the reference
                  that is missing.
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
              lastSequenceId:
                description: The last <+pipeline.sequenceId> given to a run.
                format: int64
                type: integer
              observedGeneration:
                description: The generation that the conditions describe.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: Pipeline
        type: object
    served: true
    storage: true
    subresources:
      status: {}
