# Generated from src/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: templates.reins.dev
spec:
  group: reins.dev
  names:
    categories:
    - reins
    kind: Template
    plural: templates
    shortNames:
    - rtpl
    singular: template
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.stable
      name: Stable
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    - jsonPath: .spec.description
      name: Description
      priority: 1
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A Template holds versions of a reusable part of a Pipeline.
        properties:
          spec:
            description: The spec holds the versions of a reusable stage, list of
              steps or pipeline.
            properties:
              description:
                description: What the template is for, in plain text. Reins only shows
                  it.
                maxLength: 2000
                type: string
              stable:
                description: The version for references that name none. The default
                  is the last one listed.
                maxLength: 63
                type: string
              versions:
                description: The Template's versions.
                items:
                  description: A version has a label, and exactly one of stage, steps
                    and pipeline.
                  properties:
                    changes:
                      description: |-
                        The names of the inputs that say what those steps change, such as a flag's URL. Their rollback is refused once
                        another run has used the template with the same values. By default any use counts that has the same target, or none.
                      items:
                        type: string
                      maxItems: 20
                      type: array
                    inputs:
                      additionalProperties:
                        description: An input of a template.
                        properties:
                          allowedValues:
                            description: The only values that it takes.
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                            maxItems: 200
                            type: array
                          default:
                            description: Its value if nobody gives one. It may be
                              an expression. Without a default, the input is required.
                            x-kubernetes-preserve-unknown-fields: true
                          description:
                            description: What it is for, in plain text.
                            maxLength: 500
                            type: string
                          pattern:
                            description: A regular expression that must match the
                              whole value.
                            maxLength: 1000
                            type: string
                          type:
                            description: The kind of value that it takes. The default
                              is String.
                            enum:
                            - String
                            - Number
                            - Boolean
                            - Duration
                            type: string
                        type: object
                      description: The inputs that it takes, by name. Its fields read
                        one as <+inputs.NAME>.
                      maxProperties: 100
                      type: object
                    outputs:
                      additionalProperties:
                        type: string
                      description: Expressions over those steps, by name. Later steps
                        read one as <+steps.ID.output.NAME>.
                      maxProperties: 100
                      type: object
                    pipeline:
                      description: A Pipeline's spec.
                      properties:
                        allowStageExecutions:
                          description: Whether a run may choose to execute only some
                            of the stages.
                          type: boolean
                        application:
                          description: The application that it belongs to. reins status,
                            reins runs and the dashboard filter by it.
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                        description:
                          description: What the Pipeline is for, in plain text. Reins
                            only shows it.
                          maxLength: 2000
                          type: string
                        failureStrategies:
                          description: What to do after a failure that no strategy
                            of its step or stage matches.
                          items:
                            description: A failure strategy says what to do about
                              some classes of error.
                            properties:
                              action:
                                description: The action to take. If no strategy matches,
                                  Reins uses StageRollback.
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
                              errors:
                                description: The classes of error that the strategy
                                  handles. A strategy that names a class wins over
                                  one for AllErrors.
                                items:
                                  enum:
                                  - AllErrors
                                  - Unknown
                                  - Timeout
                                  - Verification
                                  - ApprovalRejection
                                  - PolicyEvaluationFailure
                                  - Authentication
                                  - Authorization
                                  - Connectivity
                                  - UserMarkedFailure
                                  type: string
                                maxItems: 10
                                minItems: 1
                                type: array
                              retryCount:
                                description: The number of further attempts that Retry
                                  makes. The default is 1.
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              retryIntervals:
                                description: The pause before each attempt of Retry.
                                  The last one repeats. The default is 10s.
                                items:
                                  type: string
                                maxItems: 100
                                type: array
                              then:
                                description: The action to take after the last retry,
                                  or after an intervention has timed out. The default
                                  is StageRollback.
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
                              timeout:
                                description: How long ManualIntervention waits for
                                  a person. The default is 1d.
                                type: string
                            required:
                            - action
                            - errors
                            type: object
                          maxItems: 10
                          type: array
                        notifications:
                          description: The Connectors to notify about this Pipeline's
                            runs.
                          items:
                            properties:
                              channel:
                                description: The channel to post in. It is for Slack
                                  with a bot token.
                                maxLength: 200
                                type: string
                              connectorRef:
                                description: A Connector of type Slack, MicrosoftTeams,
                                  Smtp, CloudEvents or Http.
                                properties:
                                  name:
                                    description: The object's name.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              events:
                                description: The events to send. The default is Failed,
                                  RolledBack, ApprovalWaiting and InterventionWaiting.
                                items:
                                  enum:
                                  - Started
                                  - Succeeded
                                  - Failed
                                  - RolledBack
                                  - Cancelled
                                  - ApprovalWaiting
                                  - InterventionWaiting
                                  type: string
                                maxItems: 10
                                minItems: 1
                                type: array
                              to:
                                description: The addresses to write to, for an Smtp
                                  Connector. The default is the Connector's email.to.
                                items:
                                  maxLength: 254
                                  minLength: 1
                                  type: string
                                maxItems: 10
                                type: array
                            required:
                            - connectorRef
                            type: object
                          maxItems: 10
                          type: array
                        pinArtifacts:
                          description: Resolve each artifact to a digest once, so
                            that all stages deploy the same image.
                          type: boolean
                        stages:
                          description: The stages, in order.
                          items:
                            description: A stage is a group of steps. A stage with
                              services and environments is a deploy stage.
                            properties:
                              dependsOn:
                                description: Wait only for these earlier entries of
                                  the list. By default, an entry waits for all that
                                  come before it.
                                items:
                                  maxLength: 63
                                  pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                  type: string
                                maxItems: 100
                                type: array
                              environments:
                                description: The Environments to deploy to. An expression
                                  among their names is split at commas.
                                items:
                                  description: This names an Environment, and which
                                    of its infrastructures to use.
                                  properties:
                                    infrastructures:
                                      description: The names of the infrastructures,
                                        or ["*"] for all. You can leave it out if
                                        the Environment has only one.
                                      items:
                                        type: string
                                      maxItems: 1000
                                      type: array
                                    key:
                                      description: 'For an Environment with onDemand:
                                        the instance to make or reuse, such as a pull
                                        request''s number.'
                                      maxLength: 512
                                      type: string
                                    name:
                                      description: The Environment's name.
                                      maxLength: 512
                                      minLength: 1
                                      type: string
                                    selector:
                                      description: Pick the infrastructures by their
                                        labels, in the Environment's order.
                                      properties:
                                        matchExpressions:
                                          description: Further conditions on labels.
                                          items:
                                            properties:
                                              key:
                                                description: The label's key.
                                                type: string
                                              operator:
                                                description: How the label relates
                                                  to the values.
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                type: string
                                              values:
                                                description: The values for In and
                                                  NotIn. An expression among them
                                                  is split at commas.
                                                items:
                                                  type: string
                                                maxItems: 1000
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          maxItems: 64
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: Labels that must have these
                                            values.
                                          maxProperties: 64
                                          type: object
                                      type: object
                                  required:
                                  - name
                                  type: object
                                maxItems: 200
                                minItems: 1
                                type: array
                              failureStrategies:
                                description: What to do after a failure. A step's
                                  strategies come before its stage's, and those come
                                  before the Pipeline's.
                                items:
                                  description: A failure strategy says what to do
                                    about some classes of error.
                                  properties:
                                    action:
                                      description: The action to take. If no strategy
                                        matches, Reins uses StageRollback.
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
                                    errors:
                                      description: The classes of error that the strategy
                                        handles. A strategy that names a class wins
                                        over one for AllErrors.
                                      items:
                                        enum:
                                        - AllErrors
                                        - Unknown
                                        - Timeout
                                        - Verification
                                        - ApprovalRejection
                                        - PolicyEvaluationFailure
                                        - Authentication
                                        - Authorization
                                        - Connectivity
                                        - UserMarkedFailure
                                        type: string
                                      maxItems: 10
                                      minItems: 1
                                      type: array
                                    retryCount:
                                      description: The number of further attempts
                                        that Retry makes. The default is 1.
                                      minimum: 1
                                      pattern: ^[0-9]+$|<[+]
                                      x-kubernetes-int-or-string: true
                                    retryIntervals:
                                      description: The pause before each attempt of
                                        Retry. The last one repeats. The default is
                                        10s.
                                      items:
                                        type: string
                                      maxItems: 100
                                      type: array
                                    then:
                                      description: The action to take after the last
                                        retry, or after an intervention has timed
                                        out. The default is StageRollback.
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
                                    timeout:
                                      description: How long ManualIntervention waits
                                        for a person. The default is 1d.
                                      type: string
                                  required:
                                  - action
                                  - errors
                                  type: object
                                maxItems: 10
                                type: array
                              inputs:
                                additionalProperties:
                                  type: string
                                description: Values for the <+input> fields of the
                                  stage's services and environments.
                                type: object
                              lockstep:
                                description: Have the stage's instances pass each
                                  step together. If one fails, all are undone.
                                type: boolean
                              manual:
                                description: Do not start until someone sends a Start
                                  action.
                                type: boolean
                              matrix:
                                description: Run once for each combination of values.
                                  Expressions read a value as <+matrix.AXIS>.
                                properties:
                                  axes:
                                    additionalProperties:
                                      items:
                                        x-kubernetes-preserve-unknown-fields: true
                                      type: array
                                    description: The values of each axis. An expression
                                      among them is split at commas.
                                    maxProperties: 10
                                    minProperties: 1
                                    type: object
                                  exclude:
                                    description: Combinations to leave out. An entry
                                      need not name every axis.
                                    items:
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                    type: array
                                required:
                                - axes
                                type: object
                              maxConcurrency:
                                description: The number of instances that may be active
                                  at once. By default, all may.
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              maxFailures:
                                description: How many instances may fail before no
                                  further one starts. The default is 0.
                                minimum: 0
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              name:
                                description: The stage's name.
                                maxLength: 63
                                pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                type: string
                              parallel:
                                description: Start together with the previous entry
                                  of the list.
                                type: boolean
                              rollbackSteps:
                                description: |-
                                  The steps that roll the stage back after a failure. The default is one rollingRollback, which undoes what the
                                  stage did.
                                items:
                                  allOf:
                                  - oneOf:
                                    - required:
                                      - rollingDeploy
                                    - required:
                                      - rollingRollback
                                    - required:
                                      - canaryDeploy
                                    - required:
                                      - canaryDelete
                                    - required:
                                      - blueGreenDeploy
                                    - required:
                                      - blueGreenSwap
                                    - required:
                                      - blueGreenScaleDown
                                    - required:
                                      - trafficShift
                                    - required:
                                      - apply
                                    - required:
                                      - scale
                                    - required:
                                      - patch
                                    - required:
                                      - restart
                                    - required:
                                      - delete
                                    - required:
                                      - dryRun
                                    - required:
                                      - diff
                                    - required:
                                      - script
                                    - required:
                                      - verify
                                    - required:
                                      - wait
                                    - required:
                                      - barrier
                                    - required:
                                      - approval
                                    - required:
                                      - http
                                    - required:
                                      - email
                                    - required:
                                      - gitUpdate
                                    - required:
                                      - pipeline
                                    - required:
                                      - template
                                  description: A step is one piece of work. It has
                                    exactly one of the keys that name a kind of step.
                                  properties:
                                    apply:
                                      description: |-
                                        Apply some files of the manifests' source. Reins recreates the Jobs among them, and waits for those to
                                        complete.
                                      properties:
                                        paths:
                                          description: The files or folders to apply,
                                            from the manifests' source.
                                          items:
                                            type: string
                                          maxItems: 50
                                          minItems: 1
                                          type: array
                                        skipSteadyState:
                                          description: Do not wait for workloads or
                                            Jobs.
                                          type: boolean
                                        values:
                                          description: Values that are merged over
                                            all others.
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                      required:
                                      - paths
                                      type: object
                                    approval:
                                      description: Wait for people to approve.
                                      properties:
                                        approvers:
                                          description: The people who may approve
                                            or reject. By default, everyone may who
                                            has that RBAC verb on the run.
                                          properties:
                                            groups:
                                              description: The groups whose members
                                                may vote.
                                              items:
                                                type: string
                                              maxItems: 100
                                              type: array
                                            users:
                                              description: The names of the users
                                                who may vote.
                                              items:
                                                type: string
                                              maxItems: 100
                                              type: array
                                          type: object
                                        disallowExecutor:
                                          description: Do not let the person who started
                                            the run approve it. A run without triggeredBy
                                            then fails.
                                          type: boolean
                                        inputs:
                                          additionalProperties:
                                            type: string
                                          description: Values that an approver may
                                            give, each with its default. They become
                                            the step's outputs.
                                          type: object
                                        message:
                                          description: The question to show to the
                                            approvers.
                                          type: string
                                        minimumCount:
                                          description: The number of different people
                                            who must approve. The default is 1.
                                          maximum: 20
                                          minimum: 1
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                      type: object
                                    barrier:
                                      description: Wait until every stage with a barrier
                                        of this name has reached it.
                                      properties:
                                        name:
                                          description: The barrier's name, which its
                                            steps in all stages share.
                                          maxLength: 200
                                          minLength: 1
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    blueGreenDeploy:
                                      description: Run the new version as <name>-blue
                                        or <name>-green, behind the stage Service.
                                      properties:
                                        prune:
                                          description: After the swap, delete the
                                            deployed objects that are no longer in
                                            the manifests.
                                          type: boolean
                                        skipDryRun:
                                          description: Do not have the API server
                                            check the objects before the first write.
                                          type: boolean
                                        skipIfUnchanged:
                                          description: Do nothing if the live color
                                            already runs these manifests.
                                          type: boolean
                                      type: object
                                    blueGreenScaleDown:
                                      description: Scale the color that gets no traffic
                                        to zero.
                                      properties:
                                        drain:
                                          description: The time that must have passed
                                            since the swap. The default is 30s.
                                          maxLength: 200
                                          type: string
                                      type: object
                                    blueGreenSwap:
                                      description: Point the primary Service at the
                                        new color. In rollbackSteps, undo the stage.
                                      type: object
                                    canaryDelete:
                                      description: Remove the canary.
                                      type: object
                                    canaryDeploy:
                                      description: Run the new version on some pods,
                                        beside the stable one.
                                      properties:
                                        baseline:
                                          description: Also run the same number of
                                            fresh pods of the old version, as <name>-baseline.
                                          type: boolean
                                        count:
                                          description: The number of canary pods.
                                          minimum: 1
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                        percentage:
                                          description: The number of canary pods as
                                            a percentage of the stable ones, rounded
                                            up.
                                          maximum: 100
                                          minimum: 1
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                        replace:
                                          description: Shrink the stable Deployment
                                            as the canary grows.
                                          type: boolean
                                        skipDryRun:
                                          description: Do not have the API server
                                            check the objects before the first write.
                                          type: boolean
                                        workload:
                                          description: The workload to make a canary
                                            of, as Kind/name. You can leave it out
                                            if the manifests have only one.
                                          type: string
                                        workloads:
                                          description: Several workloads, each as
                                            Kind/name, or "*" for all.
                                          items:
                                            type: string
                                          maxItems: 100
                                          minItems: 1
                                          type: array
                                      type: object
                                    delete:
                                      description: Delete objects, or all that the
                                        Service has deployed here.
                                      properties:
                                        deleteNamespace:
                                          description: Also delete the Namespaces
                                            among those objects. With release, this
                                            includes the infrastructure's namespace.
                                          type: boolean
                                        paths:
                                          description: Delete the objects that are
                                            in these files or folders of the manifests'
                                            source.
                                          items:
                                            type: string
                                          maxItems: 50
                                          minItems: 1
                                          type: array
                                        release:
                                          description: Delete everything that the
                                            Service has deployed here, except volumes,
                                            their claims and CRDs.
                                          type: boolean
                                        resources:
                                          description: The objects to delete, each
                                            as Kind/name or namespace/Kind/name. An
                                            expression among them is split at commas.
                                          items:
                                            type: string
                                          maxItems: 100
                                          minItems: 1
                                          type: array
                                      type: object
                                    dependsOn:
                                      description: Wait only for these earlier entries
                                        of the list. By default, an entry waits for
                                        all that come before it.
                                      items:
                                        maxLength: 63
                                        pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                        type: string
                                      maxItems: 100
                                      type: array
                                    diff:
                                      description: Show what a deployment would change.
                                        At the start of a stage, this step runs before
                                        the gates.
                                      type: object
                                    dryRun:
                                      description: Have the API server check the manifests.
                                        At the start of a stage, this step runs before
                                        the gates.
                                      type: object
                                    email:
                                      description: Send an email.
                                      properties:
                                        body:
                                          description: The message, as plain text.
                                          type: string
                                        cc:
                                          description: The addresses that get a copy.
                                          items:
                                            type: string
                                          type: array
                                        connectorRef:
                                          description: A Connector of type Smtp.
                                          properties:
                                            name:
                                              description: The object's name.
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        subject:
                                          description: The subject.
                                          type: string
                                        to:
                                          description: The addresses. The default
                                            is the Connector's email.to.
                                          items:
                                            type: string
                                          type: array
                                      required:
                                      - connectorRef
                                      - subject
                                      type: object
                                    failureStrategies:
                                      description: What to do after a failure. A step's
                                        strategies come before its stage's, and those
                                        come before the Pipeline's.
                                      items:
                                        description: A failure strategy says what
                                          to do about some classes of error.
                                        properties:
                                          action:
                                            description: The action to take. If no
                                              strategy matches, Reins uses StageRollback.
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
                                          errors:
                                            description: The classes of error that
                                              the strategy handles. A strategy that
                                              names a class wins over one for AllErrors.
                                            items:
                                              enum:
                                              - AllErrors
                                              - Unknown
                                              - Timeout
                                              - Verification
                                              - ApprovalRejection
                                              - PolicyEvaluationFailure
                                              - Authentication
                                              - Authorization
                                              - Connectivity
                                              - UserMarkedFailure
                                              type: string
                                            maxItems: 10
                                            minItems: 1
                                            type: array
                                          retryCount:
                                            description: The number of further attempts
                                              that Retry makes. The default is 1.
                                            minimum: 1
                                            pattern: ^[0-9]+$|<[+]
                                            x-kubernetes-int-or-string: true
                                          retryIntervals:
                                            description: The pause before each attempt
                                              of Retry. The last one repeats. The
                                              default is 10s.
                                            items:
                                              type: string
                                            maxItems: 100
                                            type: array
                                          then:
                                            description: The action to take after
                                              the last retry, or after an intervention
                                              has timed out. The default is StageRollback.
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
                                          timeout:
                                            description: How long ManualIntervention
                                              waits for a person. The default is 1d.
                                            type: string
                                        required:
                                        - action
                                        - errors
                                        type: object
                                      maxItems: 10
                                      type: array
                                    gitUpdate:
                                      description: Set values in a Git repository's
                                        files. The stage's rollback reverts them.
                                      properties:
                                        author:
                                          description: The commit's author, as Name
                                            <address>.
                                          type: string
                                        connectorRef:
                                          description: A Git Connector with allowPush.
                                          properties:
                                            name:
                                              description: The object's name.
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        files:
                                          description: The files to edit, in one commit.
                                          items:
                                            properties:
                                              path:
                                                description: A YAML or JSON file.
                                                type: string
                                              set:
                                                additionalProperties:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                description: New values by path, such
                                                  as image.tag or images[name=web].newTag.
                                                type: object
                                            required:
                                            - path
                                            - set
                                            type: object
                                          type: array
                                        message:
                                          description: The commit message.
                                          type: string
                                        pullRequest:
                                          description: Open a pull request, and wait
                                            for its merge.
                                          properties:
                                            body:
                                              description: Its description.
                                              type: string
                                            title:
                                              description: The default is the message's
                                                first line.
                                              type: string
                                          type: object
                                        ref:
                                          description: The branch. The default is
                                            the repository's.
                                          type: string
                                        url:
                                          description: The repository's URL.
                                          type: string
                                        waitFor:
                                          description: Objects that must become healthy
                                            at the commit.
                                          items:
                                            properties:
                                              apiVersion:
                                                description: Optional for Application,
                                                  Kustomization and HelmRelease.
                                                type: string
                                              created:
                                                description: The commit creates it,
                                                  so it need not exist before.
                                                type: boolean
                                              current:
                                                description: 'CEL: true when it is
                                                  healthy.'
                                                type: string
                                              failed:
                                                description: 'CEL: true when it has
                                                  failed.'
                                                type: string
                                              inProgress:
                                                description: 'CEL: true while it is
                                                  to be waited for.'
                                                type: string
                                              infrastructure:
                                                description: Another infrastructure
                                                  of the Environment to read it in.
                                                type: string
                                              kind:
                                                description: The object's kind.
                                                type: string
                                              name:
                                                description: The object's name.
                                                type: string
                                              namespace:
                                                description: The default is the infrastructure's.
                                                type: string
                                              revision:
                                                description: 'CEL: the commit that
                                                  it has applied.'
                                                type: string
                                              updated:
                                                description: 'CEL: true once it has
                                                  the new values.'
                                                type: string
                                            required:
                                            - kind
                                            - name
                                            type: object
                                          type: array
                                      required:
                                      - connectorRef
                                      - files
                                      - url
                                      type: object
                                    http:
                                      description: Send an HTTP request, and check
                                        the reply.
                                      properties:
                                        assertion:
                                          description: |-
                                            An expression that must be true. It can read httpResponseCode and httpResponseBody. By default, the status code
                                            must be 2xx.
                                          type: string
                                        body:
                                          description: The request's body. In JSON
                                            or a form, the values of expressions are
                                            escaped.
                                          type: string
                                        connectorRef:
                                          description: A Connector of type Http, whose
                                            credential goes with the request.
                                          properties:
                                            name:
                                              description: The object's name.
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        headers:
                                          additionalProperties:
                                            type: string
                                          description: The request's headers, by name.
                                          type: object
                                        method:
                                          description: The HTTP method. The default
                                            is GET.
                                          type: string
                                        outputs:
                                          additionalProperties:
                                            type: string
                                          description: The step's outputs by name.
                                            Each is an expression that can read the
                                            reply.
                                          type: object
                                        url:
                                          description: |-
                                            The URL to request. With a Connector, a path is enough. Inputs and outputs are percent-encoded, unless they
                                            start the URL.
                                          minLength: 1
                                          type: string
                                      type: object
                                    manual:
                                      description: Do not start until someone sends
                                        a Start action.
                                      type: boolean
                                    matrix:
                                      description: Run once for each combination of
                                        values. Expressions read a value as <+matrix.AXIS>.
                                      properties:
                                        axes:
                                          additionalProperties:
                                            items:
                                              x-kubernetes-preserve-unknown-fields: true
                                            type: array
                                          description: The values of each axis. An
                                            expression among them is split at commas.
                                          maxProperties: 10
                                          minProperties: 1
                                          type: object
                                        exclude:
                                          description: Combinations to leave out.
                                            An entry need not name every axis.
                                          items:
                                            additionalProperties:
                                              x-kubernetes-preserve-unknown-fields: true
                                            type: object
                                          type: array
                                      required:
                                      - axes
                                      type: object
                                    maxConcurrency:
                                      description: The number of instances that may
                                        be active at once. By default, all may.
                                      minimum: 1
                                      pattern: ^[0-9]+$|<[+]
                                      x-kubernetes-int-or-string: true
                                    name:
                                      description: |-
                                        The step's name. The default is its key, such as wait, and then wait_2 and wait_3 for further steps of that
                                        kind.
                                      maxLength: 63
                                      pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                      type: string
                                    parallel:
                                      description: Start together with the previous
                                        entry of the list.
                                      type: boolean
                                    patch:
                                      description: Change a live object.
                                      properties:
                                        patch:
                                          description: The patch. It is a map, or
                                            a list of operations for the type Json.
                                            Either can also be given as YAML text.
                                          x-kubernetes-preserve-unknown-fields: true
                                        type:
                                          description: How to read the patch, as in
                                            kubectl patch. The default is Strategic.
                                          enum:
                                          - Strategic
                                          - Merge
                                          - Json
                                          type: string
                                        workload:
                                          description: The object to patch, as Kind/name
                                            or namespace/Kind/name.
                                          type: string
                                      required:
                                      - patch
                                      - workload
                                      type: object
                                    pipeline:
                                      description: Run another Pipeline, as a nested
                                        run. Inside a deploy stage it may not deploy.
                                      properties:
                                        inputs:
                                          additionalProperties:
                                            type: string
                                          description: The nested run's inputs.
                                          type: object
                                        inputsFrom:
                                          description: Its input sets. A later one
                                            wins, and `inputs` wins over all.
                                          items:
                                            description: A set of inputs.
                                            properties:
                                              configMapRef:
                                                description: A ConfigMap whose keys
                                                  name inputs.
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
                                        name:
                                          description: The Pipeline's name.
                                          minLength: 1
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    restart:
                                      description: Replace a workload's pods.
                                      properties:
                                        workload:
                                          description: The Deployment, StatefulSet
                                            or DaemonSet to restart, as Kind/name
                                            or namespace/Kind/name.
                                          type: string
                                      required:
                                      - workload
                                      type: object
                                    rollingDeploy:
                                      description: Apply the manifests and wait until
                                        the workloads are ready. It promotes a canary.
                                      properties:
                                        prune:
                                          description: After success, delete the deployed
                                            objects that are no longer in the manifests.
                                          type: boolean
                                        skipDryRun:
                                          description: Do not have the API server
                                            check the objects before the first write.
                                          type: boolean
                                        skipTrackLabel:
                                          description: 'Do not add harness.io/track:
                                            stable. A Deployment that has the label
                                            keeps it.'
                                          type: boolean
                                      type: object
                                    rollingRollback:
                                      description: Undo what this stage deployed.
                                        In a stage that deployed nothing, go back
                                        one version.
                                      properties:
                                        toRevision:
                                          description: Deploy this stored revision
                                            again, as a new revision.
                                          minimum: 1
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                      type: object
                                    scale:
                                      description: Set a workload's number of pods.
                                      properties:
                                        count:
                                          description: The number of pods to run.
                                          minimum: 0
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                        percentage:
                                          description: The number of pods as a percentage
                                            of the current number, rounded up.
                                          minimum: 0
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                        workload:
                                          description: The workload to scale, as Kind/name
                                            or namespace/Kind/name.
                                          type: string
                                      required:
                                      - workload
                                      type: object
                                    script:
                                      description: Run a script as a Job in the run's
                                        namespace.
                                      properties:
                                        clusterAccess:
                                          description: Set KUBECONFIG to a kubeconfig
                                            for the stage's target. This works only
                                            in a deploy stage.
                                          type: boolean
                                        command:
                                          description: A program and its arguments,
                                            for an image without a shell.
                                          items:
                                            type: string
                                          minItems: 1
                                          type: array
                                        deploys:
                                          description: The version that the script
                                            deploys. A freeze then holds it, and a
                                            host's record shows it.
                                          type: string
                                        env:
                                          additionalProperties:
                                            x-kubernetes-preserve-unknown-fields: true
                                          description: Environment variables by name.
                                            They may read Secrets.
                                          type: object
                                        files:
                                          description: Files to put in /work before
                                            the script starts.
                                          items:
                                            description: A file or a folder, from
                                              exactly one of text, saved, configMapRef
                                              and git.
                                            properties:
                                              configMapRef:
                                                description: A ConfigMap whose keys
                                                  are the folder's files.
                                                properties:
                                                  name:
                                                    description: The object's name.
                                                    maxLength: 512
                                                    minLength: 1
                                                    type: string
                                                required:
                                                - name
                                                type: object
                                              git:
                                                description: A repository, whose paths
                                                  go into the folder.
                                                properties:
                                                  connectorRef:
                                                    description: A Connector of type
                                                      Git whose url covers the repository.
                                                    properties:
                                                      name:
                                                        description: The object's
                                                          name.
                                                        maxLength: 512
                                                        minLength: 1
                                                        type: string
                                                    required:
                                                    - name
                                                    type: object
                                                  paths:
                                                    description: Folders and files
                                                      of manifests, the chart's folder,
                                                      or folders with a kustomization.
                                                      The default is the root.
                                                    items:
                                                      type: string
                                                    maxItems: 50
                                                    type: array
                                                  ref:
                                                    description: A branch, a tag or
                                                      a whole commit hash. It is pinned
                                                      for the run. The default is
                                                      the default branch.
                                                    type: string
                                                  url:
                                                    description: The repository, as
                                                      https://host/path, ssh://user@host/path
                                                      or user@host:path.
                                                    minLength: 1
                                                    type: string
                                                required:
                                                - url
                                                type: object
                                              path:
                                                description: The file's or the folder's
                                                  path in /work.
                                                type: string
                                              saved:
                                                description: An output of an earlier
                                                  step's saves.
                                                type: string
                                              skipIfEmpty:
                                                description: Leave it out if its text,
                                                  saved, name or url is empty, as
                                                  an unset input is.
                                                type: boolean
                                              text:
                                                description: The file's content. It
                                                  may read Secrets.
                                                type: string
                                            required:
                                            - path
                                            type: object
                                          maxItems: 20
                                          type: array
                                        image:
                                          description: The image to run in. The default
                                            is busybox:1.
                                          type: string
                                        outputs:
                                          description: Shell variables to read at
                                            the end, which become the step's outputs.
                                          items:
                                            type: string
                                          maxItems: 100
                                          type: array
                                        passwdEntry:
                                          description: Replace /etc/passwd with one
                                            that has the script's user, as ssh needs.
                                          type: boolean
                                        resources:
                                          description: The container's requests and
                                            limits.
                                          properties:
                                            limits:
                                              additionalProperties:
                                                x-kubernetes-int-or-string: true
                                              description: 'The most that the container
                                                may use, such as memory: 256Mi.'
                                              type: object
                                            requests:
                                              additionalProperties:
                                                x-kubernetes-int-or-string: true
                                              description: 'The resources that the
                                                container requests, such as cpu: 100m.'
                                              type: object
                                          type: object
                                        run:
                                          description: |-
                                            A shell script, which stops at the first command that fails. It cannot contain expressions, so pass values in
                                            env.
                                          minLength: 1
                                          type: string
                                        saves:
                                          additionalProperties:
                                            type: string
                                          description: Files in /work to keep for
                                            later steps, by the name of the output
                                            that stands for each.
                                          type: object
                                      type: object
                                    template:
                                      description: Run a Template's list of steps.
                                        Each is named <step>_<inner>.
                                      properties:
                                        inputs:
                                          additionalProperties:
                                            type: string
                                          description: Values for the template's inputs.
                                            The run must fill those that are left.
                                          type: object
                                        kind:
                                          description: The default is Template, except
                                            inside a ClusterTemplate.
                                          enum:
                                          - Template
                                          - ClusterTemplate
                                          type: string
                                        name:
                                          description: The template's name.
                                          maxLength: 253
                                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                          type: string
                                        version:
                                          description: The label of a version, a semver
                                            range, or <+input>. The default is the
                                            template's stable version.
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    timeout:
                                      description: |-
                                        The time limit of each attempt. The default is 10m, or 1d for an approval or a barrier. The duration of a wait, a verify or a
                                        drain is added to it.
                                      maxLength: 200
                                      type: string
                                    trafficShift:
                                      description: Send some requests to the canary
                                        or the new color.
                                      properties:
                                        cookie:
                                          description: Keeps each user on one version.
                                          properties:
                                            maxAge:
                                              description: A duration. By default,
                                                it lasts until the browser closes.
                                              type: string
                                            name:
                                              description: The cookie's name.
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        headers:
                                          additionalProperties:
                                            type: string
                                          description: A request with all these headers
                                            goes to the new version, whatever the
                                            percentage.
                                          maxProperties: 8
                                          type: object
                                        keepSize:
                                          description: Do not resize the canary. By
                                            default, a canary behind a route first
                                            grows to its share of the stable pods.
                                          type: boolean
                                        mirror:
                                          description: Copies requests to the new
                                            version, and drops its replies.
                                          properties:
                                            percentage:
                                              description: The share to copy. The
                                                default is 100.
                                              maximum: 100
                                              minimum: 1
                                              pattern: ^[0-9]+$|<[+]
                                              x-kubernetes-int-or-string: true
                                          type: object
                                        percentage:
                                          description: The percentage of requests
                                            that the new version gets. The default
                                            is 0.
                                          maximum: 100
                                          minimum: 0
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                      type: object
                                    verify:
                                      description: Sample metrics for some time, and
                                        fail if they are bad.
                                      properties:
                                        background:
                                          description: Let later steps go on, and
                                            take samples until they have all ended.
                                          type: boolean
                                        connectorRef:
                                          description: A Connector of type Prometheus,
                                            Datadog, Dynatrace, AppDynamics or Splunk,
                                            if a metric has a query.
                                          properties:
                                            name:
                                              description: The object's name.
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        duration:
                                          description: How long to take samples. In
                                            the background, it is the least time.
                                          maxLength: 200
                                          type: string
                                        failureLimit:
                                          description: The number of failing samples
                                            that each metric may have. The default
                                            is 0.
                                          minimum: 0
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                        interval:
                                          description: The time before each sample.
                                            The default is 30s.
                                          maxLength: 200
                                          type: string
                                        lag:
                                          description: How long data takes to reach
                                            the provider. The default is 2m. It does
                                            not apply to Prometheus.
                                          maxLength: 200
                                          type: string
                                        metrics:
                                          description: The metrics to sample.
                                          items:
                                            properties:
                                              compare:
                                                description: Fail if the canary's
                                                  pods are worse than the old ones.
                                                enum:
                                                - HigherIsWorse
                                                - LowerIsWorse
                                                type: string
                                              failAbove:
                                                description: A higher value fails
                                                  the sample.
                                                format: double
                                                type: number
                                              failBelow:
                                                description: A lower value fails the
                                                  sample.
                                                format: double
                                                type: number
                                              http:
                                                description: 'In place of query: an
                                                  HTTP endpoint whose JSON has the
                                                  value.'
                                                properties:
                                                  body:
                                                    description: The request's body.
                                                    type: string
                                                  connectorRef:
                                                    description: A Connector of type
                                                      Http, whose credential goes
                                                      with the request.
                                                    properties:
                                                      name:
                                                        description: The object's
                                                          name.
                                                        maxLength: 512
                                                        minLength: 1
                                                        type: string
                                                    required:
                                                    - name
                                                    type: object
                                                  headers:
                                                    additionalProperties:
                                                      type: string
                                                    description: The request's headers,
                                                      by name.
                                                    type: object
                                                  jsonPath:
                                                    description: Where the reply has
                                                      the value, such as queues[0].depth.
                                                      The default is the whole reply.
                                                    type: string
                                                  method:
                                                    description: The HTTP method.
                                                      The default is GET.
                                                    type: string
                                                  timeout:
                                                    description: How long one request
                                                      may take. The default is 30s.
                                                    type: string
                                                  url:
                                                    description: The URL to request.
                                                      With a Connector, a path is
                                                      enough.
                                                    minLength: 1
                                                    type: string
                                                type: object
                                              name:
                                                description: The metric's name, which
                                                  the status shows.
                                                maxLength: 63
                                                pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                                type: string
                                              onNoData:
                                                description: Whether an empty reply
                                                  or NaN fails the sample. The default
                                                  is Fail.
                                                enum:
                                                - Fail
                                                - Pass
                                                type: string
                                              query:
                                                description: The query. In it, <+verify.pods>
                                                  stands for the names of the pods
                                                  that are judged.
                                                minLength: 1
                                                type: string
                                              script:
                                                description: 'In place of query: a
                                                  script whose last line of output
                                                  is the value.'
                                                properties:
                                                  clusterAccess:
                                                    description: Set KUBECONFIG to
                                                      a kubeconfig for the stage's
                                                      target.
                                                    type: boolean
                                                  command:
                                                    description: A program and its
                                                      arguments, in place of run.
                                                    items:
                                                      type: string
                                                    minItems: 1
                                                    type: array
                                                  env:
                                                    additionalProperties:
                                                      x-kubernetes-preserve-unknown-fields: true
                                                    description: Environment variables
                                                      by name. They may read Secrets.
                                                    type: object
                                                  image:
                                                    description: The image to run
                                                      in. The default is busybox:1.
                                                    type: string
                                                  resources:
                                                    description: The container's requests
                                                      and limits.
                                                    properties:
                                                      limits:
                                                        additionalProperties:
                                                          x-kubernetes-int-or-string: true
                                                        description: 'The most that
                                                          the container may use, such
                                                          as memory: 256Mi.'
                                                        type: object
                                                      requests:
                                                        additionalProperties:
                                                          x-kubernetes-int-or-string: true
                                                        description: 'The resources
                                                          that the container requests,
                                                          such as cpu: 100m.'
                                                        type: object
                                                    type: object
                                                  run:
                                                    description: A shell script. It
                                                      cannot contain expressions,
                                                      so pass values in env.
                                                    minLength: 1
                                                    type: string
                                                  timeout:
                                                    description: How long the Job
                                                      of one sample may take. The
                                                      default is 3m.
                                                    type: string
                                                type: object
                                              warnAbove:
                                                description: A higher value is a warning.
                                                format: double
                                                type: number
                                              warnBelow:
                                                description: A lower value is a warning.
                                                format: double
                                                type: number
                                            required:
                                            - name
                                            type: object
                                          maxItems: 10
                                          minItems: 1
                                          type: array
                                        window:
                                          description: How much time a sample covers.
                                            The default is 1m. It does not apply to
                                            Prometheus.
                                          maxLength: 200
                                          type: string
                                      required:
                                      - duration
                                      - metrics
                                      type: object
                                    wait:
                                      description: Wait for some time.
                                      properties:
                                        duration:
                                          description: How long to wait.
                                          maxLength: 200
                                          type: string
                                      required:
                                      - duration
                                      type: object
                                    when:
                                      description: Run only under these conditions.
                                        A stage or step that is skipped counts as
                                        done.
                                      properties:
                                        condition:
                                          description: An expression that must be
                                            true, such as <+env.type> == "Production".
                                          type: string
                                        status:
                                          description: |-
                                            With Success, which is the default, it runs if nothing that it waited for has failed. With Failure, it runs if
                                            something has. With Always, it runs in both cases.
                                          enum:
                                          - Success
                                          - Failure
                                          - Always
                                          type: string
                                      type: object
                                  type: object
                                maxItems: 100
                                type: array
                              services:
                                description: The Services to deploy. An expression
                                  among their names is split at commas.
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
                                maxItems: 200
                                minItems: 1
                                type: array
                              steps:
                                description: The steps, in order. A deploy stage without
                                  any has one rollingDeploy.
                                items:
                                  allOf:
                                  - oneOf:
                                    - required:
                                      - rollingDeploy
                                    - required:
                                      - rollingRollback
                                    - required:
                                      - canaryDeploy
                                    - required:
                                      - canaryDelete
                                    - required:
                                      - blueGreenDeploy
                                    - required:
                                      - blueGreenSwap
                                    - required:
                                      - blueGreenScaleDown
                                    - required:
                                      - trafficShift
                                    - required:
                                      - apply
                                    - required:
                                      - scale
                                    - required:
                                      - patch
                                    - required:
                                      - restart
                                    - required:
                                      - delete
                                    - required:
                                      - dryRun
                                    - required:
                                      - diff
                                    - required:
                                      - script
                                    - required:
                                      - verify
                                    - required:
                                      - wait
                                    - required:
                                      - barrier
                                    - required:
                                      - approval
                                    - required:
                                      - http
                                    - required:
                                      - email
                                    - required:
                                      - gitUpdate
                                    - required:
                                      - pipeline
                                    - required:
                                      - template
                                  description: A step is one piece of work. It has
                                    exactly one of the keys that name a kind of step.
                                  properties:
                                    apply:
                                      description: |-
                                        Apply some files of the manifests' source. Reins recreates the Jobs among them, and waits for those to
                                        complete.
                                      properties:
                                        paths:
                                          description: The files or folders to apply,
                                            from the manifests' source.
                                          items:
                                            type: string
                                          maxItems: 50
                                          minItems: 1
                                          type: array
                                        skipSteadyState:
                                          description: Do not wait for workloads or
                                            Jobs.
                                          type: boolean
                                        values:
                                          description: Values that are merged over
                                            all others.
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                      required:
                                      - paths
                                      type: object
                                    approval:
                                      description: Wait for people to approve.
                                      properties:
                                        approvers:
                                          description: The people who may approve
                                            or reject. By default, everyone may who
                                            has that RBAC verb on the run.
                                          properties:
                                            groups:
                                              description: The groups whose members
                                                may vote.
                                              items:
                                                type: string
                                              maxItems: 100
                                              type: array
                                            users:
                                              description: The names of the users
                                                who may vote.
                                              items:
                                                type: string
                                              maxItems: 100
                                              type: array
                                          type: object
                                        disallowExecutor:
                                          description: Do not let the person who started
                                            the run approve it. A run without triggeredBy
                                            then fails.
                                          type: boolean
                                        inputs:
                                          additionalProperties:
                                            type: string
                                          description: Values that an approver may
                                            give, each with its default. They become
                                            the step's outputs.
                                          type: object
                                        message:
                                          description: The question to show to the
                                            approvers.
                                          type: string
                                        minimumCount:
                                          description: The number of different people
                                            who must approve. The default is 1.
                                          maximum: 20
                                          minimum: 1
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                      type: object
                                    barrier:
                                      description: Wait until every stage with a barrier
                                        of this name has reached it.
                                      properties:
                                        name:
                                          description: The barrier's name, which its
                                            steps in all stages share.
                                          maxLength: 200
                                          minLength: 1
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    blueGreenDeploy:
                                      description: Run the new version as <name>-blue
                                        or <name>-green, behind the stage Service.
                                      properties:
                                        prune:
                                          description: After the swap, delete the
                                            deployed objects that are no longer in
                                            the manifests.
                                          type: boolean
                                        skipDryRun:
                                          description: Do not have the API server
                                            check the objects before the first write.
                                          type: boolean
                                        skipIfUnchanged:
                                          description: Do nothing if the live color
                                            already runs these manifests.
                                          type: boolean
                                      type: object
                                    blueGreenScaleDown:
                                      description: Scale the color that gets no traffic
                                        to zero.
                                      properties:
                                        drain:
                                          description: The time that must have passed
                                            since the swap. The default is 30s.
                                          maxLength: 200
                                          type: string
                                      type: object
                                    blueGreenSwap:
                                      description: Point the primary Service at the
                                        new color. In rollbackSteps, undo the stage.
                                      type: object
                                    canaryDelete:
                                      description: Remove the canary.
                                      type: object
                                    canaryDeploy:
                                      description: Run the new version on some pods,
                                        beside the stable one.
                                      properties:
                                        baseline:
                                          description: Also run the same number of
                                            fresh pods of the old version, as <name>-baseline.
                                          type: boolean
                                        count:
                                          description: The number of canary pods.
                                          minimum: 1
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                        percentage:
                                          description: The number of canary pods as
                                            a percentage of the stable ones, rounded
                                            up.
                                          maximum: 100
                                          minimum: 1
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                        replace:
                                          description: Shrink the stable Deployment
                                            as the canary grows.
                                          type: boolean
                                        skipDryRun:
                                          description: Do not have the API server
                                            check the objects before the first write.
                                          type: boolean
                                        workload:
                                          description: The workload to make a canary
                                            of, as Kind/name. You can leave it out
                                            if the manifests have only one.
                                          type: string
                                        workloads:
                                          description: Several workloads, each as
                                            Kind/name, or "*" for all.
                                          items:
                                            type: string
                                          maxItems: 100
                                          minItems: 1
                                          type: array
                                      type: object
                                    delete:
                                      description: Delete objects, or all that the
                                        Service has deployed here.
                                      properties:
                                        deleteNamespace:
                                          description: Also delete the Namespaces
                                            among those objects. With release, this
                                            includes the infrastructure's namespace.
                                          type: boolean
                                        paths:
                                          description: Delete the objects that are
                                            in these files or folders of the manifests'
                                            source.
                                          items:
                                            type: string
                                          maxItems: 50
                                          minItems: 1
                                          type: array
                                        release:
                                          description: Delete everything that the
                                            Service has deployed here, except volumes,
                                            their claims and CRDs.
                                          type: boolean
                                        resources:
                                          description: The objects to delete, each
                                            as Kind/name or namespace/Kind/name. An
                                            expression among them is split at commas.
                                          items:
                                            type: string
                                          maxItems: 100
                                          minItems: 1
                                          type: array
                                      type: object
                                    dependsOn:
                                      description: Wait only for these earlier entries
                                        of the list. By default, an entry waits for
                                        all that come before it.
                                      items:
                                        maxLength: 63
                                        pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                        type: string
                                      maxItems: 100
                                      type: array
                                    diff:
                                      description: Show what a deployment would change.
                                        At the start of a stage, this step runs before
                                        the gates.
                                      type: object
                                    dryRun:
                                      description: Have the API server check the manifests.
                                        At the start of a stage, this step runs before
                                        the gates.
                                      type: object
                                    email:
                                      description: Send an email.
                                      properties:
                                        body:
                                          description: The message, as plain text.
                                          type: string
                                        cc:
                                          description: The addresses that get a copy.
                                          items:
                                            type: string
                                          type: array
                                        connectorRef:
                                          description: A Connector of type Smtp.
                                          properties:
                                            name:
                                              description: The object's name.
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        subject:
                                          description: The subject.
                                          type: string
                                        to:
                                          description: The addresses. The default
                                            is the Connector's email.to.
                                          items:
                                            type: string
                                          type: array
                                      required:
                                      - connectorRef
                                      - subject
                                      type: object
                                    failureStrategies:
                                      description: What to do after a failure. A step's
                                        strategies come before its stage's, and those
                                        come before the Pipeline's.
                                      items:
                                        description: A failure strategy says what
                                          to do about some classes of error.
                                        properties:
                                          action:
                                            description: The action to take. If no
                                              strategy matches, Reins uses StageRollback.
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
                                          errors:
                                            description: The classes of error that
                                              the strategy handles. A strategy that
                                              names a class wins over one for AllErrors.
                                            items:
                                              enum:
                                              - AllErrors
                                              - Unknown
                                              - Timeout
                                              - Verification
                                              - ApprovalRejection
                                              - PolicyEvaluationFailure
                                              - Authentication
                                              - Authorization
                                              - Connectivity
                                              - UserMarkedFailure
                                              type: string
                                            maxItems: 10
                                            minItems: 1
                                            type: array
                                          retryCount:
                                            description: The number of further attempts
                                              that Retry makes. The default is 1.
                                            minimum: 1
                                            pattern: ^[0-9]+$|<[+]
                                            x-kubernetes-int-or-string: true
                                          retryIntervals:
                                            description: The pause before each attempt
                                              of Retry. The last one repeats. The
                                              default is 10s.
                                            items:
                                              type: string
                                            maxItems: 100
                                            type: array
                                          then:
                                            description: The action to take after
                                              the last retry, or after an intervention
                                              has timed out. The default is StageRollback.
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
                                          timeout:
                                            description: How long ManualIntervention
                                              waits for a person. The default is 1d.
                                            type: string
                                        required:
                                        - action
                                        - errors
                                        type: object
                                      maxItems: 10
                                      type: array
                                    gitUpdate:
                                      description: Set values in a Git repository's
                                        files. The stage's rollback reverts them.
                                      properties:
                                        author:
                                          description: The commit's author, as Name
                                            <address>.
                                          type: string
                                        connectorRef:
                                          description: A Git Connector with allowPush.
                                          properties:
                                            name:
                                              description: The object's name.
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        files:
                                          description: The files to edit, in one commit.
                                          items:
                                            properties:
                                              path:
                                                description: A YAML or JSON file.
                                                type: string
                                              set:
                                                additionalProperties:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                description: New values by path, such
                                                  as image.tag or images[name=web].newTag.
                                                type: object
                                            required:
                                            - path
                                            - set
                                            type: object
                                          type: array
                                        message:
                                          description: The commit message.
                                          type: string
                                        pullRequest:
                                          description: Open a pull request, and wait
                                            for its merge.
                                          properties:
                                            body:
                                              description: Its description.
                                              type: string
                                            title:
                                              description: The default is the message's
                                                first line.
                                              type: string
                                          type: object
                                        ref:
                                          description: The branch. The default is
                                            the repository's.
                                          type: string
                                        url:
                                          description: The repository's URL.
                                          type: string
                                        waitFor:
                                          description: Objects that must become healthy
                                            at the commit.
                                          items:
                                            properties:
                                              apiVersion:
                                                description: Optional for Application,
                                                  Kustomization and HelmRelease.
                                                type: string
                                              created:
                                                description: The commit creates it,
                                                  so it need not exist before.
                                                type: boolean
                                              current:
                                                description: 'CEL: true when it is
                                                  healthy.'
                                                type: string
                                              failed:
                                                description: 'CEL: true when it has
                                                  failed.'
                                                type: string
                                              inProgress:
                                                description: 'CEL: true while it is
                                                  to be waited for.'
                                                type: string
                                              infrastructure:
                                                description: Another infrastructure
                                                  of the Environment to read it in.
                                                type: string
                                              kind:
                                                description: The object's kind.
                                                type: string
                                              name:
                                                description: The object's name.
                                                type: string
                                              namespace:
                                                description: The default is the infrastructure's.
                                                type: string
                                              revision:
                                                description: 'CEL: the commit that
                                                  it has applied.'
                                                type: string
                                              updated:
                                                description: 'CEL: true once it has
                                                  the new values.'
                                                type: string
                                            required:
                                            - kind
                                            - name
                                            type: object
                                          type: array
                                      required:
                                      - connectorRef
                                      - files
                                      - url
                                      type: object
                                    http:
                                      description: Send an HTTP request, and check
                                        the reply.
                                      properties:
                                        assertion:
                                          description: |-
                                            An expression that must be true. It can read httpResponseCode and httpResponseBody. By default, the status code
                                            must be 2xx.
                                          type: string
                                        body:
                                          description: The request's body. In JSON
                                            or a form, the values of expressions are
                                            escaped.
                                          type: string
                                        connectorRef:
                                          description: A Connector of type Http, whose
                                            credential goes with the request.
                                          properties:
                                            name:
                                              description: The object's name.
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        headers:
                                          additionalProperties:
                                            type: string
                                          description: The request's headers, by name.
                                          type: object
                                        method:
                                          description: The HTTP method. The default
                                            is GET.
                                          type: string
                                        outputs:
                                          additionalProperties:
                                            type: string
                                          description: The step's outputs by name.
                                            Each is an expression that can read the
                                            reply.
                                          type: object
                                        url:
                                          description: |-
                                            The URL to request. With a Connector, a path is enough. Inputs and outputs are percent-encoded, unless they
                                            start the URL.
                                          minLength: 1
                                          type: string
                                      type: object
                                    manual:
                                      description: Do not start until someone sends
                                        a Start action.
                                      type: boolean
                                    matrix:
                                      description: Run once for each combination of
                                        values. Expressions read a value as <+matrix.AXIS>.
                                      properties:
                                        axes:
                                          additionalProperties:
                                            items:
                                              x-kubernetes-preserve-unknown-fields: true
                                            type: array
                                          description: The values of each axis. An
                                            expression among them is split at commas.
                                          maxProperties: 10
                                          minProperties: 1
                                          type: object
                                        exclude:
                                          description: Combinations to leave out.
                                            An entry need not name every axis.
                                          items:
                                            additionalProperties:
                                              x-kubernetes-preserve-unknown-fields: true
                                            type: object
                                          type: array
                                      required:
                                      - axes
                                      type: object
                                    maxConcurrency:
                                      description: The number of instances that may
                                        be active at once. By default, all may.
                                      minimum: 1
                                      pattern: ^[0-9]+$|<[+]
                                      x-kubernetes-int-or-string: true
                                    name:
                                      description: |-
                                        The step's name. The default is its key, such as wait, and then wait_2 and wait_3 for further steps of that
                                        kind.
                                      maxLength: 63
                                      pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                      type: string
                                    parallel:
                                      description: Start together with the previous
                                        entry of the list.
                                      type: boolean
                                    patch:
                                      description: Change a live object.
                                      properties:
                                        patch:
                                          description: The patch. It is a map, or
                                            a list of operations for the type Json.
                                            Either can also be given as YAML text.
                                          x-kubernetes-preserve-unknown-fields: true
                                        type:
                                          description: How to read the patch, as in
                                            kubectl patch. The default is Strategic.
                                          enum:
                                          - Strategic
                                          - Merge
                                          - Json
                                          type: string
                                        workload:
                                          description: The object to patch, as Kind/name
                                            or namespace/Kind/name.
                                          type: string
                                      required:
                                      - patch
                                      - workload
                                      type: object
                                    pipeline:
                                      description: Run another Pipeline, as a nested
                                        run. Inside a deploy stage it may not deploy.
                                      properties:
                                        inputs:
                                          additionalProperties:
                                            type: string
                                          description: The nested run's inputs.
                                          type: object
                                        inputsFrom:
                                          description: Its input sets. A later one
                                            wins, and `inputs` wins over all.
                                          items:
                                            description: A set of inputs.
                                            properties:
                                              configMapRef:
                                                description: A ConfigMap whose keys
                                                  name inputs.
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
                                        name:
                                          description: The Pipeline's name.
                                          minLength: 1
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    restart:
                                      description: Replace a workload's pods.
                                      properties:
                                        workload:
                                          description: The Deployment, StatefulSet
                                            or DaemonSet to restart, as Kind/name
                                            or namespace/Kind/name.
                                          type: string
                                      required:
                                      - workload
                                      type: object
                                    rollingDeploy:
                                      description: Apply the manifests and wait until
                                        the workloads are ready. It promotes a canary.
                                      properties:
                                        prune:
                                          description: After success, delete the deployed
                                            objects that are no longer in the manifests.
                                          type: boolean
                                        skipDryRun:
                                          description: Do not have the API server
                                            check the objects before the first write.
                                          type: boolean
                                        skipTrackLabel:
                                          description: 'Do not add harness.io/track:
                                            stable. A Deployment that has the label
                                            keeps it.'
                                          type: boolean
                                      type: object
                                    rollingRollback:
                                      description: Undo what this stage deployed.
                                        In a stage that deployed nothing, go back
                                        one version.
                                      properties:
                                        toRevision:
                                          description: Deploy this stored revision
                                            again, as a new revision.
                                          minimum: 1
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                      type: object
                                    scale:
                                      description: Set a workload's number of pods.
                                      properties:
                                        count:
                                          description: The number of pods to run.
                                          minimum: 0
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                        percentage:
                                          description: The number of pods as a percentage
                                            of the current number, rounded up.
                                          minimum: 0
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                        workload:
                                          description: The workload to scale, as Kind/name
                                            or namespace/Kind/name.
                                          type: string
                                      required:
                                      - workload
                                      type: object
                                    script:
                                      description: Run a script as a Job in the run's
                                        namespace.
                                      properties:
                                        clusterAccess:
                                          description: Set KUBECONFIG to a kubeconfig
                                            for the stage's target. This works only
                                            in a deploy stage.
                                          type: boolean
                                        command:
                                          description: A program and its arguments,
                                            for an image without a shell.
                                          items:
                                            type: string
                                          minItems: 1
                                          type: array
                                        deploys:
                                          description: The version that the script
                                            deploys. A freeze then holds it, and a
                                            host's record shows it.
                                          type: string
                                        env:
                                          additionalProperties:
                                            x-kubernetes-preserve-unknown-fields: true
                                          description: Environment variables by name.
                                            They may read Secrets.
                                          type: object
                                        files:
                                          description: Files to put in /work before
                                            the script starts.
                                          items:
                                            description: A file or a folder, from
                                              exactly one of text, saved, configMapRef
                                              and git.
                                            properties:
                                              configMapRef:
                                                description: A ConfigMap whose keys
                                                  are the folder's files.
                                                properties:
                                                  name:
                                                    description: The object's name.
                                                    maxLength: 512
                                                    minLength: 1
                                                    type: string
                                                required:
                                                - name
                                                type: object
                                              git:
                                                description: A repository, whose paths
                                                  go into the folder.
                                                properties:
                                                  connectorRef:
                                                    description: A Connector of type
                                                      Git whose url covers the repository.
                                                    properties:
                                                      name:
                                                        description: The object's
                                                          name.
                                                        maxLength: 512
                                                        minLength: 1
                                                        type: string
                                                    required:
                                                    - name
                                                    type: object
                                                  paths:
                                                    description: Folders and files
                                                      of manifests, the chart's folder,
                                                      or folders with a kustomization.
                                                      The default is the root.
                                                    items:
                                                      type: string
                                                    maxItems: 50
                                                    type: array
                                                  ref:
                                                    description: A branch, a tag or
                                                      a whole commit hash. It is pinned
                                                      for the run. The default is
                                                      the default branch.
                                                    type: string
                                                  url:
                                                    description: The repository, as
                                                      https://host/path, ssh://user@host/path
                                                      or user@host:path.
                                                    minLength: 1
                                                    type: string
                                                required:
                                                - url
                                                type: object
                                              path:
                                                description: The file's or the folder's
                                                  path in /work.
                                                type: string
                                              saved:
                                                description: An output of an earlier
                                                  step's saves.
                                                type: string
                                              skipIfEmpty:
                                                description: Leave it out if its text,
                                                  saved, name or url is empty, as
                                                  an unset input is.
                                                type: boolean
                                              text:
                                                description: The file's content. It
                                                  may read Secrets.
                                                type: string
                                            required:
                                            - path
                                            type: object
                                          maxItems: 20
                                          type: array
                                        image:
                                          description: The image to run in. The default
                                            is busybox:1.
                                          type: string
                                        outputs:
                                          description: Shell variables to read at
                                            the end, which become the step's outputs.
                                          items:
                                            type: string
                                          maxItems: 100
                                          type: array
                                        passwdEntry:
                                          description: Replace /etc/passwd with one
                                            that has the script's user, as ssh needs.
                                          type: boolean
                                        resources:
                                          description: The container's requests and
                                            limits.
                                          properties:
                                            limits:
                                              additionalProperties:
                                                x-kubernetes-int-or-string: true
                                              description: 'The most that the container
                                                may use, such as memory: 256Mi.'
                                              type: object
                                            requests:
                                              additionalProperties:
                                                x-kubernetes-int-or-string: true
                                              description: 'The resources that the
                                                container requests, such as cpu: 100m.'
                                              type: object
                                          type: object
                                        run:
                                          description: |-
                                            A shell script, which stops at the first command that fails. It cannot contain expressions, so pass values in
                                            env.
                                          minLength: 1
                                          type: string
                                        saves:
                                          additionalProperties:
                                            type: string
                                          description: Files in /work to keep for
                                            later steps, by the name of the output
                                            that stands for each.
                                          type: object
                                      type: object
                                    template:
                                      description: Run a Template's list of steps.
                                        Each is named <step>_<inner>.
                                      properties:
                                        inputs:
                                          additionalProperties:
                                            type: string
                                          description: Values for the template's inputs.
                                            The run must fill those that are left.
                                          type: object
                                        kind:
                                          description: The default is Template, except
                                            inside a ClusterTemplate.
                                          enum:
                                          - Template
                                          - ClusterTemplate
                                          type: string
                                        name:
                                          description: The template's name.
                                          maxLength: 253
                                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                          type: string
                                        version:
                                          description: The label of a version, a semver
                                            range, or <+input>. The default is the
                                            template's stable version.
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    timeout:
                                      description: |-
                                        The time limit of each attempt. The default is 10m, or 1d for an approval or a barrier. The duration of a wait, a verify or a
                                        drain is added to it.
                                      maxLength: 200
                                      type: string
                                    trafficShift:
                                      description: Send some requests to the canary
                                        or the new color.
                                      properties:
                                        cookie:
                                          description: Keeps each user on one version.
                                          properties:
                                            maxAge:
                                              description: A duration. By default,
                                                it lasts until the browser closes.
                                              type: string
                                            name:
                                              description: The cookie's name.
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        headers:
                                          additionalProperties:
                                            type: string
                                          description: A request with all these headers
                                            goes to the new version, whatever the
                                            percentage.
                                          maxProperties: 8
                                          type: object
                                        keepSize:
                                          description: Do not resize the canary. By
                                            default, a canary behind a route first
                                            grows to its share of the stable pods.
                                          type: boolean
                                        mirror:
                                          description: Copies requests to the new
                                            version, and drops its replies.
                                          properties:
                                            percentage:
                                              description: The share to copy. The
                                                default is 100.
                                              maximum: 100
                                              minimum: 1
                                              pattern: ^[0-9]+$|<[+]
                                              x-kubernetes-int-or-string: true
                                          type: object
                                        percentage:
                                          description: The percentage of requests
                                            that the new version gets. The default
                                            is 0.
                                          maximum: 100
                                          minimum: 0
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                      type: object
                                    verify:
                                      description: Sample metrics for some time, and
                                        fail if they are bad.
                                      properties:
                                        background:
                                          description: Let later steps go on, and
                                            take samples until they have all ended.
                                          type: boolean
                                        connectorRef:
                                          description: A Connector of type Prometheus,
                                            Datadog, Dynatrace, AppDynamics or Splunk,
                                            if a metric has a query.
                                          properties:
                                            name:
                                              description: The object's name.
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        duration:
                                          description: How long to take samples. In
                                            the background, it is the least time.
                                          maxLength: 200
                                          type: string
                                        failureLimit:
                                          description: The number of failing samples
                                            that each metric may have. The default
                                            is 0.
                                          minimum: 0
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                        interval:
                                          description: The time before each sample.
                                            The default is 30s.
                                          maxLength: 200
                                          type: string
                                        lag:
                                          description: How long data takes to reach
                                            the provider. The default is 2m. It does
                                            not apply to Prometheus.
                                          maxLength: 200
                                          type: string
                                        metrics:
                                          description: The metrics to sample.
                                          items:
                                            properties:
                                              compare:
                                                description: Fail if the canary's
                                                  pods are worse than the old ones.
                                                enum:
                                                - HigherIsWorse
                                                - LowerIsWorse
                                                type: string
                                              failAbove:
                                                description: A higher value fails
                                                  the sample.
                                                format: double
                                                type: number
                                              failBelow:
                                                description: A lower value fails the
                                                  sample.
                                                format: double
                                                type: number
                                              http:
                                                description: 'In place of query: an
                                                  HTTP endpoint whose JSON has the
                                                  value.'
                                                properties:
                                                  body:
                                                    description: The request's body.
                                                    type: string
                                                  connectorRef:
                                                    description: A Connector of type
                                                      Http, whose credential goes
                                                      with the request.
                                                    properties:
                                                      name:
                                                        description: The object's
                                                          name.
                                                        maxLength: 512
                                                        minLength: 1
                                                        type: string
                                                    required:
                                                    - name
                                                    type: object
                                                  headers:
                                                    additionalProperties:
                                                      type: string
                                                    description: The request's headers,
                                                      by name.
                                                    type: object
                                                  jsonPath:
                                                    description: Where the reply has
                                                      the value, such as queues[0].depth.
                                                      The default is the whole reply.
                                                    type: string
                                                  method:
                                                    description: The HTTP method.
                                                      The default is GET.
                                                    type: string
                                                  timeout:
                                                    description: How long one request
                                                      may take. The default is 30s.
                                                    type: string
                                                  url:
                                                    description: The URL to request.
                                                      With a Connector, a path is
                                                      enough.
                                                    minLength: 1
                                                    type: string
                                                type: object
                                              name:
                                                description: The metric's name, which
                                                  the status shows.
                                                maxLength: 63
                                                pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                                type: string
                                              onNoData:
                                                description: Whether an empty reply
                                                  or NaN fails the sample. The default
                                                  is Fail.
                                                enum:
                                                - Fail
                                                - Pass
                                                type: string
                                              query:
                                                description: The query. In it, <+verify.pods>
                                                  stands for the names of the pods
                                                  that are judged.
                                                minLength: 1
                                                type: string
                                              script:
                                                description: 'In place of query: a
                                                  script whose last line of output
                                                  is the value.'
                                                properties:
                                                  clusterAccess:
                                                    description: Set KUBECONFIG to
                                                      a kubeconfig for the stage's
                                                      target.
                                                    type: boolean
                                                  command:
                                                    description: A program and its
                                                      arguments, in place of run.
                                                    items:
                                                      type: string
                                                    minItems: 1
                                                    type: array
                                                  env:
                                                    additionalProperties:
                                                      x-kubernetes-preserve-unknown-fields: true
                                                    description: Environment variables
                                                      by name. They may read Secrets.
                                                    type: object
                                                  image:
                                                    description: The image to run
                                                      in. The default is busybox:1.
                                                    type: string
                                                  resources:
                                                    description: The container's requests
                                                      and limits.
                                                    properties:
                                                      limits:
                                                        additionalProperties:
                                                          x-kubernetes-int-or-string: true
                                                        description: 'The most that
                                                          the container may use, such
                                                          as memory: 256Mi.'
                                                        type: object
                                                      requests:
                                                        additionalProperties:
                                                          x-kubernetes-int-or-string: true
                                                        description: 'The resources
                                                          that the container requests,
                                                          such as cpu: 100m.'
                                                        type: object
                                                    type: object
                                                  run:
                                                    description: A shell script. It
                                                      cannot contain expressions,
                                                      so pass values in env.
                                                    minLength: 1
                                                    type: string
                                                  timeout:
                                                    description: How long the Job
                                                      of one sample may take. The
                                                      default is 3m.
                                                    type: string
                                                type: object
                                              warnAbove:
                                                description: A higher value is a warning.
                                                format: double
                                                type: number
                                              warnBelow:
                                                description: A lower value is a warning.
                                                format: double
                                                type: number
                                            required:
                                            - name
                                            type: object
                                          maxItems: 10
                                          minItems: 1
                                          type: array
                                        window:
                                          description: How much time a sample covers.
                                            The default is 1m. It does not apply to
                                            Prometheus.
                                          maxLength: 200
                                          type: string
                                      required:
                                      - duration
                                      - metrics
                                      type: object
                                    wait:
                                      description: Wait for some time.
                                      properties:
                                        duration:
                                          description: How long to wait.
                                          maxLength: 200
                                          type: string
                                      required:
                                      - duration
                                      type: object
                                    when:
                                      description: Run only under these conditions.
                                        A stage or step that is skipped counts as
                                        done.
                                      properties:
                                        condition:
                                          description: An expression that must be
                                            true, such as <+env.type> == "Production".
                                          type: string
                                        status:
                                          description: |-
                                            With Success, which is the default, it runs if nothing that it waited for has failed. With Failure, it runs if
                                            something has. With Always, it runs in both cases.
                                          enum:
                                          - Success
                                          - Failure
                                          - Always
                                          type: string
                                      type: object
                                  type: object
                                maxItems: 100
                                type: array
                              template:
                                description: Take the stage from a Template. A field
                                  that is also set here wins over the template's.
                                properties:
                                  inputs:
                                    additionalProperties:
                                      type: string
                                    description: Values for the template's inputs.
                                      The run must fill those that are left.
                                    type: object
                                  kind:
                                    description: The default is Template, except inside
                                      a ClusterTemplate.
                                    enum:
                                    - Template
                                    - ClusterTemplate
                                    type: string
                                  name:
                                    description: The template's name.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                    type: string
                                  version:
                                    description: The label of a version, a semver
                                      range, or <+input>. The default is the template's
                                      stable version.
                                    type: string
                                required:
                                - name
                                type: object
                              timeout:
                                description: The time limit of all the stage's steps
                                  together. By default, there is none.
                                maxLength: 200
                                type: string
                              useFromStage:
                                description: Deploy the services of this earlier stage,
                                  with the inputs that they had there.
                                maxLength: 63
                                pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                type: string
                              variables:
                                additionalProperties:
                                  x-kubernetes-preserve-unknown-fields: true
                                description: Strings, integers or booleans, which
                                  expressions read as <+stage.variables.NAME>.
                                type: object
                              waves:
                                description: Deploy in these waves, and then to the
                                  rest. A wave starts once the one before has ended.
                                items:
                                  description: A wave is a share of a stage's infrastructures.
                                    Its size includes the waves before it.
                                  properties:
                                    bake:
                                      description: How long the wave must stay healthy
                                        before the next one starts.
                                      maxLength: 200
                                      type: string
                                    count:
                                      description: How many infrastructures have been
                                        reached when the wave ends.
                                      minimum: 1
                                      pattern: ^[0-9]+$|<[+]
                                      x-kubernetes-int-or-string: true
                                    percentage:
                                      description: The same as a percentage of all,
                                        rounded up.
                                      maximum: 100
                                      minimum: 1
                                      pattern: ^[0-9]+$|<[+]
                                      x-kubernetes-int-or-string: true
                                  type: object
                                maxItems: 20
                                type: array
                              when:
                                description: Run only under these conditions. A stage
                                  or step that is skipped counts as done.
                                properties:
                                  condition:
                                    description: An expression that must be true,
                                      such as <+env.type> == "Production".
                                    type: string
                                  status:
                                    description: |-
                                      With Success, which is the default, it runs if nothing that it waited for has failed. With Failure, it runs if
                                      something has. With Always, it runs in both cases.
                                    enum:
                                    - Success
                                    - Failure
                                    - Always
                                    type: string
                                type: object
                            required:
                            - name
                            type: object
                          maxItems: 100
                          minItems: 1
                          type: array
                        template:
                          description: Take the stages from a Template. A field that
                            is also set here wins over the template's.
                          properties:
                            inputs:
                              additionalProperties:
                                type: string
                              description: Values for the template's inputs. The run
                                must fill those that are left.
                              type: object
                            kind:
                              description: The default is Template, except inside
                                a ClusterTemplate.
                              enum:
                              - Template
                              - ClusterTemplate
                              type: string
                            name:
                              description: The template's name.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                              type: string
                            version:
                              description: The label of a version, a semver range,
                                or <+input>. The default is the template's stable
                                version.
                              type: string
                          required:
                          - name
                          type: object
                        timeout:
                          description: The time limit of a whole run. By default,
                            only its steps have limits.
                          maxLength: 200
                          type: string
                        variables:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          description: Strings, integers or booleans, which expressions
                            read as <+pipeline.variables.NAME>.
                          type: object
                      type: object
                    rollbackSteps:
                      description: The steps that undo those steps. The stage's rollback
                        runs them if one of those has begun to change something.
                      items:
                        allOf:
                        - oneOf:
                          - required:
                            - rollingDeploy
                          - required:
                            - rollingRollback
                          - required:
                            - canaryDeploy
                          - required:
                            - canaryDelete
                          - required:
                            - blueGreenDeploy
                          - required:
                            - blueGreenSwap
                          - required:
                            - blueGreenScaleDown
                          - required:
                            - trafficShift
                          - required:
                            - apply
                          - required:
                            - scale
                          - required:
                            - patch
                          - required:
                            - restart
                          - required:
                            - delete
                          - required:
                            - dryRun
                          - required:
                            - diff
                          - required:
                            - script
                          - required:
                            - verify
                          - required:
                            - wait
                          - required:
                            - barrier
                          - required:
                            - approval
                          - required:
                            - http
                          - required:
                            - email
                          - required:
                            - gitUpdate
                          - required:
                            - pipeline
                          - required:
                            - template
                        description: A step is one piece of work. It has exactly one
                          of the keys that name a kind of step.
                        properties:
                          apply:
                            description: |-
                              Apply some files of the manifests' source. Reins recreates the Jobs among them, and waits for those to
                              complete.
                            properties:
                              paths:
                                description: The files or folders to apply, from the
                                  manifests' source.
                                items:
                                  type: string
                                maxItems: 50
                                minItems: 1
                                type: array
                              skipSteadyState:
                                description: Do not wait for workloads or Jobs.
                                type: boolean
                              values:
                                description: Values that are merged over all others.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - paths
                            type: object
                          approval:
                            description: Wait for people to approve.
                            properties:
                              approvers:
                                description: The people who may approve or reject.
                                  By default, everyone may who has that RBAC verb
                                  on the run.
                                properties:
                                  groups:
                                    description: The groups whose members may vote.
                                    items:
                                      type: string
                                    maxItems: 100
                                    type: array
                                  users:
                                    description: The names of the users who may vote.
                                    items:
                                      type: string
                                    maxItems: 100
                                    type: array
                                type: object
                              disallowExecutor:
                                description: Do not let the person who started the
                                  run approve it. A run without triggeredBy then fails.
                                type: boolean
                              inputs:
                                additionalProperties:
                                  type: string
                                description: Values that an approver may give, each
                                  with its default. They become the step's outputs.
                                type: object
                              message:
                                description: The question to show to the approvers.
                                type: string
                              minimumCount:
                                description: The number of different people who must
                                  approve. The default is 1.
                                maximum: 20
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                            type: object
                          barrier:
                            description: Wait until every stage with a barrier of
                              this name has reached it.
                            properties:
                              name:
                                description: The barrier's name, which its steps in
                                  all stages share.
                                maxLength: 200
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                          blueGreenDeploy:
                            description: Run the new version as <name>-blue or <name>-green,
                              behind the stage Service.
                            properties:
                              prune:
                                description: After the swap, delete the deployed objects
                                  that are no longer in the manifests.
                                type: boolean
                              skipDryRun:
                                description: Do not have the API server check the
                                  objects before the first write.
                                type: boolean
                              skipIfUnchanged:
                                description: Do nothing if the live color already
                                  runs these manifests.
                                type: boolean
                            type: object
                          blueGreenScaleDown:
                            description: Scale the color that gets no traffic to zero.
                            properties:
                              drain:
                                description: The time that must have passed since
                                  the swap. The default is 30s.
                                maxLength: 200
                                type: string
                            type: object
                          blueGreenSwap:
                            description: Point the primary Service at the new color.
                              In rollbackSteps, undo the stage.
                            type: object
                          canaryDelete:
                            description: Remove the canary.
                            type: object
                          canaryDeploy:
                            description: Run the new version on some pods, beside
                              the stable one.
                            properties:
                              baseline:
                                description: Also run the same number of fresh pods
                                  of the old version, as <name>-baseline.
                                type: boolean
                              count:
                                description: The number of canary pods.
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              percentage:
                                description: The number of canary pods as a percentage
                                  of the stable ones, rounded up.
                                maximum: 100
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              replace:
                                description: Shrink the stable Deployment as the canary
                                  grows.
                                type: boolean
                              skipDryRun:
                                description: Do not have the API server check the
                                  objects before the first write.
                                type: boolean
                              workload:
                                description: The workload to make a canary of, as
                                  Kind/name. You can leave it out if the manifests
                                  have only one.
                                type: string
                              workloads:
                                description: Several workloads, each as Kind/name,
                                  or "*" for all.
                                items:
                                  type: string
                                maxItems: 100
                                minItems: 1
                                type: array
                            type: object
                          delete:
                            description: Delete objects, or all that the Service has
                              deployed here.
                            properties:
                              deleteNamespace:
                                description: Also delete the Namespaces among those
                                  objects. With release, this includes the infrastructure's
                                  namespace.
                                type: boolean
                              paths:
                                description: Delete the objects that are in these
                                  files or folders of the manifests' source.
                                items:
                                  type: string
                                maxItems: 50
                                minItems: 1
                                type: array
                              release:
                                description: Delete everything that the Service has
                                  deployed here, except volumes, their claims and
                                  CRDs.
                                type: boolean
                              resources:
                                description: The objects to delete, each as Kind/name
                                  or namespace/Kind/name. An expression among them
                                  is split at commas.
                                items:
                                  type: string
                                maxItems: 100
                                minItems: 1
                                type: array
                            type: object
                          dependsOn:
                            description: Wait only for these earlier entries of the
                              list. By default, an entry waits for all that come before
                              it.
                            items:
                              maxLength: 63
                              pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                              type: string
                            maxItems: 100
                            type: array
                          diff:
                            description: Show what a deployment would change. At the
                              start of a stage, this step runs before the gates.
                            type: object
                          dryRun:
                            description: Have the API server check the manifests.
                              At the start of a stage, this step runs before the gates.
                            type: object
                          email:
                            description: Send an email.
                            properties:
                              body:
                                description: The message, as plain text.
                                type: string
                              cc:
                                description: The addresses that get a copy.
                                items:
                                  type: string
                                type: array
                              connectorRef:
                                description: A Connector of type Smtp.
                                properties:
                                  name:
                                    description: The object's name.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              subject:
                                description: The subject.
                                type: string
                              to:
                                description: The addresses. The default is the Connector's
                                  email.to.
                                items:
                                  type: string
                                type: array
                            required:
                            - connectorRef
                            - subject
                            type: object
                          failureStrategies:
                            description: What to do after a failure. A step's strategies
                              come before its stage's, and those come before the Pipeline's.
                            items:
                              description: A failure strategy says what to do about
                                some classes of error.
                              properties:
                                action:
                                  description: The action to take. If no strategy
                                    matches, Reins uses StageRollback.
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
                                errors:
                                  description: The classes of error that the strategy
                                    handles. A strategy that names a class wins over
                                    one for AllErrors.
                                  items:
                                    enum:
                                    - AllErrors
                                    - Unknown
                                    - Timeout
                                    - Verification
                                    - ApprovalRejection
                                    - PolicyEvaluationFailure
                                    - Authentication
                                    - Authorization
                                    - Connectivity
                                    - UserMarkedFailure
                                    type: string
                                  maxItems: 10
                                  minItems: 1
                                  type: array
                                retryCount:
                                  description: The number of further attempts that
                                    Retry makes. The default is 1.
                                  minimum: 1
                                  pattern: ^[0-9]+$|<[+]
                                  x-kubernetes-int-or-string: true
                                retryIntervals:
                                  description: The pause before each attempt of Retry.
                                    The last one repeats. The default is 10s.
                                  items:
                                    type: string
                                  maxItems: 100
                                  type: array
                                then:
                                  description: The action to take after the last retry,
                                    or after an intervention has timed out. The default
                                    is StageRollback.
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
                                timeout:
                                  description: How long ManualIntervention waits for
                                    a person. The default is 1d.
                                  type: string
                              required:
                              - action
                              - errors
                              type: object
                            maxItems: 10
                            type: array
                          gitUpdate:
                            description: Set values in a Git repository's files. The
                              stage's rollback reverts them.
                            properties:
                              author:
                                description: The commit's author, as Name <address>.
                                type: string
                              connectorRef:
                                description: A Git Connector with allowPush.
                                properties:
                                  name:
                                    description: The object's name.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              files:
                                description: The files to edit, in one commit.
                                items:
                                  properties:
                                    path:
                                      description: A YAML or JSON file.
                                      type: string
                                    set:
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                      description: New values by path, such as image.tag
                                        or images[name=web].newTag.
                                      type: object
                                  required:
                                  - path
                                  - set
                                  type: object
                                type: array
                              message:
                                description: The commit message.
                                type: string
                              pullRequest:
                                description: Open a pull request, and wait for its
                                  merge.
                                properties:
                                  body:
                                    description: Its description.
                                    type: string
                                  title:
                                    description: The default is the message's first
                                      line.
                                    type: string
                                type: object
                              ref:
                                description: The branch. The default is the repository's.
                                type: string
                              url:
                                description: The repository's URL.
                                type: string
                              waitFor:
                                description: Objects that must become healthy at the
                                  commit.
                                items:
                                  properties:
                                    apiVersion:
                                      description: Optional for Application, Kustomization
                                        and HelmRelease.
                                      type: string
                                    created:
                                      description: The commit creates it, so it need
                                        not exist before.
                                      type: boolean
                                    current:
                                      description: 'CEL: true when it is healthy.'
                                      type: string
                                    failed:
                                      description: 'CEL: true when it has failed.'
                                      type: string
                                    inProgress:
                                      description: 'CEL: true while it is to be waited
                                        for.'
                                      type: string
                                    infrastructure:
                                      description: Another infrastructure of the Environment
                                        to read it in.
                                      type: string
                                    kind:
                                      description: The object's kind.
                                      type: string
                                    name:
                                      description: The object's name.
                                      type: string
                                    namespace:
                                      description: The default is the infrastructure's.
                                      type: string
                                    revision:
                                      description: 'CEL: the commit that it has applied.'
                                      type: string
                                    updated:
                                      description: 'CEL: true once it has the new
                                        values.'
                                      type: string
                                  required:
                                  - kind
                                  - name
                                  type: object
                                type: array
                            required:
                            - connectorRef
                            - files
                            - url
                            type: object
                          http:
                            description: Send an HTTP request, and check the reply.
                            properties:
                              assertion:
                                description: |-
                                  An expression that must be true. It can read httpResponseCode and httpResponseBody. By default, the status code
                                  must be 2xx.
                                type: string
                              body:
                                description: The request's body. In JSON or a form,
                                  the values of expressions are escaped.
                                type: string
                              connectorRef:
                                description: A Connector of type Http, whose credential
                                  goes with the request.
                                properties:
                                  name:
                                    description: The object's name.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              headers:
                                additionalProperties:
                                  type: string
                                description: The request's headers, by name.
                                type: object
                              method:
                                description: The HTTP method. The default is GET.
                                type: string
                              outputs:
                                additionalProperties:
                                  type: string
                                description: The step's outputs by name. Each is an
                                  expression that can read the reply.
                                type: object
                              url:
                                description: |-
                                  The URL to request. With a Connector, a path is enough. Inputs and outputs are percent-encoded, unless they
                                  start the URL.
                                minLength: 1
                                type: string
                            type: object
                          manual:
                            description: Do not start until someone sends a Start
                              action.
                            type: boolean
                          matrix:
                            description: Run once for each combination of values.
                              Expressions read a value as <+matrix.AXIS>.
                            properties:
                              axes:
                                additionalProperties:
                                  items:
                                    x-kubernetes-preserve-unknown-fields: true
                                  type: array
                                description: The values of each axis. An expression
                                  among them is split at commas.
                                maxProperties: 10
                                minProperties: 1
                                type: object
                              exclude:
                                description: Combinations to leave out. An entry need
                                  not name every axis.
                                items:
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                  type: object
                                type: array
                            required:
                            - axes
                            type: object
                          maxConcurrency:
                            description: The number of instances that may be active
                              at once. By default, all may.
                            minimum: 1
                            pattern: ^[0-9]+$|<[+]
                            x-kubernetes-int-or-string: true
                          name:
                            description: |-
                              The step's name. The default is its key, such as wait, and then wait_2 and wait_3 for further steps of that
                              kind.
                            maxLength: 63
                            pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                            type: string
                          parallel:
                            description: Start together with the previous entry of
                              the list.
                            type: boolean
                          patch:
                            description: Change a live object.
                            properties:
                              patch:
                                description: The patch. It is a map, or a list of
                                  operations for the type Json. Either can also be
                                  given as YAML text.
                                x-kubernetes-preserve-unknown-fields: true
                              type:
                                description: How to read the patch, as in kubectl
                                  patch. The default is Strategic.
                                enum:
                                - Strategic
                                - Merge
                                - Json
                                type: string
                              workload:
                                description: The object to patch, as Kind/name or
                                  namespace/Kind/name.
                                type: string
                            required:
                            - patch
                            - workload
                            type: object
                          pipeline:
                            description: Run another Pipeline, as a nested run. Inside
                              a deploy stage it may not deploy.
                            properties:
                              inputs:
                                additionalProperties:
                                  type: string
                                description: The nested run's inputs.
                                type: object
                              inputsFrom:
                                description: Its input sets. A later one wins, and
                                  `inputs` wins over all.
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
                              name:
                                description: The Pipeline's name.
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                          restart:
                            description: Replace a workload's pods.
                            properties:
                              workload:
                                description: The Deployment, StatefulSet or DaemonSet
                                  to restart, as Kind/name or namespace/Kind/name.
                                type: string
                            required:
                            - workload
                            type: object
                          rollingDeploy:
                            description: Apply the manifests and wait until the workloads
                              are ready. It promotes a canary.
                            properties:
                              prune:
                                description: After success, delete the deployed objects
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
                              that deployed nothing, go back one version.
                            properties:
                              toRevision:
                                description: Deploy this stored revision again, as
                                  a new revision.
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                            type: object
                          scale:
                            description: Set a workload's number of pods.
                            properties:
                              count:
                                description: The number of pods to run.
                                minimum: 0
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              percentage:
                                description: The number of pods as a percentage of
                                  the current number, rounded up.
                                minimum: 0
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              workload:
                                description: The workload to scale, as Kind/name or
                                  namespace/Kind/name.
                                type: string
                            required:
                            - workload
                            type: object
                          script:
                            description: Run a script as a Job in the run's namespace.
                            properties:
                              clusterAccess:
                                description: Set KUBECONFIG to a kubeconfig for the
                                  stage's target. This works only in a deploy stage.
                                type: boolean
                              command:
                                description: A program and its arguments, for an image
                                  without a shell.
                                items:
                                  type: string
                                minItems: 1
                                type: array
                              deploys:
                                description: The version that the script deploys.
                                  A freeze then holds it, and a host's record shows
                                  it.
                                type: string
                              env:
                                additionalProperties:
                                  x-kubernetes-preserve-unknown-fields: true
                                description: Environment variables by name. They may
                                  read Secrets.
                                type: object
                              files:
                                description: Files to put in /work before the script
                                  starts.
                                items:
                                  description: A file or a folder, from exactly one
                                    of text, saved, configMapRef and git.
                                  properties:
                                    configMapRef:
                                      description: A ConfigMap whose keys are the
                                        folder's files.
                                      properties:
                                        name:
                                          description: The object's name.
                                          maxLength: 512
                                          minLength: 1
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    git:
                                      description: A repository, whose paths go into
                                        the folder.
                                      properties:
                                        connectorRef:
                                          description: A Connector of type Git whose
                                            url covers the repository.
                                          properties:
                                            name:
                                              description: The object's name.
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        paths:
                                          description: Folders and files of manifests,
                                            the chart's folder, or folders with a
                                            kustomization. The default is the root.
                                          items:
                                            type: string
                                          maxItems: 50
                                          type: array
                                        ref:
                                          description: A branch, a tag or a whole
                                            commit hash. It is pinned for the run.
                                            The default is the default branch.
                                          type: string
                                        url:
                                          description: The repository, as https://host/path,
                                            ssh://user@host/path or user@host:path.
                                          minLength: 1
                                          type: string
                                      required:
                                      - url
                                      type: object
                                    path:
                                      description: The file's or the folder's path
                                        in /work.
                                      type: string
                                    saved:
                                      description: An output of an earlier step's
                                        saves.
                                      type: string
                                    skipIfEmpty:
                                      description: Leave it out if its text, saved,
                                        name or url is empty, as an unset input is.
                                      type: boolean
                                    text:
                                      description: The file's content. It may read
                                        Secrets.
                                      type: string
                                  required:
                                  - path
                                  type: object
                                maxItems: 20
                                type: array
                              image:
                                description: The image to run in. The default is busybox:1.
                                type: string
                              outputs:
                                description: Shell variables to read at the end, which
                                  become the step's outputs.
                                items:
                                  type: string
                                maxItems: 100
                                type: array
                              passwdEntry:
                                description: Replace /etc/passwd with one that has
                                  the script's user, as ssh needs.
                                type: boolean
                              resources:
                                description: The container's requests and limits.
                                properties:
                                  limits:
                                    additionalProperties:
                                      x-kubernetes-int-or-string: true
                                    description: 'The most that the container may
                                      use, such as memory: 256Mi.'
                                    type: object
                                  requests:
                                    additionalProperties:
                                      x-kubernetes-int-or-string: true
                                    description: 'The resources that the container
                                      requests, such as cpu: 100m.'
                                    type: object
                                type: object
                              run:
                                description: |-
                                  A shell script, which stops at the first command that fails. It cannot contain expressions, so pass values in
                                  env.
                                minLength: 1
                                type: string
                              saves:
                                additionalProperties:
                                  type: string
                                description: Files in /work to keep for later steps,
                                  by the name of the output that stands for each.
                                type: object
                            type: object
                          template:
                            description: Run a Template's list of steps. Each is named
                              <step>_<inner>.
                            properties:
                              inputs:
                                additionalProperties:
                                  type: string
                                description: Values for the template's inputs. The
                                  run must fill those that are left.
                                type: object
                              kind:
                                description: The default is Template, except inside
                                  a ClusterTemplate.
                                enum:
                                - Template
                                - ClusterTemplate
                                type: string
                              name:
                                description: The template's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                type: string
                              version:
                                description: The label of a version, a semver range,
                                  or <+input>. The default is the template's stable
                                  version.
                                type: string
                            required:
                            - name
                            type: object
                          timeout:
                            description: |-
                              The time limit of each attempt. The default is 10m, or 1d for an approval or a barrier. The duration of a wait, a verify or a
                              drain is added to it.
                            maxLength: 200
                            type: string
                          trafficShift:
                            description: Send some requests to the canary or the new
                              color.
                            properties:
                              cookie:
                                description: Keeps each user on one version.
                                properties:
                                  maxAge:
                                    description: A duration. By default, it lasts
                                      until the browser closes.
                                    type: string
                                  name:
                                    description: The cookie's name.
                                    type: string
                                required:
                                - name
                                type: object
                              headers:
                                additionalProperties:
                                  type: string
                                description: A request with all these headers goes
                                  to the new version, whatever the percentage.
                                maxProperties: 8
                                type: object
                              keepSize:
                                description: Do not resize the canary. By default,
                                  a canary behind a route first grows to its share
                                  of the stable pods.
                                type: boolean
                              mirror:
                                description: Copies requests to the new version, and
                                  drops its replies.
                                properties:
                                  percentage:
                                    description: The share to copy. The default is
                                      100.
                                    maximum: 100
                                    minimum: 1
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                type: object
                              percentage:
                                description: The percentage of requests that the new
                                  version gets. The default is 0.
                                maximum: 100
                                minimum: 0
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                            type: object
                          verify:
                            description: Sample metrics for some time, and fail if
                              they are bad.
                            properties:
                              background:
                                description: Let later steps go on, and take samples
                                  until they have all ended.
                                type: boolean
                              connectorRef:
                                description: A Connector of type Prometheus, Datadog,
                                  Dynatrace, AppDynamics or Splunk, if a metric has
                                  a query.
                                properties:
                                  name:
                                    description: The object's name.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              duration:
                                description: How long to take samples. In the background,
                                  it is the least time.
                                maxLength: 200
                                type: string
                              failureLimit:
                                description: The number of failing samples that each
                                  metric may have. The default is 0.
                                minimum: 0
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              interval:
                                description: The time before each sample. The default
                                  is 30s.
                                maxLength: 200
                                type: string
                              lag:
                                description: How long data takes to reach the provider.
                                  The default is 2m. It does not apply to Prometheus.
                                maxLength: 200
                                type: string
                              metrics:
                                description: The metrics to sample.
                                items:
                                  properties:
                                    compare:
                                      description: Fail if the canary's pods are worse
                                        than the old ones.
                                      enum:
                                      - HigherIsWorse
                                      - LowerIsWorse
                                      type: string
                                    failAbove:
                                      description: A higher value fails the sample.
                                      format: double
                                      type: number
                                    failBelow:
                                      description: A lower value fails the sample.
                                      format: double
                                      type: number
                                    http:
                                      description: 'In place of query: an HTTP endpoint
                                        whose JSON has the value.'
                                      properties:
                                        body:
                                          description: The request's body.
                                          type: string
                                        connectorRef:
                                          description: A Connector of type Http, whose
                                            credential goes with the request.
                                          properties:
                                            name:
                                              description: The object's name.
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        headers:
                                          additionalProperties:
                                            type: string
                                          description: The request's headers, by name.
                                          type: object
                                        jsonPath:
                                          description: Where the reply has the value,
                                            such as queues[0].depth. The default is
                                            the whole reply.
                                          type: string
                                        method:
                                          description: The HTTP method. The default
                                            is GET.
                                          type: string
                                        timeout:
                                          description: How long one request may take.
                                            The default is 30s.
                                          type: string
                                        url:
                                          description: The URL to request. With a
                                            Connector, a path is enough.
                                          minLength: 1
                                          type: string
                                      type: object
                                    name:
                                      description: The metric's name, which the status
                                        shows.
                                      maxLength: 63
                                      pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                      type: string
                                    onNoData:
                                      description: Whether an empty reply or NaN fails
                                        the sample. The default is Fail.
                                      enum:
                                      - Fail
                                      - Pass
                                      type: string
                                    query:
                                      description: The query. In it, <+verify.pods>
                                        stands for the names of the pods that are
                                        judged.
                                      minLength: 1
                                      type: string
                                    script:
                                      description: 'In place of query: a script whose
                                        last line of output is the value.'
                                      properties:
                                        clusterAccess:
                                          description: Set KUBECONFIG to a kubeconfig
                                            for the stage's target.
                                          type: boolean
                                        command:
                                          description: A program and its arguments,
                                            in place of run.
                                          items:
                                            type: string
                                          minItems: 1
                                          type: array
                                        env:
                                          additionalProperties:
                                            x-kubernetes-preserve-unknown-fields: true
                                          description: Environment variables by name.
                                            They may read Secrets.
                                          type: object
                                        image:
                                          description: The image to run in. The default
                                            is busybox:1.
                                          type: string
                                        resources:
                                          description: The container's requests and
                                            limits.
                                          properties:
                                            limits:
                                              additionalProperties:
                                                x-kubernetes-int-or-string: true
                                              description: 'The most that the container
                                                may use, such as memory: 256Mi.'
                                              type: object
                                            requests:
                                              additionalProperties:
                                                x-kubernetes-int-or-string: true
                                              description: 'The resources that the
                                                container requests, such as cpu: 100m.'
                                              type: object
                                          type: object
                                        run:
                                          description: A shell script. It cannot contain
                                            expressions, so pass values in env.
                                          minLength: 1
                                          type: string
                                        timeout:
                                          description: How long the Job of one sample
                                            may take. The default is 3m.
                                          type: string
                                      type: object
                                    warnAbove:
                                      description: A higher value is a warning.
                                      format: double
                                      type: number
                                    warnBelow:
                                      description: A lower value is a warning.
                                      format: double
                                      type: number
                                  required:
                                  - name
                                  type: object
                                maxItems: 10
                                minItems: 1
                                type: array
                              window:
                                description: How much time a sample covers. The default
                                  is 1m. It does not apply to Prometheus.
                                maxLength: 200
                                type: string
                            required:
                            - duration
                            - metrics
                            type: object
                          wait:
                            description: Wait for some time.
                            properties:
                              duration:
                                description: How long to wait.
                                maxLength: 200
                                type: string
                            required:
                            - duration
                            type: object
                          when:
                            description: Run only under these conditions. A stage
                              or step that is skipped counts as done.
                            properties:
                              condition:
                                description: An expression that must be true, such
                                  as <+env.type> == "Production".
                                type: string
                              status:
                                description: |-
                                  With Success, which is the default, it runs if nothing that it waited for has failed. With Failure, it runs if
                                  something has. With Always, it runs in both cases.
                                enum:
                                - Success
                                - Failure
                                - Always
                                type: string
                            type: object
                        type: object
                      maxItems: 100
                      type: array
                    stage:
                      description: A stage, without its name.
                      properties:
                        dependsOn:
                          description: Wait only for these earlier entries of the
                            list. By default, an entry waits for all that come before
                            it.
                          items:
                            maxLength: 63
                            pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                            type: string
                          maxItems: 100
                          type: array
                        environments:
                          description: The Environments to deploy to. An expression
                            among their names is split at commas.
                          items:
                            description: This names an Environment, and which of its
                              infrastructures to use.
                            properties:
                              infrastructures:
                                description: The names of the infrastructures, or
                                  ["*"] for all. You can leave it out if the Environment
                                  has only one.
                                items:
                                  type: string
                                maxItems: 1000
                                type: array
                              key:
                                description: 'For an Environment with onDemand: the
                                  instance to make or reuse, such as a pull request''s
                                  number.'
                                maxLength: 512
                                type: string
                              name:
                                description: The Environment's name.
                                maxLength: 512
                                minLength: 1
                                type: string
                              selector:
                                description: Pick the infrastructures by their labels,
                                  in the Environment's order.
                                properties:
                                  matchExpressions:
                                    description: Further conditions on labels.
                                    items:
                                      properties:
                                        key:
                                          description: The label's key.
                                          type: string
                                        operator:
                                          description: How the label relates to the
                                            values.
                                          enum:
                                          - In
                                          - NotIn
                                          - Exists
                                          - DoesNotExist
                                          type: string
                                        values:
                                          description: The values for In and NotIn.
                                            An expression among them is split at commas.
                                          items:
                                            type: string
                                          maxItems: 1000
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    maxItems: 64
                                    type: array
                                  matchLabels:
                                    additionalProperties:
                                      type: string
                                    description: Labels that must have these values.
                                    maxProperties: 64
                                    type: object
                                type: object
                            required:
                            - name
                            type: object
                          maxItems: 200
                          minItems: 1
                          type: array
                        failureStrategies:
                          description: What to do after a failure. A step's strategies
                            come before its stage's, and those come before the Pipeline's.
                          items:
                            description: A failure strategy says what to do about
                              some classes of error.
                            properties:
                              action:
                                description: The action to take. If no strategy matches,
                                  Reins uses StageRollback.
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
                              errors:
                                description: The classes of error that the strategy
                                  handles. A strategy that names a class wins over
                                  one for AllErrors.
                                items:
                                  enum:
                                  - AllErrors
                                  - Unknown
                                  - Timeout
                                  - Verification
                                  - ApprovalRejection
                                  - PolicyEvaluationFailure
                                  - Authentication
                                  - Authorization
                                  - Connectivity
                                  - UserMarkedFailure
                                  type: string
                                maxItems: 10
                                minItems: 1
                                type: array
                              retryCount:
                                description: The number of further attempts that Retry
                                  makes. The default is 1.
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              retryIntervals:
                                description: The pause before each attempt of Retry.
                                  The last one repeats. The default is 10s.
                                items:
                                  type: string
                                maxItems: 100
                                type: array
                              then:
                                description: The action to take after the last retry,
                                  or after an intervention has timed out. The default
                                  is StageRollback.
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
                              timeout:
                                description: How long ManualIntervention waits for
                                  a person. The default is 1d.
                                type: string
                            required:
                            - action
                            - errors
                            type: object
                          maxItems: 10
                          type: array
                        inputs:
                          additionalProperties:
                            type: string
                          description: Values for the <+input> fields of the stage's
                            services and environments.
                          type: object
                        lockstep:
                          description: Have the stage's instances pass each step together.
                            If one fails, all are undone.
                          type: boolean
                        manual:
                          description: Do not start until someone sends a Start action.
                          type: boolean
                        matrix:
                          description: Run once for each combination of values. Expressions
                            read a value as <+matrix.AXIS>.
                          properties:
                            axes:
                              additionalProperties:
                                items:
                                  x-kubernetes-preserve-unknown-fields: true
                                type: array
                              description: The values of each axis. An expression
                                among them is split at commas.
                              maxProperties: 10
                              minProperties: 1
                              type: object
                            exclude:
                              description: Combinations to leave out. An entry need
                                not name every axis.
                              items:
                                additionalProperties:
                                  x-kubernetes-preserve-unknown-fields: true
                                type: object
                              type: array
                          required:
                          - axes
                          type: object
                        maxConcurrency:
                          description: The number of instances that may be active
                            at once. By default, all may.
                          minimum: 1
                          pattern: ^[0-9]+$|<[+]
                          x-kubernetes-int-or-string: true
                        maxFailures:
                          description: How many instances may fail before no further
                            one starts. The default is 0.
                          minimum: 0
                          pattern: ^[0-9]+$|<[+]
                          x-kubernetes-int-or-string: true
                        parallel:
                          description: Start together with the previous entry of the
                            list.
                          type: boolean
                        rollbackSteps:
                          description: |-
                            The steps that roll the stage back after a failure. The default is one rollingRollback, which undoes what the
                            stage did.
                          items:
                            allOf:
                            - oneOf:
                              - required:
                                - rollingDeploy
                              - required:
                                - rollingRollback
                              - required:
                                - canaryDeploy
                              - required:
                                - canaryDelete
                              - required:
                                - blueGreenDeploy
                              - required:
                                - blueGreenSwap
                              - required:
                                - blueGreenScaleDown
                              - required:
                                - trafficShift
                              - required:
                                - apply
                              - required:
                                - scale
                              - required:
                                - patch
                              - required:
                                - restart
                              - required:
                                - delete
                              - required:
                                - dryRun
                              - required:
                                - diff
                              - required:
                                - script
                              - required:
                                - verify
                              - required:
                                - wait
                              - required:
                                - barrier
                              - required:
                                - approval
                              - required:
                                - http
                              - required:
                                - email
                              - required:
                                - gitUpdate
                              - required:
                                - pipeline
                              - required:
                                - template
                            description: A step is one piece of work. It has exactly
                              one of the keys that name a kind of step.
                            properties:
                              apply:
                                description: |-
                                  Apply some files of the manifests' source. Reins recreates the Jobs among them, and waits for those to
                                  complete.
                                properties:
                                  paths:
                                    description: The files or folders to apply, from
                                      the manifests' source.
                                    items:
                                      type: string
                                    maxItems: 50
                                    minItems: 1
                                    type: array
                                  skipSteadyState:
                                    description: Do not wait for workloads or Jobs.
                                    type: boolean
                                  values:
                                    description: Values that are merged over all others.
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                required:
                                - paths
                                type: object
                              approval:
                                description: Wait for people to approve.
                                properties:
                                  approvers:
                                    description: The people who may approve or reject.
                                      By default, everyone may who has that RBAC verb
                                      on the run.
                                    properties:
                                      groups:
                                        description: The groups whose members may
                                          vote.
                                        items:
                                          type: string
                                        maxItems: 100
                                        type: array
                                      users:
                                        description: The names of the users who may
                                          vote.
                                        items:
                                          type: string
                                        maxItems: 100
                                        type: array
                                    type: object
                                  disallowExecutor:
                                    description: Do not let the person who started
                                      the run approve it. A run without triggeredBy
                                      then fails.
                                    type: boolean
                                  inputs:
                                    additionalProperties:
                                      type: string
                                    description: Values that an approver may give,
                                      each with its default. They become the step's
                                      outputs.
                                    type: object
                                  message:
                                    description: The question to show to the approvers.
                                    type: string
                                  minimumCount:
                                    description: The number of different people who
                                      must approve. The default is 1.
                                    maximum: 20
                                    minimum: 1
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                type: object
                              barrier:
                                description: Wait until every stage with a barrier
                                  of this name has reached it.
                                properties:
                                  name:
                                    description: The barrier's name, which its steps
                                      in all stages share.
                                    maxLength: 200
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              blueGreenDeploy:
                                description: Run the new version as <name>-blue or
                                  <name>-green, behind the stage Service.
                                properties:
                                  prune:
                                    description: After the swap, delete the deployed
                                      objects that are no longer in the manifests.
                                    type: boolean
                                  skipDryRun:
                                    description: Do not have the API server check
                                      the objects before the first write.
                                    type: boolean
                                  skipIfUnchanged:
                                    description: Do nothing if the live color already
                                      runs these manifests.
                                    type: boolean
                                type: object
                              blueGreenScaleDown:
                                description: Scale the color that gets no traffic
                                  to zero.
                                properties:
                                  drain:
                                    description: The time that must have passed since
                                      the swap. The default is 30s.
                                    maxLength: 200
                                    type: string
                                type: object
                              blueGreenSwap:
                                description: Point the primary Service at the new
                                  color. In rollbackSteps, undo the stage.
                                type: object
                              canaryDelete:
                                description: Remove the canary.
                                type: object
                              canaryDeploy:
                                description: Run the new version on some pods, beside
                                  the stable one.
                                properties:
                                  baseline:
                                    description: Also run the same number of fresh
                                      pods of the old version, as <name>-baseline.
                                    type: boolean
                                  count:
                                    description: The number of canary pods.
                                    minimum: 1
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                  percentage:
                                    description: The number of canary pods as a percentage
                                      of the stable ones, rounded up.
                                    maximum: 100
                                    minimum: 1
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                  replace:
                                    description: Shrink the stable Deployment as the
                                      canary grows.
                                    type: boolean
                                  skipDryRun:
                                    description: Do not have the API server check
                                      the objects before the first write.
                                    type: boolean
                                  workload:
                                    description: The workload to make a canary of,
                                      as Kind/name. You can leave it out if the manifests
                                      have only one.
                                    type: string
                                  workloads:
                                    description: Several workloads, each as Kind/name,
                                      or "*" for all.
                                    items:
                                      type: string
                                    maxItems: 100
                                    minItems: 1
                                    type: array
                                type: object
                              delete:
                                description: Delete objects, or all that the Service
                                  has deployed here.
                                properties:
                                  deleteNamespace:
                                    description: Also delete the Namespaces among
                                      those objects. With release, this includes the
                                      infrastructure's namespace.
                                    type: boolean
                                  paths:
                                    description: Delete the objects that are in these
                                      files or folders of the manifests' source.
                                    items:
                                      type: string
                                    maxItems: 50
                                    minItems: 1
                                    type: array
                                  release:
                                    description: Delete everything that the Service
                                      has deployed here, except volumes, their claims
                                      and CRDs.
                                    type: boolean
                                  resources:
                                    description: The objects to delete, each as Kind/name
                                      or namespace/Kind/name. An expression among
                                      them is split at commas.
                                    items:
                                      type: string
                                    maxItems: 100
                                    minItems: 1
                                    type: array
                                type: object
                              dependsOn:
                                description: Wait only for these earlier entries of
                                  the list. By default, an entry waits for all that
                                  come before it.
                                items:
                                  maxLength: 63
                                  pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                  type: string
                                maxItems: 100
                                type: array
                              diff:
                                description: Show what a deployment would change.
                                  At the start of a stage, this step runs before the
                                  gates.
                                type: object
                              dryRun:
                                description: Have the API server check the manifests.
                                  At the start of a stage, this step runs before the
                                  gates.
                                type: object
                              email:
                                description: Send an email.
                                properties:
                                  body:
                                    description: The message, as plain text.
                                    type: string
                                  cc:
                                    description: The addresses that get a copy.
                                    items:
                                      type: string
                                    type: array
                                  connectorRef:
                                    description: A Connector of type Smtp.
                                    properties:
                                      name:
                                        description: The object's name.
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  subject:
                                    description: The subject.
                                    type: string
                                  to:
                                    description: The addresses. The default is the
                                      Connector's email.to.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - connectorRef
                                - subject
                                type: object
                              failureStrategies:
                                description: What to do after a failure. A step's
                                  strategies come before its stage's, and those come
                                  before the Pipeline's.
                                items:
                                  description: A failure strategy says what to do
                                    about some classes of error.
                                  properties:
                                    action:
                                      description: The action to take. If no strategy
                                        matches, Reins uses StageRollback.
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
                                    errors:
                                      description: The classes of error that the strategy
                                        handles. A strategy that names a class wins
                                        over one for AllErrors.
                                      items:
                                        enum:
                                        - AllErrors
                                        - Unknown
                                        - Timeout
                                        - Verification
                                        - ApprovalRejection
                                        - PolicyEvaluationFailure
                                        - Authentication
                                        - Authorization
                                        - Connectivity
                                        - UserMarkedFailure
                                        type: string
                                      maxItems: 10
                                      minItems: 1
                                      type: array
                                    retryCount:
                                      description: The number of further attempts
                                        that Retry makes. The default is 1.
                                      minimum: 1
                                      pattern: ^[0-9]+$|<[+]
                                      x-kubernetes-int-or-string: true
                                    retryIntervals:
                                      description: The pause before each attempt of
                                        Retry. The last one repeats. The default is
                                        10s.
                                      items:
                                        type: string
                                      maxItems: 100
                                      type: array
                                    then:
                                      description: The action to take after the last
                                        retry, or after an intervention has timed
                                        out. The default is StageRollback.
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
                                    timeout:
                                      description: How long ManualIntervention waits
                                        for a person. The default is 1d.
                                      type: string
                                  required:
                                  - action
                                  - errors
                                  type: object
                                maxItems: 10
                                type: array
                              gitUpdate:
                                description: Set values in a Git repository's files.
                                  The stage's rollback reverts them.
                                properties:
                                  author:
                                    description: The commit's author, as Name <address>.
                                    type: string
                                  connectorRef:
                                    description: A Git Connector with allowPush.
                                    properties:
                                      name:
                                        description: The object's name.
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  files:
                                    description: The files to edit, in one commit.
                                    items:
                                      properties:
                                        path:
                                          description: A YAML or JSON file.
                                          type: string
                                        set:
                                          additionalProperties:
                                            x-kubernetes-preserve-unknown-fields: true
                                          description: New values by path, such as
                                            image.tag or images[name=web].newTag.
                                          type: object
                                      required:
                                      - path
                                      - set
                                      type: object
                                    type: array
                                  message:
                                    description: The commit message.
                                    type: string
                                  pullRequest:
                                    description: Open a pull request, and wait for
                                      its merge.
                                    properties:
                                      body:
                                        description: Its description.
                                        type: string
                                      title:
                                        description: The default is the message's
                                          first line.
                                        type: string
                                    type: object
                                  ref:
                                    description: The branch. The default is the repository's.
                                    type: string
                                  url:
                                    description: The repository's URL.
                                    type: string
                                  waitFor:
                                    description: Objects that must become healthy
                                      at the commit.
                                    items:
                                      properties:
                                        apiVersion:
                                          description: Optional for Application, Kustomization
                                            and HelmRelease.
                                          type: string
                                        created:
                                          description: The commit creates it, so it
                                            need not exist before.
                                          type: boolean
                                        current:
                                          description: 'CEL: true when it is healthy.'
                                          type: string
                                        failed:
                                          description: 'CEL: true when it has failed.'
                                          type: string
                                        inProgress:
                                          description: 'CEL: true while it is to be
                                            waited for.'
                                          type: string
                                        infrastructure:
                                          description: Another infrastructure of the
                                            Environment to read it in.
                                          type: string
                                        kind:
                                          description: The object's kind.
                                          type: string
                                        name:
                                          description: The object's name.
                                          type: string
                                        namespace:
                                          description: The default is the infrastructure's.
                                          type: string
                                        revision:
                                          description: 'CEL: the commit that it has
                                            applied.'
                                          type: string
                                        updated:
                                          description: 'CEL: true once it has the
                                            new values.'
                                          type: string
                                      required:
                                      - kind
                                      - name
                                      type: object
                                    type: array
                                required:
                                - connectorRef
                                - files
                                - url
                                type: object
                              http:
                                description: Send an HTTP request, and check the reply.
                                properties:
                                  assertion:
                                    description: |-
                                      An expression that must be true. It can read httpResponseCode and httpResponseBody. By default, the status code
                                      must be 2xx.
                                    type: string
                                  body:
                                    description: The request's body. In JSON or a
                                      form, the values of expressions are escaped.
                                    type: string
                                  connectorRef:
                                    description: A Connector of type Http, whose credential
                                      goes with the request.
                                    properties:
                                      name:
                                        description: The object's name.
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  headers:
                                    additionalProperties:
                                      type: string
                                    description: The request's headers, by name.
                                    type: object
                                  method:
                                    description: The HTTP method. The default is GET.
                                    type: string
                                  outputs:
                                    additionalProperties:
                                      type: string
                                    description: The step's outputs by name. Each
                                      is an expression that can read the reply.
                                    type: object
                                  url:
                                    description: |-
                                      The URL to request. With a Connector, a path is enough. Inputs and outputs are percent-encoded, unless they
                                      start the URL.
                                    minLength: 1
                                    type: string
                                type: object
                              manual:
                                description: Do not start until someone sends a Start
                                  action.
                                type: boolean
                              matrix:
                                description: Run once for each combination of values.
                                  Expressions read a value as <+matrix.AXIS>.
                                properties:
                                  axes:
                                    additionalProperties:
                                      items:
                                        x-kubernetes-preserve-unknown-fields: true
                                      type: array
                                    description: The values of each axis. An expression
                                      among them is split at commas.
                                    maxProperties: 10
                                    minProperties: 1
                                    type: object
                                  exclude:
                                    description: Combinations to leave out. An entry
                                      need not name every axis.
                                    items:
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                    type: array
                                required:
                                - axes
                                type: object
                              maxConcurrency:
                                description: The number of instances that may be active
                                  at once. By default, all may.
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              name:
                                description: |-
                                  The step's name. The default is its key, such as wait, and then wait_2 and wait_3 for further steps of that
                                  kind.
                                maxLength: 63
                                pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                type: string
                              parallel:
                                description: Start together with the previous entry
                                  of the list.
                                type: boolean
                              patch:
                                description: Change a live object.
                                properties:
                                  patch:
                                    description: The patch. It is a map, or a list
                                      of operations for the type Json. Either can
                                      also be given as YAML text.
                                    x-kubernetes-preserve-unknown-fields: true
                                  type:
                                    description: How to read the patch, as in kubectl
                                      patch. The default is Strategic.
                                    enum:
                                    - Strategic
                                    - Merge
                                    - Json
                                    type: string
                                  workload:
                                    description: The object to patch, as Kind/name
                                      or namespace/Kind/name.
                                    type: string
                                required:
                                - patch
                                - workload
                                type: object
                              pipeline:
                                description: Run another Pipeline, as a nested run.
                                  Inside a deploy stage it may not deploy.
                                properties:
                                  inputs:
                                    additionalProperties:
                                      type: string
                                    description: The nested run's inputs.
                                    type: object
                                  inputsFrom:
                                    description: Its input sets. A later one wins,
                                      and `inputs` wins over all.
                                    items:
                                      description: A set of inputs.
                                      properties:
                                        configMapRef:
                                          description: A ConfigMap whose keys name
                                            inputs.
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
                                  name:
                                    description: The Pipeline's name.
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              restart:
                                description: Replace a workload's pods.
                                properties:
                                  workload:
                                    description: The Deployment, StatefulSet or DaemonSet
                                      to restart, as Kind/name or namespace/Kind/name.
                                    type: string
                                required:
                                - workload
                                type: object
                              rollingDeploy:
                                description: Apply the manifests and wait until the
                                  workloads are ready. It promotes a canary.
                                properties:
                                  prune:
                                    description: After success, delete the deployed
                                      objects that are no longer in the manifests.
                                    type: boolean
                                  skipDryRun:
                                    description: Do not have the API server check
                                      the objects before the first write.
                                    type: boolean
                                  skipTrackLabel:
                                    description: 'Do not add harness.io/track: stable.
                                      A Deployment that has the label keeps it.'
                                    type: boolean
                                type: object
                              rollingRollback:
                                description: Undo what this stage deployed. In a stage
                                  that deployed nothing, go back one version.
                                properties:
                                  toRevision:
                                    description: Deploy this stored revision again,
                                      as a new revision.
                                    minimum: 1
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                type: object
                              scale:
                                description: Set a workload's number of pods.
                                properties:
                                  count:
                                    description: The number of pods to run.
                                    minimum: 0
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                  percentage:
                                    description: The number of pods as a percentage
                                      of the current number, rounded up.
                                    minimum: 0
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                  workload:
                                    description: The workload to scale, as Kind/name
                                      or namespace/Kind/name.
                                    type: string
                                required:
                                - workload
                                type: object
                              script:
                                description: Run a script as a Job in the run's namespace.
                                properties:
                                  clusterAccess:
                                    description: Set KUBECONFIG to a kubeconfig for
                                      the stage's target. This works only in a deploy
                                      stage.
                                    type: boolean
                                  command:
                                    description: A program and its arguments, for
                                      an image without a shell.
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                  deploys:
                                    description: The version that the script deploys.
                                      A freeze then holds it, and a host's record
                                      shows it.
                                    type: string
                                  env:
                                    additionalProperties:
                                      x-kubernetes-preserve-unknown-fields: true
                                    description: Environment variables by name. They
                                      may read Secrets.
                                    type: object
                                  files:
                                    description: Files to put in /work before the
                                      script starts.
                                    items:
                                      description: A file or a folder, from exactly
                                        one of text, saved, configMapRef and git.
                                      properties:
                                        configMapRef:
                                          description: A ConfigMap whose keys are
                                            the folder's files.
                                          properties:
                                            name:
                                              description: The object's name.
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        git:
                                          description: A repository, whose paths go
                                            into the folder.
                                          properties:
                                            connectorRef:
                                              description: A Connector of type Git
                                                whose url covers the repository.
                                              properties:
                                                name:
                                                  description: The object's name.
                                                  maxLength: 512
                                                  minLength: 1
                                                  type: string
                                              required:
                                              - name
                                              type: object
                                            paths:
                                              description: Folders and files of manifests,
                                                the chart's folder, or folders with
                                                a kustomization. The default is the
                                                root.
                                              items:
                                                type: string
                                              maxItems: 50
                                              type: array
                                            ref:
                                              description: A branch, a tag or a whole
                                                commit hash. It is pinned for the
                                                run. The default is the default branch.
                                              type: string
                                            url:
                                              description: The repository, as https://host/path,
                                                ssh://user@host/path or user@host:path.
                                              minLength: 1
                                              type: string
                                          required:
                                          - url
                                          type: object
                                        path:
                                          description: The file's or the folder's
                                            path in /work.
                                          type: string
                                        saved:
                                          description: An output of an earlier step's
                                            saves.
                                          type: string
                                        skipIfEmpty:
                                          description: Leave it out if its text, saved,
                                            name or url is empty, as an unset input
                                            is.
                                          type: boolean
                                        text:
                                          description: The file's content. It may
                                            read Secrets.
                                          type: string
                                      required:
                                      - path
                                      type: object
                                    maxItems: 20
                                    type: array
                                  image:
                                    description: The image to run in. The default
                                      is busybox:1.
                                    type: string
                                  outputs:
                                    description: Shell variables to read at the end,
                                      which become the step's outputs.
                                    items:
                                      type: string
                                    maxItems: 100
                                    type: array
                                  passwdEntry:
                                    description: Replace /etc/passwd with one that
                                      has the script's user, as ssh needs.
                                    type: boolean
                                  resources:
                                    description: The container's requests and limits.
                                    properties:
                                      limits:
                                        additionalProperties:
                                          x-kubernetes-int-or-string: true
                                        description: 'The most that the container
                                          may use, such as memory: 256Mi.'
                                        type: object
                                      requests:
                                        additionalProperties:
                                          x-kubernetes-int-or-string: true
                                        description: 'The resources that the container
                                          requests, such as cpu: 100m.'
                                        type: object
                                    type: object
                                  run:
                                    description: |-
                                      A shell script, which stops at the first command that fails. It cannot contain expressions, so pass values in
                                      env.
                                    minLength: 1
                                    type: string
                                  saves:
                                    additionalProperties:
                                      type: string
                                    description: Files in /work to keep for later
                                      steps, by the name of the output that stands
                                      for each.
                                    type: object
                                type: object
                              template:
                                description: Run a Template's list of steps. Each
                                  is named <step>_<inner>.
                                properties:
                                  inputs:
                                    additionalProperties:
                                      type: string
                                    description: Values for the template's inputs.
                                      The run must fill those that are left.
                                    type: object
                                  kind:
                                    description: The default is Template, except inside
                                      a ClusterTemplate.
                                    enum:
                                    - Template
                                    - ClusterTemplate
                                    type: string
                                  name:
                                    description: The template's name.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                    type: string
                                  version:
                                    description: The label of a version, a semver
                                      range, or <+input>. The default is the template's
                                      stable version.
                                    type: string
                                required:
                                - name
                                type: object
                              timeout:
                                description: |-
                                  The time limit of each attempt. The default is 10m, or 1d for an approval or a barrier. The duration of a wait, a verify or a
                                  drain is added to it.
                                maxLength: 200
                                type: string
                              trafficShift:
                                description: Send some requests to the canary or the
                                  new color.
                                properties:
                                  cookie:
                                    description: Keeps each user on one version.
                                    properties:
                                      maxAge:
                                        description: A duration. By default, it lasts
                                          until the browser closes.
                                        type: string
                                      name:
                                        description: The cookie's name.
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  headers:
                                    additionalProperties:
                                      type: string
                                    description: A request with all these headers
                                      goes to the new version, whatever the percentage.
                                    maxProperties: 8
                                    type: object
                                  keepSize:
                                    description: Do not resize the canary. By default,
                                      a canary behind a route first grows to its share
                                      of the stable pods.
                                    type: boolean
                                  mirror:
                                    description: Copies requests to the new version,
                                      and drops its replies.
                                    properties:
                                      percentage:
                                        description: The share to copy. The default
                                          is 100.
                                        maximum: 100
                                        minimum: 1
                                        pattern: ^[0-9]+$|<[+]
                                        x-kubernetes-int-or-string: true
                                    type: object
                                  percentage:
                                    description: The percentage of requests that the
                                      new version gets. The default is 0.
                                    maximum: 100
                                    minimum: 0
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                type: object
                              verify:
                                description: Sample metrics for some time, and fail
                                  if they are bad.
                                properties:
                                  background:
                                    description: Let later steps go on, and take samples
                                      until they have all ended.
                                    type: boolean
                                  connectorRef:
                                    description: A Connector of type Prometheus, Datadog,
                                      Dynatrace, AppDynamics or Splunk, if a metric
                                      has a query.
                                    properties:
                                      name:
                                        description: The object's name.
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  duration:
                                    description: How long to take samples. In the
                                      background, it is the least time.
                                    maxLength: 200
                                    type: string
                                  failureLimit:
                                    description: The number of failing samples that
                                      each metric may have. The default is 0.
                                    minimum: 0
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                  interval:
                                    description: The time before each sample. The
                                      default is 30s.
                                    maxLength: 200
                                    type: string
                                  lag:
                                    description: How long data takes to reach the
                                      provider. The default is 2m. It does not apply
                                      to Prometheus.
                                    maxLength: 200
                                    type: string
                                  metrics:
                                    description: The metrics to sample.
                                    items:
                                      properties:
                                        compare:
                                          description: Fail if the canary's pods are
                                            worse than the old ones.
                                          enum:
                                          - HigherIsWorse
                                          - LowerIsWorse
                                          type: string
                                        failAbove:
                                          description: A higher value fails the sample.
                                          format: double
                                          type: number
                                        failBelow:
                                          description: A lower value fails the sample.
                                          format: double
                                          type: number
                                        http:
                                          description: 'In place of query: an HTTP
                                            endpoint whose JSON has the value.'
                                          properties:
                                            body:
                                              description: The request's body.
                                              type: string
                                            connectorRef:
                                              description: A Connector of type Http,
                                                whose credential goes with the request.
                                              properties:
                                                name:
                                                  description: The object's name.
                                                  maxLength: 512
                                                  minLength: 1
                                                  type: string
                                              required:
                                              - name
                                              type: object
                                            headers:
                                              additionalProperties:
                                                type: string
                                              description: The request's headers,
                                                by name.
                                              type: object
                                            jsonPath:
                                              description: Where the reply has the
                                                value, such as queues[0].depth. The
                                                default is the whole reply.
                                              type: string
                                            method:
                                              description: The HTTP method. The default
                                                is GET.
                                              type: string
                                            timeout:
                                              description: How long one request may
                                                take. The default is 30s.
                                              type: string
                                            url:
                                              description: The URL to request. With
                                                a Connector, a path is enough.
                                              minLength: 1
                                              type: string
                                          type: object
                                        name:
                                          description: The metric's name, which the
                                            status shows.
                                          maxLength: 63
                                          pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                          type: string
                                        onNoData:
                                          description: Whether an empty reply or NaN
                                            fails the sample. The default is Fail.
                                          enum:
                                          - Fail
                                          - Pass
                                          type: string
                                        query:
                                          description: The query. In it, <+verify.pods>
                                            stands for the names of the pods that
                                            are judged.
                                          minLength: 1
                                          type: string
                                        script:
                                          description: 'In place of query: a script
                                            whose last line of output is the value.'
                                          properties:
                                            clusterAccess:
                                              description: Set KUBECONFIG to a kubeconfig
                                                for the stage's target.
                                              type: boolean
                                            command:
                                              description: A program and its arguments,
                                                in place of run.
                                              items:
                                                type: string
                                              minItems: 1
                                              type: array
                                            env:
                                              additionalProperties:
                                                x-kubernetes-preserve-unknown-fields: true
                                              description: Environment variables by
                                                name. They may read Secrets.
                                              type: object
                                            image:
                                              description: The image to run in. The
                                                default is busybox:1.
                                              type: string
                                            resources:
                                              description: The container's requests
                                                and limits.
                                              properties:
                                                limits:
                                                  additionalProperties:
                                                    x-kubernetes-int-or-string: true
                                                  description: 'The most that the
                                                    container may use, such as memory:
                                                    256Mi.'
                                                  type: object
                                                requests:
                                                  additionalProperties:
                                                    x-kubernetes-int-or-string: true
                                                  description: 'The resources that
                                                    the container requests, such as
                                                    cpu: 100m.'
                                                  type: object
                                              type: object
                                            run:
                                              description: A shell script. It cannot
                                                contain expressions, so pass values
                                                in env.
                                              minLength: 1
                                              type: string
                                            timeout:
                                              description: How long the Job of one
                                                sample may take. The default is 3m.
                                              type: string
                                          type: object
                                        warnAbove:
                                          description: A higher value is a warning.
                                          format: double
                                          type: number
                                        warnBelow:
                                          description: A lower value is a warning.
                                          format: double
                                          type: number
                                      required:
                                      - name
                                      type: object
                                    maxItems: 10
                                    minItems: 1
                                    type: array
                                  window:
                                    description: How much time a sample covers. The
                                      default is 1m. It does not apply to Prometheus.
                                    maxLength: 200
                                    type: string
                                required:
                                - duration
                                - metrics
                                type: object
                              wait:
                                description: Wait for some time.
                                properties:
                                  duration:
                                    description: How long to wait.
                                    maxLength: 200
                                    type: string
                                required:
                                - duration
                                type: object
                              when:
                                description: Run only under these conditions. A stage
                                  or step that is skipped counts as done.
                                properties:
                                  condition:
                                    description: An expression that must be true,
                                      such as <+env.type> == "Production".
                                    type: string
                                  status:
                                    description: |-
                                      With Success, which is the default, it runs if nothing that it waited for has failed. With Failure, it runs if
                                      something has. With Always, it runs in both cases.
                                    enum:
                                    - Success
                                    - Failure
                                    - Always
                                    type: string
                                type: object
                            type: object
                          maxItems: 100
                          type: array
                        services:
                          description: The Services to deploy. An expression among
                            their names is split at commas.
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
                          maxItems: 200
                          minItems: 1
                          type: array
                        steps:
                          description: The steps, in order. A deploy stage without
                            any has one rollingDeploy.
                          items:
                            allOf:
                            - oneOf:
                              - required:
                                - rollingDeploy
                              - required:
                                - rollingRollback
                              - required:
                                - canaryDeploy
                              - required:
                                - canaryDelete
                              - required:
                                - blueGreenDeploy
                              - required:
                                - blueGreenSwap
                              - required:
                                - blueGreenScaleDown
                              - required:
                                - trafficShift
                              - required:
                                - apply
                              - required:
                                - scale
                              - required:
                                - patch
                              - required:
                                - restart
                              - required:
                                - delete
                              - required:
                                - dryRun
                              - required:
                                - diff
                              - required:
                                - script
                              - required:
                                - verify
                              - required:
                                - wait
                              - required:
                                - barrier
                              - required:
                                - approval
                              - required:
                                - http
                              - required:
                                - email
                              - required:
                                - gitUpdate
                              - required:
                                - pipeline
                              - required:
                                - template
                            description: A step is one piece of work. It has exactly
                              one of the keys that name a kind of step.
                            properties:
                              apply:
                                description: |-
                                  Apply some files of the manifests' source. Reins recreates the Jobs among them, and waits for those to
                                  complete.
                                properties:
                                  paths:
                                    description: The files or folders to apply, from
                                      the manifests' source.
                                    items:
                                      type: string
                                    maxItems: 50
                                    minItems: 1
                                    type: array
                                  skipSteadyState:
                                    description: Do not wait for workloads or Jobs.
                                    type: boolean
                                  values:
                                    description: Values that are merged over all others.
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                required:
                                - paths
                                type: object
                              approval:
                                description: Wait for people to approve.
                                properties:
                                  approvers:
                                    description: The people who may approve or reject.
                                      By default, everyone may who has that RBAC verb
                                      on the run.
                                    properties:
                                      groups:
                                        description: The groups whose members may
                                          vote.
                                        items:
                                          type: string
                                        maxItems: 100
                                        type: array
                                      users:
                                        description: The names of the users who may
                                          vote.
                                        items:
                                          type: string
                                        maxItems: 100
                                        type: array
                                    type: object
                                  disallowExecutor:
                                    description: Do not let the person who started
                                      the run approve it. A run without triggeredBy
                                      then fails.
                                    type: boolean
                                  inputs:
                                    additionalProperties:
                                      type: string
                                    description: Values that an approver may give,
                                      each with its default. They become the step's
                                      outputs.
                                    type: object
                                  message:
                                    description: The question to show to the approvers.
                                    type: string
                                  minimumCount:
                                    description: The number of different people who
                                      must approve. The default is 1.
                                    maximum: 20
                                    minimum: 1
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                type: object
                              barrier:
                                description: Wait until every stage with a barrier
                                  of this name has reached it.
                                properties:
                                  name:
                                    description: The barrier's name, which its steps
                                      in all stages share.
                                    maxLength: 200
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              blueGreenDeploy:
                                description: Run the new version as <name>-blue or
                                  <name>-green, behind the stage Service.
                                properties:
                                  prune:
                                    description: After the swap, delete the deployed
                                      objects that are no longer in the manifests.
                                    type: boolean
                                  skipDryRun:
                                    description: Do not have the API server check
                                      the objects before the first write.
                                    type: boolean
                                  skipIfUnchanged:
                                    description: Do nothing if the live color already
                                      runs these manifests.
                                    type: boolean
                                type: object
                              blueGreenScaleDown:
                                description: Scale the color that gets no traffic
                                  to zero.
                                properties:
                                  drain:
                                    description: The time that must have passed since
                                      the swap. The default is 30s.
                                    maxLength: 200
                                    type: string
                                type: object
                              blueGreenSwap:
                                description: Point the primary Service at the new
                                  color. In rollbackSteps, undo the stage.
                                type: object
                              canaryDelete:
                                description: Remove the canary.
                                type: object
                              canaryDeploy:
                                description: Run the new version on some pods, beside
                                  the stable one.
                                properties:
                                  baseline:
                                    description: Also run the same number of fresh
                                      pods of the old version, as <name>-baseline.
                                    type: boolean
                                  count:
                                    description: The number of canary pods.
                                    minimum: 1
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                  percentage:
                                    description: The number of canary pods as a percentage
                                      of the stable ones, rounded up.
                                    maximum: 100
                                    minimum: 1
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                  replace:
                                    description: Shrink the stable Deployment as the
                                      canary grows.
                                    type: boolean
                                  skipDryRun:
                                    description: Do not have the API server check
                                      the objects before the first write.
                                    type: boolean
                                  workload:
                                    description: The workload to make a canary of,
                                      as Kind/name. You can leave it out if the manifests
                                      have only one.
                                    type: string
                                  workloads:
                                    description: Several workloads, each as Kind/name,
                                      or "*" for all.
                                    items:
                                      type: string
                                    maxItems: 100
                                    minItems: 1
                                    type: array
                                type: object
                              delete:
                                description: Delete objects, or all that the Service
                                  has deployed here.
                                properties:
                                  deleteNamespace:
                                    description: Also delete the Namespaces among
                                      those objects. With release, this includes the
                                      infrastructure's namespace.
                                    type: boolean
                                  paths:
                                    description: Delete the objects that are in these
                                      files or folders of the manifests' source.
                                    items:
                                      type: string
                                    maxItems: 50
                                    minItems: 1
                                    type: array
                                  release:
                                    description: Delete everything that the Service
                                      has deployed here, except volumes, their claims
                                      and CRDs.
                                    type: boolean
                                  resources:
                                    description: The objects to delete, each as Kind/name
                                      or namespace/Kind/name. An expression among
                                      them is split at commas.
                                    items:
                                      type: string
                                    maxItems: 100
                                    minItems: 1
                                    type: array
                                type: object
                              dependsOn:
                                description: Wait only for these earlier entries of
                                  the list. By default, an entry waits for all that
                                  come before it.
                                items:
                                  maxLength: 63
                                  pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                  type: string
                                maxItems: 100
                                type: array
                              diff:
                                description: Show what a deployment would change.
                                  At the start of a stage, this step runs before the
                                  gates.
                                type: object
                              dryRun:
                                description: Have the API server check the manifests.
                                  At the start of a stage, this step runs before the
                                  gates.
                                type: object
                              email:
                                description: Send an email.
                                properties:
                                  body:
                                    description: The message, as plain text.
                                    type: string
                                  cc:
                                    description: The addresses that get a copy.
                                    items:
                                      type: string
                                    type: array
                                  connectorRef:
                                    description: A Connector of type Smtp.
                                    properties:
                                      name:
                                        description: The object's name.
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  subject:
                                    description: The subject.
                                    type: string
                                  to:
                                    description: The addresses. The default is the
                                      Connector's email.to.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - connectorRef
                                - subject
                                type: object
                              failureStrategies:
                                description: What to do after a failure. A step's
                                  strategies come before its stage's, and those come
                                  before the Pipeline's.
                                items:
                                  description: A failure strategy says what to do
                                    about some classes of error.
                                  properties:
                                    action:
                                      description: The action to take. If no strategy
                                        matches, Reins uses StageRollback.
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
                                    errors:
                                      description: The classes of error that the strategy
                                        handles. A strategy that names a class wins
                                        over one for AllErrors.
                                      items:
                                        enum:
                                        - AllErrors
                                        - Unknown
                                        - Timeout
                                        - Verification
                                        - ApprovalRejection
                                        - PolicyEvaluationFailure
                                        - Authentication
                                        - Authorization
                                        - Connectivity
                                        - UserMarkedFailure
                                        type: string
                                      maxItems: 10
                                      minItems: 1
                                      type: array
                                    retryCount:
                                      description: The number of further attempts
                                        that Retry makes. The default is 1.
                                      minimum: 1
                                      pattern: ^[0-9]+$|<[+]
                                      x-kubernetes-int-or-string: true
                                    retryIntervals:
                                      description: The pause before each attempt of
                                        Retry. The last one repeats. The default is
                                        10s.
                                      items:
                                        type: string
                                      maxItems: 100
                                      type: array
                                    then:
                                      description: The action to take after the last
                                        retry, or after an intervention has timed
                                        out. The default is StageRollback.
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
                                    timeout:
                                      description: How long ManualIntervention waits
                                        for a person. The default is 1d.
                                      type: string
                                  required:
                                  - action
                                  - errors
                                  type: object
                                maxItems: 10
                                type: array
                              gitUpdate:
                                description: Set values in a Git repository's files.
                                  The stage's rollback reverts them.
                                properties:
                                  author:
                                    description: The commit's author, as Name <address>.
                                    type: string
                                  connectorRef:
                                    description: A Git Connector with allowPush.
                                    properties:
                                      name:
                                        description: The object's name.
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  files:
                                    description: The files to edit, in one commit.
                                    items:
                                      properties:
                                        path:
                                          description: A YAML or JSON file.
                                          type: string
                                        set:
                                          additionalProperties:
                                            x-kubernetes-preserve-unknown-fields: true
                                          description: New values by path, such as
                                            image.tag or images[name=web].newTag.
                                          type: object
                                      required:
                                      - path
                                      - set
                                      type: object
                                    type: array
                                  message:
                                    description: The commit message.
                                    type: string
                                  pullRequest:
                                    description: Open a pull request, and wait for
                                      its merge.
                                    properties:
                                      body:
                                        description: Its description.
                                        type: string
                                      title:
                                        description: The default is the message's
                                          first line.
                                        type: string
                                    type: object
                                  ref:
                                    description: The branch. The default is the repository's.
                                    type: string
                                  url:
                                    description: The repository's URL.
                                    type: string
                                  waitFor:
                                    description: Objects that must become healthy
                                      at the commit.
                                    items:
                                      properties:
                                        apiVersion:
                                          description: Optional for Application, Kustomization
                                            and HelmRelease.
                                          type: string
                                        created:
                                          description: The commit creates it, so it
                                            need not exist before.
                                          type: boolean
                                        current:
                                          description: 'CEL: true when it is healthy.'
                                          type: string
                                        failed:
                                          description: 'CEL: true when it has failed.'
                                          type: string
                                        inProgress:
                                          description: 'CEL: true while it is to be
                                            waited for.'
                                          type: string
                                        infrastructure:
                                          description: Another infrastructure of the
                                            Environment to read it in.
                                          type: string
                                        kind:
                                          description: The object's kind.
                                          type: string
                                        name:
                                          description: The object's name.
                                          type: string
                                        namespace:
                                          description: The default is the infrastructure's.
                                          type: string
                                        revision:
                                          description: 'CEL: the commit that it has
                                            applied.'
                                          type: string
                                        updated:
                                          description: 'CEL: true once it has the
                                            new values.'
                                          type: string
                                      required:
                                      - kind
                                      - name
                                      type: object
                                    type: array
                                required:
                                - connectorRef
                                - files
                                - url
                                type: object
                              http:
                                description: Send an HTTP request, and check the reply.
                                properties:
                                  assertion:
                                    description: |-
                                      An expression that must be true. It can read httpResponseCode and httpResponseBody. By default, the status code
                                      must be 2xx.
                                    type: string
                                  body:
                                    description: The request's body. In JSON or a
                                      form, the values of expressions are escaped.
                                    type: string
                                  connectorRef:
                                    description: A Connector of type Http, whose credential
                                      goes with the request.
                                    properties:
                                      name:
                                        description: The object's name.
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  headers:
                                    additionalProperties:
                                      type: string
                                    description: The request's headers, by name.
                                    type: object
                                  method:
                                    description: The HTTP method. The default is GET.
                                    type: string
                                  outputs:
                                    additionalProperties:
                                      type: string
                                    description: The step's outputs by name. Each
                                      is an expression that can read the reply.
                                    type: object
                                  url:
                                    description: |-
                                      The URL to request. With a Connector, a path is enough. Inputs and outputs are percent-encoded, unless they
                                      start the URL.
                                    minLength: 1
                                    type: string
                                type: object
                              manual:
                                description: Do not start until someone sends a Start
                                  action.
                                type: boolean
                              matrix:
                                description: Run once for each combination of values.
                                  Expressions read a value as <+matrix.AXIS>.
                                properties:
                                  axes:
                                    additionalProperties:
                                      items:
                                        x-kubernetes-preserve-unknown-fields: true
                                      type: array
                                    description: The values of each axis. An expression
                                      among them is split at commas.
                                    maxProperties: 10
                                    minProperties: 1
                                    type: object
                                  exclude:
                                    description: Combinations to leave out. An entry
                                      need not name every axis.
                                    items:
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                    type: array
                                required:
                                - axes
                                type: object
                              maxConcurrency:
                                description: The number of instances that may be active
                                  at once. By default, all may.
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              name:
                                description: |-
                                  The step's name. The default is its key, such as wait, and then wait_2 and wait_3 for further steps of that
                                  kind.
                                maxLength: 63
                                pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                type: string
                              parallel:
                                description: Start together with the previous entry
                                  of the list.
                                type: boolean
                              patch:
                                description: Change a live object.
                                properties:
                                  patch:
                                    description: The patch. It is a map, or a list
                                      of operations for the type Json. Either can
                                      also be given as YAML text.
                                    x-kubernetes-preserve-unknown-fields: true
                                  type:
                                    description: How to read the patch, as in kubectl
                                      patch. The default is Strategic.
                                    enum:
                                    - Strategic
                                    - Merge
                                    - Json
                                    type: string
                                  workload:
                                    description: The object to patch, as Kind/name
                                      or namespace/Kind/name.
                                    type: string
                                required:
                                - patch
                                - workload
                                type: object
                              pipeline:
                                description: Run another Pipeline, as a nested run.
                                  Inside a deploy stage it may not deploy.
                                properties:
                                  inputs:
                                    additionalProperties:
                                      type: string
                                    description: The nested run's inputs.
                                    type: object
                                  inputsFrom:
                                    description: Its input sets. A later one wins,
                                      and `inputs` wins over all.
                                    items:
                                      description: A set of inputs.
                                      properties:
                                        configMapRef:
                                          description: A ConfigMap whose keys name
                                            inputs.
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
                                  name:
                                    description: The Pipeline's name.
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              restart:
                                description: Replace a workload's pods.
                                properties:
                                  workload:
                                    description: The Deployment, StatefulSet or DaemonSet
                                      to restart, as Kind/name or namespace/Kind/name.
                                    type: string
                                required:
                                - workload
                                type: object
                              rollingDeploy:
                                description: Apply the manifests and wait until the
                                  workloads are ready. It promotes a canary.
                                properties:
                                  prune:
                                    description: After success, delete the deployed
                                      objects that are no longer in the manifests.
                                    type: boolean
                                  skipDryRun:
                                    description: Do not have the API server check
                                      the objects before the first write.
                                    type: boolean
                                  skipTrackLabel:
                                    description: 'Do not add harness.io/track: stable.
                                      A Deployment that has the label keeps it.'
                                    type: boolean
                                type: object
                              rollingRollback:
                                description: Undo what this stage deployed. In a stage
                                  that deployed nothing, go back one version.
                                properties:
                                  toRevision:
                                    description: Deploy this stored revision again,
                                      as a new revision.
                                    minimum: 1
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                type: object
                              scale:
                                description: Set a workload's number of pods.
                                properties:
                                  count:
                                    description: The number of pods to run.
                                    minimum: 0
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                  percentage:
                                    description: The number of pods as a percentage
                                      of the current number, rounded up.
                                    minimum: 0
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                  workload:
                                    description: The workload to scale, as Kind/name
                                      or namespace/Kind/name.
                                    type: string
                                required:
                                - workload
                                type: object
                              script:
                                description: Run a script as a Job in the run's namespace.
                                properties:
                                  clusterAccess:
                                    description: Set KUBECONFIG to a kubeconfig for
                                      the stage's target. This works only in a deploy
                                      stage.
                                    type: boolean
                                  command:
                                    description: A program and its arguments, for
                                      an image without a shell.
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                  deploys:
                                    description: The version that the script deploys.
                                      A freeze then holds it, and a host's record
                                      shows it.
                                    type: string
                                  env:
                                    additionalProperties:
                                      x-kubernetes-preserve-unknown-fields: true
                                    description: Environment variables by name. They
                                      may read Secrets.
                                    type: object
                                  files:
                                    description: Files to put in /work before the
                                      script starts.
                                    items:
                                      description: A file or a folder, from exactly
                                        one of text, saved, configMapRef and git.
                                      properties:
                                        configMapRef:
                                          description: A ConfigMap whose keys are
                                            the folder's files.
                                          properties:
                                            name:
                                              description: The object's name.
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        git:
                                          description: A repository, whose paths go
                                            into the folder.
                                          properties:
                                            connectorRef:
                                              description: A Connector of type Git
                                                whose url covers the repository.
                                              properties:
                                                name:
                                                  description: The object's name.
                                                  maxLength: 512
                                                  minLength: 1
                                                  type: string
                                              required:
                                              - name
                                              type: object
                                            paths:
                                              description: Folders and files of manifests,
                                                the chart's folder, or folders with
                                                a kustomization. The default is the
                                                root.
                                              items:
                                                type: string
                                              maxItems: 50
                                              type: array
                                            ref:
                                              description: A branch, a tag or a whole
                                                commit hash. It is pinned for the
                                                run. The default is the default branch.
                                              type: string
                                            url:
                                              description: The repository, as https://host/path,
                                                ssh://user@host/path or user@host:path.
                                              minLength: 1
                                              type: string
                                          required:
                                          - url
                                          type: object
                                        path:
                                          description: The file's or the folder's
                                            path in /work.
                                          type: string
                                        saved:
                                          description: An output of an earlier step's
                                            saves.
                                          type: string
                                        skipIfEmpty:
                                          description: Leave it out if its text, saved,
                                            name or url is empty, as an unset input
                                            is.
                                          type: boolean
                                        text:
                                          description: The file's content. It may
                                            read Secrets.
                                          type: string
                                      required:
                                      - path
                                      type: object
                                    maxItems: 20
                                    type: array
                                  image:
                                    description: The image to run in. The default
                                      is busybox:1.
                                    type: string
                                  outputs:
                                    description: Shell variables to read at the end,
                                      which become the step's outputs.
                                    items:
                                      type: string
                                    maxItems: 100
                                    type: array
                                  passwdEntry:
                                    description: Replace /etc/passwd with one that
                                      has the script's user, as ssh needs.
                                    type: boolean
                                  resources:
                                    description: The container's requests and limits.
                                    properties:
                                      limits:
                                        additionalProperties:
                                          x-kubernetes-int-or-string: true
                                        description: 'The most that the container
                                          may use, such as memory: 256Mi.'
                                        type: object
                                      requests:
                                        additionalProperties:
                                          x-kubernetes-int-or-string: true
                                        description: 'The resources that the container
                                          requests, such as cpu: 100m.'
                                        type: object
                                    type: object
                                  run:
                                    description: |-
                                      A shell script, which stops at the first command that fails. It cannot contain expressions, so pass values in
                                      env.
                                    minLength: 1
                                    type: string
                                  saves:
                                    additionalProperties:
                                      type: string
                                    description: Files in /work to keep for later
                                      steps, by the name of the output that stands
                                      for each.
                                    type: object
                                type: object
                              template:
                                description: Run a Template's list of steps. Each
                                  is named <step>_<inner>.
                                properties:
                                  inputs:
                                    additionalProperties:
                                      type: string
                                    description: Values for the template's inputs.
                                      The run must fill those that are left.
                                    type: object
                                  kind:
                                    description: The default is Template, except inside
                                      a ClusterTemplate.
                                    enum:
                                    - Template
                                    - ClusterTemplate
                                    type: string
                                  name:
                                    description: The template's name.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                    type: string
                                  version:
                                    description: The label of a version, a semver
                                      range, or <+input>. The default is the template's
                                      stable version.
                                    type: string
                                required:
                                - name
                                type: object
                              timeout:
                                description: |-
                                  The time limit of each attempt. The default is 10m, or 1d for an approval or a barrier. The duration of a wait, a verify or a
                                  drain is added to it.
                                maxLength: 200
                                type: string
                              trafficShift:
                                description: Send some requests to the canary or the
                                  new color.
                                properties:
                                  cookie:
                                    description: Keeps each user on one version.
                                    properties:
                                      maxAge:
                                        description: A duration. By default, it lasts
                                          until the browser closes.
                                        type: string
                                      name:
                                        description: The cookie's name.
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  headers:
                                    additionalProperties:
                                      type: string
                                    description: A request with all these headers
                                      goes to the new version, whatever the percentage.
                                    maxProperties: 8
                                    type: object
                                  keepSize:
                                    description: Do not resize the canary. By default,
                                      a canary behind a route first grows to its share
                                      of the stable pods.
                                    type: boolean
                                  mirror:
                                    description: Copies requests to the new version,
                                      and drops its replies.
                                    properties:
                                      percentage:
                                        description: The share to copy. The default
                                          is 100.
                                        maximum: 100
                                        minimum: 1
                                        pattern: ^[0-9]+$|<[+]
                                        x-kubernetes-int-or-string: true
                                    type: object
                                  percentage:
                                    description: The percentage of requests that the
                                      new version gets. The default is 0.
                                    maximum: 100
                                    minimum: 0
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                type: object
                              verify:
                                description: Sample metrics for some time, and fail
                                  if they are bad.
                                properties:
                                  background:
                                    description: Let later steps go on, and take samples
                                      until they have all ended.
                                    type: boolean
                                  connectorRef:
                                    description: A Connector of type Prometheus, Datadog,
                                      Dynatrace, AppDynamics or Splunk, if a metric
                                      has a query.
                                    properties:
                                      name:
                                        description: The object's name.
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  duration:
                                    description: How long to take samples. In the
                                      background, it is the least time.
                                    maxLength: 200
                                    type: string
                                  failureLimit:
                                    description: The number of failing samples that
                                      each metric may have. The default is 0.
                                    minimum: 0
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                  interval:
                                    description: The time before each sample. The
                                      default is 30s.
                                    maxLength: 200
                                    type: string
                                  lag:
                                    description: How long data takes to reach the
                                      provider. The default is 2m. It does not apply
                                      to Prometheus.
                                    maxLength: 200
                                    type: string
                                  metrics:
                                    description: The metrics to sample.
                                    items:
                                      properties:
                                        compare:
                                          description: Fail if the canary's pods are
                                            worse than the old ones.
                                          enum:
                                          - HigherIsWorse
                                          - LowerIsWorse
                                          type: string
                                        failAbove:
                                          description: A higher value fails the sample.
                                          format: double
                                          type: number
                                        failBelow:
                                          description: A lower value fails the sample.
                                          format: double
                                          type: number
                                        http:
                                          description: 'In place of query: an HTTP
                                            endpoint whose JSON has the value.'
                                          properties:
                                            body:
                                              description: The request's body.
                                              type: string
                                            connectorRef:
                                              description: A Connector of type Http,
                                                whose credential goes with the request.
                                              properties:
                                                name:
                                                  description: The object's name.
                                                  maxLength: 512
                                                  minLength: 1
                                                  type: string
                                              required:
                                              - name
                                              type: object
                                            headers:
                                              additionalProperties:
                                                type: string
                                              description: The request's headers,
                                                by name.
                                              type: object
                                            jsonPath:
                                              description: Where the reply has the
                                                value, such as queues[0].depth. The
                                                default is the whole reply.
                                              type: string
                                            method:
                                              description: The HTTP method. The default
                                                is GET.
                                              type: string
                                            timeout:
                                              description: How long one request may
                                                take. The default is 30s.
                                              type: string
                                            url:
                                              description: The URL to request. With
                                                a Connector, a path is enough.
                                              minLength: 1
                                              type: string
                                          type: object
                                        name:
                                          description: The metric's name, which the
                                            status shows.
                                          maxLength: 63
                                          pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                          type: string
                                        onNoData:
                                          description: Whether an empty reply or NaN
                                            fails the sample. The default is Fail.
                                          enum:
                                          - Fail
                                          - Pass
                                          type: string
                                        query:
                                          description: The query. In it, <+verify.pods>
                                            stands for the names of the pods that
                                            are judged.
                                          minLength: 1
                                          type: string
                                        script:
                                          description: 'In place of query: a script
                                            whose last line of output is the value.'
                                          properties:
                                            clusterAccess:
                                              description: Set KUBECONFIG to a kubeconfig
                                                for the stage's target.
                                              type: boolean
                                            command:
                                              description: A program and its arguments,
                                                in place of run.
                                              items:
                                                type: string
                                              minItems: 1
                                              type: array
                                            env:
                                              additionalProperties:
                                                x-kubernetes-preserve-unknown-fields: true
                                              description: Environment variables by
                                                name. They may read Secrets.
                                              type: object
                                            image:
                                              description: The image to run in. The
                                                default is busybox:1.
                                              type: string
                                            resources:
                                              description: The container's requests
                                                and limits.
                                              properties:
                                                limits:
                                                  additionalProperties:
                                                    x-kubernetes-int-or-string: true
                                                  description: 'The most that the
                                                    container may use, such as memory:
                                                    256Mi.'
                                                  type: object
                                                requests:
                                                  additionalProperties:
                                                    x-kubernetes-int-or-string: true
                                                  description: 'The resources that
                                                    the container requests, such as
                                                    cpu: 100m.'
                                                  type: object
                                              type: object
                                            run:
                                              description: A shell script. It cannot
                                                contain expressions, so pass values
                                                in env.
                                              minLength: 1
                                              type: string
                                            timeout:
                                              description: How long the Job of one
                                                sample may take. The default is 3m.
                                              type: string
                                          type: object
                                        warnAbove:
                                          description: A higher value is a warning.
                                          format: double
                                          type: number
                                        warnBelow:
                                          description: A lower value is a warning.
                                          format: double
                                          type: number
                                      required:
                                      - name
                                      type: object
                                    maxItems: 10
                                    minItems: 1
                                    type: array
                                  window:
                                    description: How much time a sample covers. The
                                      default is 1m. It does not apply to Prometheus.
                                    maxLength: 200
                                    type: string
                                required:
                                - duration
                                - metrics
                                type: object
                              wait:
                                description: Wait for some time.
                                properties:
                                  duration:
                                    description: How long to wait.
                                    maxLength: 200
                                    type: string
                                required:
                                - duration
                                type: object
                              when:
                                description: Run only under these conditions. A stage
                                  or step that is skipped counts as done.
                                properties:
                                  condition:
                                    description: An expression that must be true,
                                      such as <+env.type> == "Production".
                                    type: string
                                  status:
                                    description: |-
                                      With Success, which is the default, it runs if nothing that it waited for has failed. With Failure, it runs if
                                      something has. With Always, it runs in both cases.
                                    enum:
                                    - Success
                                    - Failure
                                    - Always
                                    type: string
                                type: object
                            type: object
                          maxItems: 100
                          type: array
                        template:
                          description: Take the stage from a Template. A field that
                            is also set here wins over the template's.
                          properties:
                            inputs:
                              additionalProperties:
                                type: string
                              description: Values for the template's inputs. The run
                                must fill those that are left.
                              type: object
                            kind:
                              description: The default is Template, except inside
                                a ClusterTemplate.
                              enum:
                              - Template
                              - ClusterTemplate
                              type: string
                            name:
                              description: The template's name.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                              type: string
                            version:
                              description: The label of a version, a semver range,
                                or <+input>. The default is the template's stable
                                version.
                              type: string
                          required:
                          - name
                          type: object
                        timeout:
                          description: The time limit of all the stage's steps together.
                            By default, there is none.
                          maxLength: 200
                          type: string
                        useFromStage:
                          description: Deploy the services of this earlier stage,
                            with the inputs that they had there.
                          maxLength: 63
                          pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                          type: string
                        variables:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          description: Strings, integers or booleans, which expressions
                            read as <+stage.variables.NAME>.
                          type: object
                        waves:
                          description: Deploy in these waves, and then to the rest.
                            A wave starts once the one before has ended.
                          items:
                            description: A wave is a share of a stage's infrastructures.
                              Its size includes the waves before it.
                            properties:
                              bake:
                                description: How long the wave must stay healthy before
                                  the next one starts.
                                maxLength: 200
                                type: string
                              count:
                                description: How many infrastructures have been reached
                                  when the wave ends.
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              percentage:
                                description: The same as a percentage of all, rounded
                                  up.
                                maximum: 100
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                            type: object
                          maxItems: 20
                          type: array
                        when:
                          description: Run only under these conditions. A stage or
                            step that is skipped counts as done.
                          properties:
                            condition:
                              description: An expression that must be true, such as
                                <+env.type> == "Production".
                              type: string
                            status:
                              description: |-
                                With Success, which is the default, it runs if nothing that it waited for has failed. With Failure, it runs if
                                something has. With Always, it runs in both cases.
                              enum:
                              - Success
                              - Failure
                              - Always
                              type: string
                          type: object
                      type: object
                    steps:
                      description: A list of steps.
                      items:
                        allOf:
                        - oneOf:
                          - required:
                            - rollingDeploy
                          - required:
                            - rollingRollback
                          - required:
                            - canaryDeploy
                          - required:
                            - canaryDelete
                          - required:
                            - blueGreenDeploy
                          - required:
                            - blueGreenSwap
                          - required:
                            - blueGreenScaleDown
                          - required:
                            - trafficShift
                          - required:
                            - apply
                          - required:
                            - scale
                          - required:
                            - patch
                          - required:
                            - restart
                          - required:
                            - delete
                          - required:
                            - dryRun
                          - required:
                            - diff
                          - required:
                            - script
                          - required:
                            - verify
                          - required:
                            - wait
                          - required:
                            - barrier
                          - required:
                            - approval
                          - required:
                            - http
                          - required:
                            - email
                          - required:
                            - gitUpdate
                          - required:
                            - pipeline
                          - required:
                            - template
                        description: A step is one piece of work. It has exactly one
                          of the keys that name a kind of step.
                        properties:
                          apply:
                            description: |-
                              Apply some files of the manifests' source. Reins recreates the Jobs among them, and waits for those to
                              complete.
                            properties:
                              paths:
                                description: The files or folders to apply, from the
                                  manifests' source.
                                items:
                                  type: string
                                maxItems: 50
                                minItems: 1
                                type: array
                              skipSteadyState:
                                description: Do not wait for workloads or Jobs.
                                type: boolean
                              values:
                                description: Values that are merged over all others.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - paths
                            type: object
                          approval:
                            description: Wait for people to approve.
                            properties:
                              approvers:
                                description: The people who may approve or reject.
                                  By default, everyone may who has that RBAC verb
                                  on the run.
                                properties:
                                  groups:
                                    description: The groups whose members may vote.
                                    items:
                                      type: string
                                    maxItems: 100
                                    type: array
                                  users:
                                    description: The names of the users who may vote.
                                    items:
                                      type: string
                                    maxItems: 100
                                    type: array
                                type: object
                              disallowExecutor:
                                description: Do not let the person who started the
                                  run approve it. A run without triggeredBy then fails.
                                type: boolean
                              inputs:
                                additionalProperties:
                                  type: string
                                description: Values that an approver may give, each
                                  with its default. They become the step's outputs.
                                type: object
                              message:
                                description: The question to show to the approvers.
                                type: string
                              minimumCount:
                                description: The number of different people who must
                                  approve. The default is 1.
                                maximum: 20
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                            type: object
                          barrier:
                            description: Wait until every stage with a barrier of
                              this name has reached it.
                            properties:
                              name:
                                description: The barrier's name, which its steps in
                                  all stages share.
                                maxLength: 200
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                          blueGreenDeploy:
                            description: Run the new version as <name>-blue or <name>-green,
                              behind the stage Service.
                            properties:
                              prune:
                                description: After the swap, delete the deployed objects
                                  that are no longer in the manifests.
                                type: boolean
                              skipDryRun:
                                description: Do not have the API server check the
                                  objects before the first write.
                                type: boolean
                              skipIfUnchanged:
                                description: Do nothing if the live color already
                                  runs these manifests.
                                type: boolean
                            type: object
                          blueGreenScaleDown:
                            description: Scale the color that gets no traffic to zero.
                            properties:
                              drain:
                                description: The time that must have passed since
                                  the swap. The default is 30s.
                                maxLength: 200
                                type: string
                            type: object
                          blueGreenSwap:
                            description: Point the primary Service at the new color.
                              In rollbackSteps, undo the stage.
                            type: object
                          canaryDelete:
                            description: Remove the canary.
                            type: object
                          canaryDeploy:
                            description: Run the new version on some pods, beside
                              the stable one.
                            properties:
                              baseline:
                                description: Also run the same number of fresh pods
                                  of the old version, as <name>-baseline.
                                type: boolean
                              count:
                                description: The number of canary pods.
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              percentage:
                                description: The number of canary pods as a percentage
                                  of the stable ones, rounded up.
                                maximum: 100
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              replace:
                                description: Shrink the stable Deployment as the canary
                                  grows.
                                type: boolean
                              skipDryRun:
                                description: Do not have the API server check the
                                  objects before the first write.
                                type: boolean
                              workload:
                                description: The workload to make a canary of, as
                                  Kind/name. You can leave it out if the manifests
                                  have only one.
                                type: string
                              workloads:
                                description: Several workloads, each as Kind/name,
                                  or "*" for all.
                                items:
                                  type: string
                                maxItems: 100
                                minItems: 1
                                type: array
                            type: object
                          delete:
                            description: Delete objects, or all that the Service has
                              deployed here.
                            properties:
                              deleteNamespace:
                                description: Also delete the Namespaces among those
                                  objects. With release, this includes the infrastructure's
                                  namespace.
                                type: boolean
                              paths:
                                description: Delete the objects that are in these
                                  files or folders of the manifests' source.
                                items:
                                  type: string
                                maxItems: 50
                                minItems: 1
                                type: array
                              release:
                                description: Delete everything that the Service has
                                  deployed here, except volumes, their claims and
                                  CRDs.
                                type: boolean
                              resources:
                                description: The objects to delete, each as Kind/name
                                  or namespace/Kind/name. An expression among them
                                  is split at commas.
                                items:
                                  type: string
                                maxItems: 100
                                minItems: 1
                                type: array
                            type: object
                          dependsOn:
                            description: Wait only for these earlier entries of the
                              list. By default, an entry waits for all that come before
                              it.
                            items:
                              maxLength: 63
                              pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                              type: string
                            maxItems: 100
                            type: array
                          diff:
                            description: Show what a deployment would change. At the
                              start of a stage, this step runs before the gates.
                            type: object
                          dryRun:
                            description: Have the API server check the manifests.
                              At the start of a stage, this step runs before the gates.
                            type: object
                          email:
                            description: Send an email.
                            properties:
                              body:
                                description: The message, as plain text.
                                type: string
                              cc:
                                description: The addresses that get a copy.
                                items:
                                  type: string
                                type: array
                              connectorRef:
                                description: A Connector of type Smtp.
                                properties:
                                  name:
                                    description: The object's name.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              subject:
                                description: The subject.
                                type: string
                              to:
                                description: The addresses. The default is the Connector's
                                  email.to.
                                items:
                                  type: string
                                type: array
                            required:
                            - connectorRef
                            - subject
                            type: object
                          failureStrategies:
                            description: What to do after a failure. A step's strategies
                              come before its stage's, and those come before the Pipeline's.
                            items:
                              description: A failure strategy says what to do about
                                some classes of error.
                              properties:
                                action:
                                  description: The action to take. If no strategy
                                    matches, Reins uses StageRollback.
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
                                errors:
                                  description: The classes of error that the strategy
                                    handles. A strategy that names a class wins over
                                    one for AllErrors.
                                  items:
                                    enum:
                                    - AllErrors
                                    - Unknown
                                    - Timeout
                                    - Verification
                                    - ApprovalRejection
                                    - PolicyEvaluationFailure
                                    - Authentication
                                    - Authorization
                                    - Connectivity
                                    - UserMarkedFailure
                                    type: string
                                  maxItems: 10
                                  minItems: 1
                                  type: array
                                retryCount:
                                  description: The number of further attempts that
                                    Retry makes. The default is 1.
                                  minimum: 1
                                  pattern: ^[0-9]+$|<[+]
                                  x-kubernetes-int-or-string: true
                                retryIntervals:
                                  description: The pause before each attempt of Retry.
                                    The last one repeats. The default is 10s.
                                  items:
                                    type: string
                                  maxItems: 100
                                  type: array
                                then:
                                  description: The action to take after the last retry,
                                    or after an intervention has timed out. The default
                                    is StageRollback.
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
                                timeout:
                                  description: How long ManualIntervention waits for
                                    a person. The default is 1d.
                                  type: string
                              required:
                              - action
                              - errors
                              type: object
                            maxItems: 10
                            type: array
                          gitUpdate:
                            description: Set values in a Git repository's files. The
                              stage's rollback reverts them.
                            properties:
                              author:
                                description: The commit's author, as Name <address>.
                                type: string
                              connectorRef:
                                description: A Git Connector with allowPush.
                                properties:
                                  name:
                                    description: The object's name.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              files:
                                description: The files to edit, in one commit.
                                items:
                                  properties:
                                    path:
                                      description: A YAML or JSON file.
                                      type: string
                                    set:
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                      description: New values by path, such as image.tag
                                        or images[name=web].newTag.
                                      type: object
                                  required:
                                  - path
                                  - set
                                  type: object
                                type: array
                              message:
                                description: The commit message.
                                type: string
                              pullRequest:
                                description: Open a pull request, and wait for its
                                  merge.
                                properties:
                                  body:
                                    description: Its description.
                                    type: string
                                  title:
                                    description: The default is the message's first
                                      line.
                                    type: string
                                type: object
                              ref:
                                description: The branch. The default is the repository's.
                                type: string
                              url:
                                description: The repository's URL.
                                type: string
                              waitFor:
                                description: Objects that must become healthy at the
                                  commit.
                                items:
                                  properties:
                                    apiVersion:
                                      description: Optional for Application, Kustomization
                                        and HelmRelease.
                                      type: string
                                    created:
                                      description: The commit creates it, so it need
                                        not exist before.
                                      type: boolean
                                    current:
                                      description: 'CEL: true when it is healthy.'
                                      type: string
                                    failed:
                                      description: 'CEL: true when it has failed.'
                                      type: string
                                    inProgress:
                                      description: 'CEL: true while it is to be waited
                                        for.'
                                      type: string
                                    infrastructure:
                                      description: Another infrastructure of the Environment
                                        to read it in.
                                      type: string
                                    kind:
                                      description: The object's kind.
                                      type: string
                                    name:
                                      description: The object's name.
                                      type: string
                                    namespace:
                                      description: The default is the infrastructure's.
                                      type: string
                                    revision:
                                      description: 'CEL: the commit that it has applied.'
                                      type: string
                                    updated:
                                      description: 'CEL: true once it has the new
                                        values.'
                                      type: string
                                  required:
                                  - kind
                                  - name
                                  type: object
                                type: array
                            required:
                            - connectorRef
                            - files
                            - url
                            type: object
                          http:
                            description: Send an HTTP request, and check the reply.
                            properties:
                              assertion:
                                description: |-
                                  An expression that must be true. It can read httpResponseCode and httpResponseBody. By default, the status code
                                  must be 2xx.
                                type: string
                              body:
                                description: The request's body. In JSON or a form,
                                  the values of expressions are escaped.
                                type: string
                              connectorRef:
                                description: A Connector of type Http, whose credential
                                  goes with the request.
                                properties:
                                  name:
                                    description: The object's name.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              headers:
                                additionalProperties:
                                  type: string
                                description: The request's headers, by name.
                                type: object
                              method:
                                description: The HTTP method. The default is GET.
                                type: string
                              outputs:
                                additionalProperties:
                                  type: string
                                description: The step's outputs by name. Each is an
                                  expression that can read the reply.
                                type: object
                              url:
                                description: |-
                                  The URL to request. With a Connector, a path is enough. Inputs and outputs are percent-encoded, unless they
                                  start the URL.
                                minLength: 1
                                type: string
                            type: object
                          manual:
                            description: Do not start until someone sends a Start
                              action.
                            type: boolean
                          matrix:
                            description: Run once for each combination of values.
                              Expressions read a value as <+matrix.AXIS>.
                            properties:
                              axes:
                                additionalProperties:
                                  items:
                                    x-kubernetes-preserve-unknown-fields: true
                                  type: array
                                description: The values of each axis. An expression
                                  among them is split at commas.
                                maxProperties: 10
                                minProperties: 1
                                type: object
                              exclude:
                                description: Combinations to leave out. An entry need
                                  not name every axis.
                                items:
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                  type: object
                                type: array
                            required:
                            - axes
                            type: object
                          maxConcurrency:
                            description: The number of instances that may be active
                              at once. By default, all may.
                            minimum: 1
                            pattern: ^[0-9]+$|<[+]
                            x-kubernetes-int-or-string: true
                          name:
                            description: |-
                              The step's name. The default is its key, such as wait, and then wait_2 and wait_3 for further steps of that
                              kind.
                            maxLength: 63
                            pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                            type: string
                          parallel:
                            description: Start together with the previous entry of
                              the list.
                            type: boolean
                          patch:
                            description: Change a live object.
                            properties:
                              patch:
                                description: The patch. It is a map, or a list of
                                  operations for the type Json. Either can also be
                                  given as YAML text.
                                x-kubernetes-preserve-unknown-fields: true
                              type:
                                description: How to read the patch, as in kubectl
                                  patch. The default is Strategic.
                                enum:
                                - Strategic
                                - Merge
                                - Json
                                type: string
                              workload:
                                description: The object to patch, as Kind/name or
                                  namespace/Kind/name.
                                type: string
                            required:
                            - patch
                            - workload
                            type: object
                          pipeline:
                            description: Run another Pipeline, as a nested run. Inside
                              a deploy stage it may not deploy.
                            properties:
                              inputs:
                                additionalProperties:
                                  type: string
                                description: The nested run's inputs.
                                type: object
                              inputsFrom:
                                description: Its input sets. A later one wins, and
                                  `inputs` wins over all.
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
                              name:
                                description: The Pipeline's name.
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                          restart:
                            description: Replace a workload's pods.
                            properties:
                              workload:
                                description: The Deployment, StatefulSet or DaemonSet
                                  to restart, as Kind/name or namespace/Kind/name.
                                type: string
                            required:
                            - workload
                            type: object
                          rollingDeploy:
                            description: Apply the manifests and wait until the workloads
                              are ready. It promotes a canary.
                            properties:
                              prune:
                                description: After success, delete the deployed objects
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
                              that deployed nothing, go back one version.
                            properties:
                              toRevision:
                                description: Deploy this stored revision again, as
                                  a new revision.
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                            type: object
                          scale:
                            description: Set a workload's number of pods.
                            properties:
                              count:
                                description: The number of pods to run.
                                minimum: 0
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              percentage:
                                description: The number of pods as a percentage of
                                  the current number, rounded up.
                                minimum: 0
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              workload:
                                description: The workload to scale, as Kind/name or
                                  namespace/Kind/name.
                                type: string
                            required:
                            - workload
                            type: object
                          script:
                            description: Run a script as a Job in the run's namespace.
                            properties:
                              clusterAccess:
                                description: Set KUBECONFIG to a kubeconfig for the
                                  stage's target. This works only in a deploy stage.
                                type: boolean
                              command:
                                description: A program and its arguments, for an image
                                  without a shell.
                                items:
                                  type: string
                                minItems: 1
                                type: array
                              deploys:
                                description: The version that the script deploys.
                                  A freeze then holds it, and a host's record shows
                                  it.
                                type: string
                              env:
                                additionalProperties:
                                  x-kubernetes-preserve-unknown-fields: true
                                description: Environment variables by name. They may
                                  read Secrets.
                                type: object
                              files:
                                description: Files to put in /work before the script
                                  starts.
                                items:
                                  description: A file or a folder, from exactly one
                                    of text, saved, configMapRef and git.
                                  properties:
                                    configMapRef:
                                      description: A ConfigMap whose keys are the
                                        folder's files.
                                      properties:
                                        name:
                                          description: The object's name.
                                          maxLength: 512
                                          minLength: 1
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    git:
                                      description: A repository, whose paths go into
                                        the folder.
                                      properties:
                                        connectorRef:
                                          description: A Connector of type Git whose
                                            url covers the repository.
                                          properties:
                                            name:
                                              description: The object's name.
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        paths:
                                          description: Folders and files of manifests,
                                            the chart's folder, or folders with a
                                            kustomization. The default is the root.
                                          items:
                                            type: string
                                          maxItems: 50
                                          type: array
                                        ref:
                                          description: A branch, a tag or a whole
                                            commit hash. It is pinned for the run.
                                            The default is the default branch.
                                          type: string
                                        url:
                                          description: The repository, as https://host/path,
                                            ssh://user@host/path or user@host:path.
                                          minLength: 1
                                          type: string
                                      required:
                                      - url
                                      type: object
                                    path:
                                      description: The file's or the folder's path
                                        in /work.
                                      type: string
                                    saved:
                                      description: An output of an earlier step's
                                        saves.
                                      type: string
                                    skipIfEmpty:
                                      description: Leave it out if its text, saved,
                                        name or url is empty, as an unset input is.
                                      type: boolean
                                    text:
                                      description: The file's content. It may read
                                        Secrets.
                                      type: string
                                  required:
                                  - path
                                  type: object
                                maxItems: 20
                                type: array
                              image:
                                description: The image to run in. The default is busybox:1.
                                type: string
                              outputs:
                                description: Shell variables to read at the end, which
                                  become the step's outputs.
                                items:
                                  type: string
                                maxItems: 100
                                type: array
                              passwdEntry:
                                description: Replace /etc/passwd with one that has
                                  the script's user, as ssh needs.
                                type: boolean
                              resources:
                                description: The container's requests and limits.
                                properties:
                                  limits:
                                    additionalProperties:
                                      x-kubernetes-int-or-string: true
                                    description: 'The most that the container may
                                      use, such as memory: 256Mi.'
                                    type: object
                                  requests:
                                    additionalProperties:
                                      x-kubernetes-int-or-string: true
                                    description: 'The resources that the container
                                      requests, such as cpu: 100m.'
                                    type: object
                                type: object
                              run:
                                description: |-
                                  A shell script, which stops at the first command that fails. It cannot contain expressions, so pass values in
                                  env.
                                minLength: 1
                                type: string
                              saves:
                                additionalProperties:
                                  type: string
                                description: Files in /work to keep for later steps,
                                  by the name of the output that stands for each.
                                type: object
                            type: object
                          template:
                            description: Run a Template's list of steps. Each is named
                              <step>_<inner>.
                            properties:
                              inputs:
                                additionalProperties:
                                  type: string
                                description: Values for the template's inputs. The
                                  run must fill those that are left.
                                type: object
                              kind:
                                description: The default is Template, except inside
                                  a ClusterTemplate.
                                enum:
                                - Template
                                - ClusterTemplate
                                type: string
                              name:
                                description: The template's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                type: string
                              version:
                                description: The label of a version, a semver range,
                                  or <+input>. The default is the template's stable
                                  version.
                                type: string
                            required:
                            - name
                            type: object
                          timeout:
                            description: |-
                              The time limit of each attempt. The default is 10m, or 1d for an approval or a barrier. The duration of a wait, a verify or a
                              drain is added to it.
                            maxLength: 200
                            type: string
                          trafficShift:
                            description: Send some requests to the canary or the new
                              color.
                            properties:
                              cookie:
                                description: Keeps each user on one version.
                                properties:
                                  maxAge:
                                    description: A duration. By default, it lasts
                                      until the browser closes.
                                    type: string
                                  name:
                                    description: The cookie's name.
                                    type: string
                                required:
                                - name
                                type: object
                              headers:
                                additionalProperties:
                                  type: string
                                description: A request with all these headers goes
                                  to the new version, whatever the percentage.
                                maxProperties: 8
                                type: object
                              keepSize:
                                description: Do not resize the canary. By default,
                                  a canary behind a route first grows to its share
                                  of the stable pods.
                                type: boolean
                              mirror:
                                description: Copies requests to the new version, and
                                  drops its replies.
                                properties:
                                  percentage:
                                    description: The share to copy. The default is
                                      100.
                                    maximum: 100
                                    minimum: 1
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                type: object
                              percentage:
                                description: The percentage of requests that the new
                                  version gets. The default is 0.
                                maximum: 100
                                minimum: 0
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                            type: object
                          verify:
                            description: Sample metrics for some time, and fail if
                              they are bad.
                            properties:
                              background:
                                description: Let later steps go on, and take samples
                                  until they have all ended.
                                type: boolean
                              connectorRef:
                                description: A Connector of type Prometheus, Datadog,
                                  Dynatrace, AppDynamics or Splunk, if a metric has
                                  a query.
                                properties:
                                  name:
                                    description: The object's name.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              duration:
                                description: How long to take samples. In the background,
                                  it is the least time.
                                maxLength: 200
                                type: string
                              failureLimit:
                                description: The number of failing samples that each
                                  metric may have. The default is 0.
                                minimum: 0
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              interval:
                                description: The time before each sample. The default
                                  is 30s.
                                maxLength: 200
                                type: string
                              lag:
                                description: How long data takes to reach the provider.
                                  The default is 2m. It does not apply to Prometheus.
                                maxLength: 200
                                type: string
                              metrics:
                                description: The metrics to sample.
                                items:
                                  properties:
                                    compare:
                                      description: Fail if the canary's pods are worse
                                        than the old ones.
                                      enum:
                                      - HigherIsWorse
                                      - LowerIsWorse
                                      type: string
                                    failAbove:
                                      description: A higher value fails the sample.
                                      format: double
                                      type: number
                                    failBelow:
                                      description: A lower value fails the sample.
                                      format: double
                                      type: number
                                    http:
                                      description: 'In place of query: an HTTP endpoint
                                        whose JSON has the value.'
                                      properties:
                                        body:
                                          description: The request's body.
                                          type: string
                                        connectorRef:
                                          description: A Connector of type Http, whose
                                            credential goes with the request.
                                          properties:
                                            name:
                                              description: The object's name.
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        headers:
                                          additionalProperties:
                                            type: string
                                          description: The request's headers, by name.
                                          type: object
                                        jsonPath:
                                          description: Where the reply has the value,
                                            such as queues[0].depth. The default is
                                            the whole reply.
                                          type: string
                                        method:
                                          description: The HTTP method. The default
                                            is GET.
                                          type: string
                                        timeout:
                                          description: How long one request may take.
                                            The default is 30s.
                                          type: string
                                        url:
                                          description: The URL to request. With a
                                            Connector, a path is enough.
                                          minLength: 1
                                          type: string
                                      type: object
                                    name:
                                      description: The metric's name, which the status
                                        shows.
                                      maxLength: 63
                                      pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                      type: string
                                    onNoData:
                                      description: Whether an empty reply or NaN fails
                                        the sample. The default is Fail.
                                      enum:
                                      - Fail
                                      - Pass
                                      type: string
                                    query:
                                      description: The query. In it, <+verify.pods>
                                        stands for the names of the pods that are
                                        judged.
                                      minLength: 1
                                      type: string
                                    script:
                                      description: 'In place of query: a script whose
                                        last line of output is the value.'
                                      properties:
                                        clusterAccess:
                                          description: Set KUBECONFIG to a kubeconfig
                                            for the stage's target.
                                          type: boolean
                                        command:
                                          description: A program and its arguments,
                                            in place of run.
                                          items:
                                            type: string
                                          minItems: 1
                                          type: array
                                        env:
                                          additionalProperties:
                                            x-kubernetes-preserve-unknown-fields: true
                                          description: Environment variables by name.
                                            They may read Secrets.
                                          type: object
                                        image:
                                          description: The image to run in. The default
                                            is busybox:1.
                                          type: string
                                        resources:
                                          description: The container's requests and
                                            limits.
                                          properties:
                                            limits:
                                              additionalProperties:
                                                x-kubernetes-int-or-string: true
                                              description: 'The most that the container
                                                may use, such as memory: 256Mi.'
                                              type: object
                                            requests:
                                              additionalProperties:
                                                x-kubernetes-int-or-string: true
                                              description: 'The resources that the
                                                container requests, such as cpu: 100m.'
                                              type: object
                                          type: object
                                        run:
                                          description: A shell script. It cannot contain
                                            expressions, so pass values in env.
                                          minLength: 1
                                          type: string
                                        timeout:
                                          description: How long the Job of one sample
                                            may take. The default is 3m.
                                          type: string
                                      type: object
                                    warnAbove:
                                      description: A higher value is a warning.
                                      format: double
                                      type: number
                                    warnBelow:
                                      description: A lower value is a warning.
                                      format: double
                                      type: number
                                  required:
                                  - name
                                  type: object
                                maxItems: 10
                                minItems: 1
                                type: array
                              window:
                                description: How much time a sample covers. The default
                                  is 1m. It does not apply to Prometheus.
                                maxLength: 200
                                type: string
                            required:
                            - duration
                            - metrics
                            type: object
                          wait:
                            description: Wait for some time.
                            properties:
                              duration:
                                description: How long to wait.
                                maxLength: 200
                                type: string
                            required:
                            - duration
                            type: object
                          when:
                            description: Run only under these conditions. A stage
                              or step that is skipped counts as done.
                            properties:
                              condition:
                                description: An expression that must be true, such
                                  as <+env.type> == "Production".
                                type: string
                              status:
                                description: |-
                                  With Success, which is the default, it runs if nothing that it waited for has failed. With Failure, it runs if
                                  something has. With Always, it runs in both cases.
                                enum:
                                - Success
                                - Failure
                                - Always
                                type: string
                            type: object
                        type: object
                      maxItems: 100
                      minItems: 1
                      type: array
                    version:
                      description: The version's label, such as 1.1.0.
                      maxLength: 63
                      minLength: 1
                      type: string
                  required:
                  - version
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of stage, steps and pipeline
                    rule: '(has(self.stage) ? 1 : 0) + (has(self.steps) ? 1 : 0) +
                      (has(self.pipeline) ? 1 : 0) == 1'
                  - message: rollbackSteps and outputs go with steps; a stage has
                      its own rollbackSteps
                    rule: has(self.steps) || !(has(self.rollbackSteps) || has(self.outputs))
                maxItems: 100
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - version
                x-kubernetes-list-type: map
            required:
            - versions
            type: object
            x-kubernetes-validations:
            - message: set stable to one of the versions
              rule: '!has(self.stable) || self.versions.exists(v, v.version == self.stable)'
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
            description: The status says whether the definition can be used.
            properties:
              conditions:
                description: If Ready is false, its message names the field that is
                  wrong or the reference that is missing.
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
              observedGeneration:
                description: The generation that the conditions describe.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: Template
        type: object
    served: true
    storage: true
    subresources:
      status: {}
