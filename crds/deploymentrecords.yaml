# Generated from src/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: deploymentrecords.reins.dev
spec:
  group: reins.dev
  names:
    categories:
    - reins
    kind: DeploymentRecord
    plural: deploymentrecords
    shortNames:
    - rrec
    singular: deploymentrecord
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.service
      name: Service
      type: string
    - jsonPath: .spec.environment
      name: Environment
      type: string
    - jsonPath: .spec.infrastructure
      name: Infrastructure
      type: string
    - jsonPath: .spec.host
      name: Host
      priority: 1
      type: string
    - jsonPath: .status.revision
      name: Revision
      type: integer
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.conditions[?(@.type=="Drifted")].status
      name: Drifted
      type: string
    - jsonPath: .status.conditions[?(@.type=="Healthy")].status
      name: Healthy
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A DeploymentRecord says what runs at one deployment target, and
          what was deployed there before.
        properties:
          spec:
            description: The spec says which Service and which deployment target the
              record is of. Only the operator writes it.
            properties:
              connector:
                description: The infrastructure's Connector, if the namespace is in
                  another cluster.
                type: string
              environment:
                description: The Environment's name.
                type: string
              host:
                description: The host, if the infrastructure is a list of hosts.
                type: string
              infrastructure:
                description: The infrastructure's name.
                type: string
              namespace:
                description: The infrastructure's namespace. It is empty for a host.
                type: string
              service:
                description: The Service's name.
                type: string
            required:
            - environment
            - infrastructure
            - namespace
            - service
            type: object
          status:
            description: The status holds the record. It has no secret values.
            properties:
              conditions:
                description: The conditions say whether the target is as it was deployed.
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
              drift:
                description: What has drifted.
                properties:
                  corrections:
                    description: The last 10 corrections, oldest first.
                    items:
                      description: This records one attempt to put fields or objects
                        back.
                      properties:
                        error:
                          description: Why it failed, if it did.
                          type: string
                        subjects:
                          description: The first 20 fields or objects.
                          items:
                            type: string
                          type: array
                        time:
                          description: The time of the attempt.
                          format: date-time
                          type: string
                      type: object
                    type: array
                  differences:
                    description: The first 50 differences.
                    items:
                      description: This is a field that has changed, or an object
                        that is deleted.
                      properties:
                        deployed:
                          description: The value that Reins left, with secrets masked.
                            It is absent if someone has added the field.
                          type: string
                        field:
                          description: The field's path. It is absent if the object
                            is deleted.
                          type: string
                        live:
                          description: The live value, with secrets masked. It is
                            absent if someone has removed the field.
                          type: string
                        manager:
                          description: The field manager that wrote the live value,
                            such as kubectl-edit.
                          type: string
                        namespace:
                          description: The object's namespace, if that is not the
                            infrastructure's.
                          type: string
                        notCorrected:
                          description: Why the policy Correct leaves it as it is.
                          enum:
                          - Added
                          - Controller
                          - HoldsData
                          - KeepsComingBack
                          - Refused
                          - Frozen
                          - RolloutStanding
                          - Overwritten
                          type: string
                        object:
                          description: The object, as KIND/NAME.
                          type: string
                        withheld:
                          description: Whether both values are masked only because
                            they are free text, in which Reins could not tell a secret.
                          type: boolean
                      type: object
                    type: array
                  images:
                    description: The images of the live objects, if the target differs
                      from its revision in an image. It has the first 20.
                    items:
                      type: string
                    type: array
                  modified:
                    description: How Reins's own steps have made the target something
                      other than its revision, if they have. That is no drift.
                    type: string
                  notifications:
                    description: The last 20 messages, oldest first.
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
                          - Drifted
                          - Corrected
                          - InSync
                          - Unhealthy
                          - Healthy
                          type: string
                        message:
                          description: What has happened.
                          type: string
                        result:
                          description: The word Sent, or the reason why Reins gave
                            up. It is not set while Reins is still trying.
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
                      - message
                      - time
                      type: object
                    type: array
                  omitted:
                    description: The number of further differences.
                    format: int64
                    minimum: 0
                    type: integer
                  reportedDrift:
                    description: A hash of the drift that was last reported, unless
                      that has ended. It keeps a message from being sent twice.
                    type: string
                  reportedUnhealthy:
                    description: Whether the last report of the target's health said
                      that it is unhealthy.
                    type: boolean
                  revision:
                    description: The revision that the conditions describe.
                    format: int64
                    minimum: 0
                    type: integer
                type: object
              earlier:
                description: The deployments of the last 90 days that no longer fit
                  in the history, counted by day.
                items:
                  description: This counts the deployments of one day.
                  properties:
                    day:
                      description: The day, in UTC.
                      format: date
                      type: string
                    failed:
                      description: The number of deployments that failed.
                      format: int64
                      minimum: 0
                      type: integer
                    succeeded:
                      description: The number of deployments that succeeded.
                      format: int64
                      minimum: 0
                      type: integer
                    undone:
                      description: The number of deployments that were rolled back
                        after they had succeeded.
                      format: int64
                      minimum: 0
                      type: integer
                  required:
                  - day
                  type: object
                type: array
              format:
                description: The version of the record's format.
                format: int64
                minimum: 0
                type: integer
              history:
                description: The latest deployments, oldest first, whatever their
                  outcome.
                items:
                  description: 'This is one attempt of a stage instance to deploy.
                    Its fields are in the reference: action, annotations, approvedBy,
                    artifactSource, artifacts, attempt, chart, commit, completionTime,
                    configMaps, definition, dependencies, digests, failedSteps, id,
                    inputs, message, outcome, pipeline, promotedFrom, rank, reason,
                    release, releaseName, requestTime, restores, revision, rollbackTime,
                    rolledBackBy, run, secretFiles, sources, stage, stageInputs, startTime,
                    startedBy, throughGit, unchanged, withheldInputs.'
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              revision:
                description: The number of the revision that is live. It is absent
                  if nothing is deployed.
                format: int64
                minimum: 0
                type: integer
              revisions:
                description: The revisions that are stored at the target, oldest first.
                  A rollback can go to any of them.
                items:
                  description: This is a revision that is stored at the target.
                  properties:
                    artifactSource:
                      description: The name of the Service's artifact source that
                        was picked.
                      type: string
                    artifacts:
                      additionalProperties:
                        type: string
                      description: The revision's images, by the name of the artifact.
                      type: object
                    chart:
                      description: The revision's chart as NAME@VERSION, if it came
                        from a Helm repository.
                      type: string
                    commit:
                      description: The Git commit of the revision's manifests, or
                        the digest of their OCI artifact.
                      type: string
                    configMaps:
                      additionalProperties:
                        type: string
                      description: A hash of each of the Service's ConfigMaps that
                        an expression or an input names, by the name that it gave.
                      type: object
                    definition:
                      description: A hash of the Service's definition and of its ConfigMaps,
                        without tags, refs and chart versions.
                      type: string
                    deleted:
                      description: Whether the revision is the deletion of all that
                        was deployed.
                      type: boolean
                    dependencies:
                      additionalProperties:
                        type: string
                      description: The version that each of the chart's dependencies
                        got for its range, by its name and that range.
                      type: object
                    digests:
                      additionalProperties:
                        type: string
                      description: |-
                        The digest that the pods ran, by the image's name in the manifests. An image that no pod has pulled from a
                        registry has one only if it was pinned, or is an artifact with a Connector.
                      type: object
                    inputs:
                      additionalProperties:
                        type: string
                      description: The inputs that the run gave or left at a literal
                        default, by their full names.
                      type: object
                    pipeline:
                      description: The Pipeline that deployed the version.
                      type: string
                    release:
                      description: The version of the Release that it belongs to.
                      type: string
                    restores:
                      description: The number of the revision that this one deploys
                        again, if a rollback made it.
                      format: int64
                      minimum: 0
                      type: integer
                    revision:
                      description: The revision's number.
                      format: int64
                      minimum: 0
                      type: integer
                    run:
                      description: The run that made the revision.
                      type: string
                    sameAs:
                      description: The number of an earlier revision with the same
                        manifests. A rollback counts the two as one version.
                      format: int64
                      minimum: 0
                      type: integer
                    secretFiles:
                      additionalProperties:
                        type: string
                      description: A salted hash of each set of the Service's secretFiles,
                        by the Secret's name and a hash of the keys.
                      type: object
                    sources:
                      additionalProperties:
                        type: string
                      description: The commit or chart of each of the Service's files
                        that has a source of its own, by the file's field path.
                      type: object
                    stage:
                      description: The stage's name in that Pipeline.
                      type: string
                    stageInputs:
                      additionalProperties:
                        type: string
                      description: The inputs that the stage itself filled, by their
                        full names.
                      type: object
                    time:
                      description: The time at which the revision was made.
                      format: date-time
                      type: string
                    withheldInputs:
                      description: The inputs whose values are left out, because they
                        are secret or too long.
                      items:
                        type: string
                      type: array
                  type: object
                type: array
              version:
                description: That revision's images, chart and commit, in short.
                type: string
            type: object
        required:
        - spec
        title: DeploymentRecord
        type: object
    served: true
    storage: true
