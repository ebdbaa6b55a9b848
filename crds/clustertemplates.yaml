# Generated from src/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustertemplates.reins.dev
spec:
  group: reins.dev
  names:
    kind: ClusterTemplate
    plural: clustertemplates
    shortNames:
    - rctpl
    singular: clustertemplate
  scope: Cluster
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
        description: A ClusterTemplate is a Template that every project can use.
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
                        properties:
                          allowedValues:
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                            maxItems: 200
                            type: array
                          default:
                            x-kubernetes-preserve-unknown-fields: true
                          description:
                            maxLength: 500
                            type: string
                          pattern:
                            maxLength: 1000
                            type: string
                          type:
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
                          type: boolean
                        application:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                        description:
                          maxLength: 2000
                          type: string
                        failureStrategies:
                          items:
                            properties:
                              action:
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
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              retryIntervals:
                                items:
                                  type: string
                                maxItems: 100
                                type: array
                              then:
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
                                type: string
                            required:
                            - action
                            - errors
                            type: object
                          maxItems: 10
                          type: array
                        notifications:
                          items:
                            properties:
                              channel:
                                maxLength: 200
                                type: string
                              connectorRef:
                                properties:
                                  name:
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              events:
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
                          type: boolean
                        stages:
                          items:
                            properties:
                              dependsOn:
                                items:
                                  maxLength: 63
                                  pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                  type: string
                                maxItems: 100
                                type: array
                              environments:
                                items:
                                  properties:
                                    infrastructures:
                                      items:
                                        type: string
                                      maxItems: 1000
                                      type: array
                                    key:
                                      maxLength: 512
                                      type: string
                                    name:
                                      maxLength: 512
                                      minLength: 1
                                      type: string
                                    selector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                type: string
                                              values:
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
                                items:
                                  properties:
                                    action:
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
                                      minimum: 1
                                      pattern: ^[0-9]+$|<[+]
                                      x-kubernetes-int-or-string: true
                                    retryIntervals:
                                      items:
                                        type: string
                                      maxItems: 100
                                      type: array
                                    then:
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
                                type: object
                              lockstep:
                                type: boolean
                              manual:
                                type: boolean
                              matrix:
                                properties:
                                  axes:
                                    additionalProperties:
                                      items:
                                        x-kubernetes-preserve-unknown-fields: true
                                      type: array
                                    maxProperties: 10
                                    minProperties: 1
                                    type: object
                                  exclude:
                                    items:
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                    type: array
                                required:
                                - axes
                                type: object
                              maxConcurrency:
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              maxFailures:
                                minimum: 0
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              name:
                                maxLength: 63
                                pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                type: string
                              parallel:
                                type: boolean
                              rollbackSteps:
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
                                  properties:
                                    apply:
                                      properties:
                                        paths:
                                          items:
                                            type: string
                                          maxItems: 50
                                          minItems: 1
                                          type: array
                                        skipSteadyState:
                                          type: boolean
                                        values:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                      required:
                                      - paths
                                      type: object
                                    approval:
                                      properties:
                                        approvers:
                                          properties:
                                            groups:
                                              items:
                                                type: string
                                              maxItems: 100
                                              type: array
                                            users:
                                              items:
                                                type: string
                                              maxItems: 100
                                              type: array
                                          type: object
                                        disallowExecutor:
                                          type: boolean
                                        inputs:
                                          additionalProperties:
                                            type: string
                                          type: object
                                        message:
                                          type: string
                                        minimumCount:
                                          maximum: 20
                                          minimum: 1
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                      type: object
                                    barrier:
                                      properties:
                                        name:
                                          maxLength: 200
                                          minLength: 1
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    blueGreenDeploy:
                                      properties:
                                        prune:
                                          type: boolean
                                        skipDryRun:
                                          type: boolean
                                        skipIfUnchanged:
                                          type: boolean
                                      type: object
                                    blueGreenScaleDown:
                                      properties:
                                        drain:
                                          maxLength: 200
                                          type: string
                                      type: object
                                    blueGreenSwap:
                                      type: object
                                    canaryDelete:
                                      type: object
                                    canaryDeploy:
                                      properties:
                                        baseline:
                                          type: boolean
                                        count:
                                          minimum: 1
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                        percentage:
                                          maximum: 100
                                          minimum: 1
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                        replace:
                                          type: boolean
                                        skipDryRun:
                                          type: boolean
                                        workload:
                                          type: string
                                        workloads:
                                          items:
                                            type: string
                                          maxItems: 100
                                          minItems: 1
                                          type: array
                                      type: object
                                    delete:
                                      properties:
                                        deleteNamespace:
                                          type: boolean
                                        paths:
                                          items:
                                            type: string
                                          maxItems: 50
                                          minItems: 1
                                          type: array
                                        release:
                                          type: boolean
                                        resources:
                                          items:
                                            type: string
                                          maxItems: 100
                                          minItems: 1
                                          type: array
                                      type: object
                                    dependsOn:
                                      items:
                                        maxLength: 63
                                        pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                        type: string
                                      maxItems: 100
                                      type: array
                                    diff:
                                      type: object
                                    dryRun:
                                      type: object
                                    email:
                                      properties:
                                        body:
                                          type: string
                                        cc:
                                          items:
                                            type: string
                                          type: array
                                        connectorRef:
                                          properties:
                                            name:
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        subject:
                                          type: string
                                        to:
                                          items:
                                            type: string
                                          type: array
                                      required:
                                      - connectorRef
                                      - subject
                                      type: object
                                    failureStrategies:
                                      items:
                                        properties:
                                          action:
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
                                            minimum: 1
                                            pattern: ^[0-9]+$|<[+]
                                            x-kubernetes-int-or-string: true
                                          retryIntervals:
                                            items:
                                              type: string
                                            maxItems: 100
                                            type: array
                                          then:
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
                                            type: string
                                        required:
                                        - action
                                        - errors
                                        type: object
                                      maxItems: 10
                                      type: array
                                    gitUpdate:
                                      properties:
                                        author:
                                          type: string
                                        connectorRef:
                                          properties:
                                            name:
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        files:
                                          items:
                                            properties:
                                              path:
                                                type: string
                                              set:
                                                additionalProperties:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: object
                                            required:
                                            - path
                                            - set
                                            type: object
                                          type: array
                                        message:
                                          type: string
                                        pullRequest:
                                          properties:
                                            body:
                                              type: string
                                            title:
                                              type: string
                                          type: object
                                        ref:
                                          type: string
                                        url:
                                          type: string
                                        waitFor:
                                          items:
                                            properties:
                                              apiVersion:
                                                type: string
                                              created:
                                                type: boolean
                                              current:
                                                type: string
                                              failed:
                                                type: string
                                              inProgress:
                                                type: string
                                              infrastructure:
                                                type: string
                                              kind:
                                                type: string
                                              name:
                                                type: string
                                              namespace:
                                                type: string
                                              revision:
                                                type: string
                                              updated:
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
                                      properties:
                                        assertion:
                                          type: string
                                        body:
                                          type: string
                                        connectorRef:
                                          properties:
                                            name:
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        headers:
                                          additionalProperties:
                                            type: string
                                          type: object
                                        method:
                                          type: string
                                        outputs:
                                          additionalProperties:
                                            type: string
                                          type: object
                                        url:
                                          minLength: 1
                                          type: string
                                      type: object
                                    manual:
                                      type: boolean
                                    matrix:
                                      properties:
                                        axes:
                                          additionalProperties:
                                            items:
                                              x-kubernetes-preserve-unknown-fields: true
                                            type: array
                                          maxProperties: 10
                                          minProperties: 1
                                          type: object
                                        exclude:
                                          items:
                                            additionalProperties:
                                              x-kubernetes-preserve-unknown-fields: true
                                            type: object
                                          type: array
                                      required:
                                      - axes
                                      type: object
                                    maxConcurrency:
                                      minimum: 1
                                      pattern: ^[0-9]+$|<[+]
                                      x-kubernetes-int-or-string: true
                                    name:
                                      maxLength: 63
                                      pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                      type: string
                                    parallel:
                                      type: boolean
                                    patch:
                                      properties:
                                        patch:
                                          x-kubernetes-preserve-unknown-fields: true
                                        type:
                                          enum:
                                          - Strategic
                                          - Merge
                                          - Json
                                          type: string
                                        workload:
                                          type: string
                                      required:
                                      - patch
                                      - workload
                                      type: object
                                    pipeline:
                                      properties:
                                        inputs:
                                          additionalProperties:
                                            type: string
                                          type: object
                                        inputsFrom:
                                          items:
                                            properties:
                                              configMapRef:
                                                properties:
                                                  name:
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
                                          minLength: 1
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    restart:
                                      properties:
                                        workload:
                                          type: string
                                      required:
                                      - workload
                                      type: object
                                    rollingDeploy:
                                      properties:
                                        prune:
                                          type: boolean
                                        skipDryRun:
                                          type: boolean
                                        skipTrackLabel:
                                          type: boolean
                                      type: object
                                    rollingRollback:
                                      properties:
                                        toRevision:
                                          minimum: 1
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                      type: object
                                    scale:
                                      properties:
                                        count:
                                          minimum: 0
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                        percentage:
                                          minimum: 0
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                        workload:
                                          type: string
                                      required:
                                      - workload
                                      type: object
                                    script:
                                      properties:
                                        clusterAccess:
                                          type: boolean
                                        command:
                                          items:
                                            type: string
                                          minItems: 1
                                          type: array
                                        deploys:
                                          type: string
                                        env:
                                          additionalProperties:
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: object
                                        files:
                                          items:
                                            properties:
                                              configMapRef:
                                                properties:
                                                  name:
                                                    maxLength: 512
                                                    minLength: 1
                                                    type: string
                                                required:
                                                - name
                                                type: object
                                              git:
                                                properties:
                                                  connectorRef:
                                                    properties:
                                                      name:
                                                        maxLength: 512
                                                        minLength: 1
                                                        type: string
                                                    required:
                                                    - name
                                                    type: object
                                                  paths:
                                                    items:
                                                      type: string
                                                    maxItems: 50
                                                    type: array
                                                  ref:
                                                    type: string
                                                  url:
                                                    minLength: 1
                                                    type: string
                                                required:
                                                - url
                                                type: object
                                              path:
                                                type: string
                                              saved:
                                                type: string
                                              skipIfEmpty:
                                                type: boolean
                                              text:
                                                type: string
                                            required:
                                            - path
                                            type: object
                                          maxItems: 20
                                          type: array
                                        image:
                                          type: string
                                        outputs:
                                          items:
                                            type: string
                                          maxItems: 100
                                          type: array
                                        passwdEntry:
                                          type: boolean
                                        resources:
                                          properties:
                                            limits:
                                              additionalProperties:
                                                x-kubernetes-int-or-string: true
                                              type: object
                                            requests:
                                              additionalProperties:
                                                x-kubernetes-int-or-string: true
                                              type: object
                                          type: object
                                        run:
                                          minLength: 1
                                          type: string
                                        saves:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    template:
                                      properties:
                                        inputs:
                                          additionalProperties:
                                            type: string
                                          type: object
                                        kind:
                                          enum:
                                          - Template
                                          - ClusterTemplate
                                          type: string
                                        name:
                                          maxLength: 253
                                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                          type: string
                                        version:
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    timeout:
                                      maxLength: 200
                                      type: string
                                    trafficShift:
                                      properties:
                                        cookie:
                                          properties:
                                            maxAge:
                                              type: string
                                            name:
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        headers:
                                          additionalProperties:
                                            type: string
                                          maxProperties: 8
                                          type: object
                                        keepSize:
                                          type: boolean
                                        mirror:
                                          properties:
                                            percentage:
                                              maximum: 100
                                              minimum: 1
                                              pattern: ^[0-9]+$|<[+]
                                              x-kubernetes-int-or-string: true
                                          type: object
                                        percentage:
                                          maximum: 100
                                          minimum: 0
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                      type: object
                                    verify:
                                      properties:
                                        background:
                                          type: boolean
                                        connectorRef:
                                          properties:
                                            name:
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        duration:
                                          maxLength: 200
                                          type: string
                                        failureLimit:
                                          minimum: 0
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                        interval:
                                          maxLength: 200
                                          type: string
                                        lag:
                                          maxLength: 200
                                          type: string
                                        metrics:
                                          items:
                                            properties:
                                              compare:
                                                enum:
                                                - HigherIsWorse
                                                - LowerIsWorse
                                                type: string
                                              failAbove:
                                                format: double
                                                type: number
                                              failBelow:
                                                format: double
                                                type: number
                                              http:
                                                properties:
                                                  body:
                                                    type: string
                                                  connectorRef:
                                                    properties:
                                                      name:
                                                        maxLength: 512
                                                        minLength: 1
                                                        type: string
                                                    required:
                                                    - name
                                                    type: object
                                                  headers:
                                                    additionalProperties:
                                                      type: string
                                                    type: object
                                                  jsonPath:
                                                    type: string
                                                  method:
                                                    type: string
                                                  timeout:
                                                    type: string
                                                  url:
                                                    minLength: 1
                                                    type: string
                                                type: object
                                              name:
                                                maxLength: 63
                                                pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                                type: string
                                              onNoData:
                                                enum:
                                                - Fail
                                                - Pass
                                                type: string
                                              query:
                                                minLength: 1
                                                type: string
                                              script:
                                                properties:
                                                  clusterAccess:
                                                    type: boolean
                                                  command:
                                                    items:
                                                      type: string
                                                    minItems: 1
                                                    type: array
                                                  env:
                                                    additionalProperties:
                                                      x-kubernetes-preserve-unknown-fields: true
                                                    type: object
                                                  image:
                                                    type: string
                                                  resources:
                                                    properties:
                                                      limits:
                                                        additionalProperties:
                                                          x-kubernetes-int-or-string: true
                                                        type: object
                                                      requests:
                                                        additionalProperties:
                                                          x-kubernetes-int-or-string: true
                                                        type: object
                                                    type: object
                                                  run:
                                                    minLength: 1
                                                    type: string
                                                  timeout:
                                                    type: string
                                                type: object
                                              warnAbove:
                                                format: double
                                                type: number
                                              warnBelow:
                                                format: double
                                                type: number
                                            required:
                                            - name
                                            type: object
                                          maxItems: 10
                                          minItems: 1
                                          type: array
                                        window:
                                          maxLength: 200
                                          type: string
                                      required:
                                      - duration
                                      - metrics
                                      type: object
                                    wait:
                                      properties:
                                        duration:
                                          maxLength: 200
                                          type: string
                                      required:
                                      - duration
                                      type: object
                                    when:
                                      properties:
                                        condition:
                                          type: string
                                        status:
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
                                items:
                                  properties:
                                    name:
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
                                  properties:
                                    apply:
                                      properties:
                                        paths:
                                          items:
                                            type: string
                                          maxItems: 50
                                          minItems: 1
                                          type: array
                                        skipSteadyState:
                                          type: boolean
                                        values:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                      required:
                                      - paths
                                      type: object
                                    approval:
                                      properties:
                                        approvers:
                                          properties:
                                            groups:
                                              items:
                                                type: string
                                              maxItems: 100
                                              type: array
                                            users:
                                              items:
                                                type: string
                                              maxItems: 100
                                              type: array
                                          type: object
                                        disallowExecutor:
                                          type: boolean
                                        inputs:
                                          additionalProperties:
                                            type: string
                                          type: object
                                        message:
                                          type: string
                                        minimumCount:
                                          maximum: 20
                                          minimum: 1
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                      type: object
                                    barrier:
                                      properties:
                                        name:
                                          maxLength: 200
                                          minLength: 1
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    blueGreenDeploy:
                                      properties:
                                        prune:
                                          type: boolean
                                        skipDryRun:
                                          type: boolean
                                        skipIfUnchanged:
                                          type: boolean
                                      type: object
                                    blueGreenScaleDown:
                                      properties:
                                        drain:
                                          maxLength: 200
                                          type: string
                                      type: object
                                    blueGreenSwap:
                                      type: object
                                    canaryDelete:
                                      type: object
                                    canaryDeploy:
                                      properties:
                                        baseline:
                                          type: boolean
                                        count:
                                          minimum: 1
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                        percentage:
                                          maximum: 100
                                          minimum: 1
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                        replace:
                                          type: boolean
                                        skipDryRun:
                                          type: boolean
                                        workload:
                                          type: string
                                        workloads:
                                          items:
                                            type: string
                                          maxItems: 100
                                          minItems: 1
                                          type: array
                                      type: object
                                    delete:
                                      properties:
                                        deleteNamespace:
                                          type: boolean
                                        paths:
                                          items:
                                            type: string
                                          maxItems: 50
                                          minItems: 1
                                          type: array
                                        release:
                                          type: boolean
                                        resources:
                                          items:
                                            type: string
                                          maxItems: 100
                                          minItems: 1
                                          type: array
                                      type: object
                                    dependsOn:
                                      items:
                                        maxLength: 63
                                        pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                        type: string
                                      maxItems: 100
                                      type: array
                                    diff:
                                      type: object
                                    dryRun:
                                      type: object
                                    email:
                                      properties:
                                        body:
                                          type: string
                                        cc:
                                          items:
                                            type: string
                                          type: array
                                        connectorRef:
                                          properties:
                                            name:
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        subject:
                                          type: string
                                        to:
                                          items:
                                            type: string
                                          type: array
                                      required:
                                      - connectorRef
                                      - subject
                                      type: object
                                    failureStrategies:
                                      items:
                                        properties:
                                          action:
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
                                            minimum: 1
                                            pattern: ^[0-9]+$|<[+]
                                            x-kubernetes-int-or-string: true
                                          retryIntervals:
                                            items:
                                              type: string
                                            maxItems: 100
                                            type: array
                                          then:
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
                                            type: string
                                        required:
                                        - action
                                        - errors
                                        type: object
                                      maxItems: 10
                                      type: array
                                    gitUpdate:
                                      properties:
                                        author:
                                          type: string
                                        connectorRef:
                                          properties:
                                            name:
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        files:
                                          items:
                                            properties:
                                              path:
                                                type: string
                                              set:
                                                additionalProperties:
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: object
                                            required:
                                            - path
                                            - set
                                            type: object
                                          type: array
                                        message:
                                          type: string
                                        pullRequest:
                                          properties:
                                            body:
                                              type: string
                                            title:
                                              type: string
                                          type: object
                                        ref:
                                          type: string
                                        url:
                                          type: string
                                        waitFor:
                                          items:
                                            properties:
                                              apiVersion:
                                                type: string
                                              created:
                                                type: boolean
                                              current:
                                                type: string
                                              failed:
                                                type: string
                                              inProgress:
                                                type: string
                                              infrastructure:
                                                type: string
                                              kind:
                                                type: string
                                              name:
                                                type: string
                                              namespace:
                                                type: string
                                              revision:
                                                type: string
                                              updated:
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
                                      properties:
                                        assertion:
                                          type: string
                                        body:
                                          type: string
                                        connectorRef:
                                          properties:
                                            name:
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        headers:
                                          additionalProperties:
                                            type: string
                                          type: object
                                        method:
                                          type: string
                                        outputs:
                                          additionalProperties:
                                            type: string
                                          type: object
                                        url:
                                          minLength: 1
                                          type: string
                                      type: object
                                    manual:
                                      type: boolean
                                    matrix:
                                      properties:
                                        axes:
                                          additionalProperties:
                                            items:
                                              x-kubernetes-preserve-unknown-fields: true
                                            type: array
                                          maxProperties: 10
                                          minProperties: 1
                                          type: object
                                        exclude:
                                          items:
                                            additionalProperties:
                                              x-kubernetes-preserve-unknown-fields: true
                                            type: object
                                          type: array
                                      required:
                                      - axes
                                      type: object
                                    maxConcurrency:
                                      minimum: 1
                                      pattern: ^[0-9]+$|<[+]
                                      x-kubernetes-int-or-string: true
                                    name:
                                      maxLength: 63
                                      pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                      type: string
                                    parallel:
                                      type: boolean
                                    patch:
                                      properties:
                                        patch:
                                          x-kubernetes-preserve-unknown-fields: true
                                        type:
                                          enum:
                                          - Strategic
                                          - Merge
                                          - Json
                                          type: string
                                        workload:
                                          type: string
                                      required:
                                      - patch
                                      - workload
                                      type: object
                                    pipeline:
                                      properties:
                                        inputs:
                                          additionalProperties:
                                            type: string
                                          type: object
                                        inputsFrom:
                                          items:
                                            properties:
                                              configMapRef:
                                                properties:
                                                  name:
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
                                          minLength: 1
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    restart:
                                      properties:
                                        workload:
                                          type: string
                                      required:
                                      - workload
                                      type: object
                                    rollingDeploy:
                                      properties:
                                        prune:
                                          type: boolean
                                        skipDryRun:
                                          type: boolean
                                        skipTrackLabel:
                                          type: boolean
                                      type: object
                                    rollingRollback:
                                      properties:
                                        toRevision:
                                          minimum: 1
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                      type: object
                                    scale:
                                      properties:
                                        count:
                                          minimum: 0
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                        percentage:
                                          minimum: 0
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                        workload:
                                          type: string
                                      required:
                                      - workload
                                      type: object
                                    script:
                                      properties:
                                        clusterAccess:
                                          type: boolean
                                        command:
                                          items:
                                            type: string
                                          minItems: 1
                                          type: array
                                        deploys:
                                          type: string
                                        env:
                                          additionalProperties:
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: object
                                        files:
                                          items:
                                            properties:
                                              configMapRef:
                                                properties:
                                                  name:
                                                    maxLength: 512
                                                    minLength: 1
                                                    type: string
                                                required:
                                                - name
                                                type: object
                                              git:
                                                properties:
                                                  connectorRef:
                                                    properties:
                                                      name:
                                                        maxLength: 512
                                                        minLength: 1
                                                        type: string
                                                    required:
                                                    - name
                                                    type: object
                                                  paths:
                                                    items:
                                                      type: string
                                                    maxItems: 50
                                                    type: array
                                                  ref:
                                                    type: string
                                                  url:
                                                    minLength: 1
                                                    type: string
                                                required:
                                                - url
                                                type: object
                                              path:
                                                type: string
                                              saved:
                                                type: string
                                              skipIfEmpty:
                                                type: boolean
                                              text:
                                                type: string
                                            required:
                                            - path
                                            type: object
                                          maxItems: 20
                                          type: array
                                        image:
                                          type: string
                                        outputs:
                                          items:
                                            type: string
                                          maxItems: 100
                                          type: array
                                        passwdEntry:
                                          type: boolean
                                        resources:
                                          properties:
                                            limits:
                                              additionalProperties:
                                                x-kubernetes-int-or-string: true
                                              type: object
                                            requests:
                                              additionalProperties:
                                                x-kubernetes-int-or-string: true
                                              type: object
                                          type: object
                                        run:
                                          minLength: 1
                                          type: string
                                        saves:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    template:
                                      properties:
                                        inputs:
                                          additionalProperties:
                                            type: string
                                          type: object
                                        kind:
                                          enum:
                                          - Template
                                          - ClusterTemplate
                                          type: string
                                        name:
                                          maxLength: 253
                                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                          type: string
                                        version:
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    timeout:
                                      maxLength: 200
                                      type: string
                                    trafficShift:
                                      properties:
                                        cookie:
                                          properties:
                                            maxAge:
                                              type: string
                                            name:
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        headers:
                                          additionalProperties:
                                            type: string
                                          maxProperties: 8
                                          type: object
                                        keepSize:
                                          type: boolean
                                        mirror:
                                          properties:
                                            percentage:
                                              maximum: 100
                                              minimum: 1
                                              pattern: ^[0-9]+$|<[+]
                                              x-kubernetes-int-or-string: true
                                          type: object
                                        percentage:
                                          maximum: 100
                                          minimum: 0
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                      type: object
                                    verify:
                                      properties:
                                        background:
                                          type: boolean
                                        connectorRef:
                                          properties:
                                            name:
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        duration:
                                          maxLength: 200
                                          type: string
                                        failureLimit:
                                          minimum: 0
                                          pattern: ^[0-9]+$|<[+]
                                          x-kubernetes-int-or-string: true
                                        interval:
                                          maxLength: 200
                                          type: string
                                        lag:
                                          maxLength: 200
                                          type: string
                                        metrics:
                                          items:
                                            properties:
                                              compare:
                                                enum:
                                                - HigherIsWorse
                                                - LowerIsWorse
                                                type: string
                                              failAbove:
                                                format: double
                                                type: number
                                              failBelow:
                                                format: double
                                                type: number
                                              http:
                                                properties:
                                                  body:
                                                    type: string
                                                  connectorRef:
                                                    properties:
                                                      name:
                                                        maxLength: 512
                                                        minLength: 1
                                                        type: string
                                                    required:
                                                    - name
                                                    type: object
                                                  headers:
                                                    additionalProperties:
                                                      type: string
                                                    type: object
                                                  jsonPath:
                                                    type: string
                                                  method:
                                                    type: string
                                                  timeout:
                                                    type: string
                                                  url:
                                                    minLength: 1
                                                    type: string
                                                type: object
                                              name:
                                                maxLength: 63
                                                pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                                type: string
                                              onNoData:
                                                enum:
                                                - Fail
                                                - Pass
                                                type: string
                                              query:
                                                minLength: 1
                                                type: string
                                              script:
                                                properties:
                                                  clusterAccess:
                                                    type: boolean
                                                  command:
                                                    items:
                                                      type: string
                                                    minItems: 1
                                                    type: array
                                                  env:
                                                    additionalProperties:
                                                      x-kubernetes-preserve-unknown-fields: true
                                                    type: object
                                                  image:
                                                    type: string
                                                  resources:
                                                    properties:
                                                      limits:
                                                        additionalProperties:
                                                          x-kubernetes-int-or-string: true
                                                        type: object
                                                      requests:
                                                        additionalProperties:
                                                          x-kubernetes-int-or-string: true
                                                        type: object
                                                    type: object
                                                  run:
                                                    minLength: 1
                                                    type: string
                                                  timeout:
                                                    type: string
                                                type: object
                                              warnAbove:
                                                format: double
                                                type: number
                                              warnBelow:
                                                format: double
                                                type: number
                                            required:
                                            - name
                                            type: object
                                          maxItems: 10
                                          minItems: 1
                                          type: array
                                        window:
                                          maxLength: 200
                                          type: string
                                      required:
                                      - duration
                                      - metrics
                                      type: object
                                    wait:
                                      properties:
                                        duration:
                                          maxLength: 200
                                          type: string
                                      required:
                                      - duration
                                      type: object
                                    when:
                                      properties:
                                        condition:
                                          type: string
                                        status:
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
                                properties:
                                  inputs:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  kind:
                                    enum:
                                    - Template
                                    - ClusterTemplate
                                    type: string
                                  name:
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                    type: string
                                  version:
                                    type: string
                                required:
                                - name
                                type: object
                              timeout:
                                maxLength: 200
                                type: string
                              useFromStage:
                                maxLength: 63
                                pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                type: string
                              variables:
                                additionalProperties:
                                  x-kubernetes-preserve-unknown-fields: true
                                type: object
                              waves:
                                items:
                                  properties:
                                    bake:
                                      maxLength: 200
                                      type: string
                                    count:
                                      minimum: 1
                                      pattern: ^[0-9]+$|<[+]
                                      x-kubernetes-int-or-string: true
                                    percentage:
                                      maximum: 100
                                      minimum: 1
                                      pattern: ^[0-9]+$|<[+]
                                      x-kubernetes-int-or-string: true
                                  type: object
                                maxItems: 20
                                type: array
                              when:
                                properties:
                                  condition:
                                    type: string
                                  status:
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
                          properties:
                            inputs:
                              additionalProperties:
                                type: string
                              type: object
                            kind:
                              enum:
                              - Template
                              - ClusterTemplate
                              type: string
                            name:
                              maxLength: 253
                              pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                              type: string
                            version:
                              type: string
                          required:
                          - name
                          type: object
                        timeout:
                          maxLength: 200
                          type: string
                        variables:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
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
                        properties:
                          apply:
                            properties:
                              paths:
                                items:
                                  type: string
                                maxItems: 50
                                minItems: 1
                                type: array
                              skipSteadyState:
                                type: boolean
                              values:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - paths
                            type: object
                          approval:
                            properties:
                              approvers:
                                properties:
                                  groups:
                                    items:
                                      type: string
                                    maxItems: 100
                                    type: array
                                  users:
                                    items:
                                      type: string
                                    maxItems: 100
                                    type: array
                                type: object
                              disallowExecutor:
                                type: boolean
                              inputs:
                                additionalProperties:
                                  type: string
                                type: object
                              message:
                                type: string
                              minimumCount:
                                maximum: 20
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                            type: object
                          barrier:
                            properties:
                              name:
                                maxLength: 200
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                          blueGreenDeploy:
                            properties:
                              prune:
                                type: boolean
                              skipDryRun:
                                type: boolean
                              skipIfUnchanged:
                                type: boolean
                            type: object
                          blueGreenScaleDown:
                            properties:
                              drain:
                                maxLength: 200
                                type: string
                            type: object
                          blueGreenSwap:
                            type: object
                          canaryDelete:
                            type: object
                          canaryDeploy:
                            properties:
                              baseline:
                                type: boolean
                              count:
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              percentage:
                                maximum: 100
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              replace:
                                type: boolean
                              skipDryRun:
                                type: boolean
                              workload:
                                type: string
                              workloads:
                                items:
                                  type: string
                                maxItems: 100
                                minItems: 1
                                type: array
                            type: object
                          delete:
                            properties:
                              deleteNamespace:
                                type: boolean
                              paths:
                                items:
                                  type: string
                                maxItems: 50
                                minItems: 1
                                type: array
                              release:
                                type: boolean
                              resources:
                                items:
                                  type: string
                                maxItems: 100
                                minItems: 1
                                type: array
                            type: object
                          dependsOn:
                            items:
                              maxLength: 63
                              pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                              type: string
                            maxItems: 100
                            type: array
                          diff:
                            type: object
                          dryRun:
                            type: object
                          email:
                            properties:
                              body:
                                type: string
                              cc:
                                items:
                                  type: string
                                type: array
                              connectorRef:
                                properties:
                                  name:
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              subject:
                                type: string
                              to:
                                items:
                                  type: string
                                type: array
                            required:
                            - connectorRef
                            - subject
                            type: object
                          failureStrategies:
                            items:
                              properties:
                                action:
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
                                  minimum: 1
                                  pattern: ^[0-9]+$|<[+]
                                  x-kubernetes-int-or-string: true
                                retryIntervals:
                                  items:
                                    type: string
                                  maxItems: 100
                                  type: array
                                then:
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
                                  type: string
                              required:
                              - action
                              - errors
                              type: object
                            maxItems: 10
                            type: array
                          gitUpdate:
                            properties:
                              author:
                                type: string
                              connectorRef:
                                properties:
                                  name:
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              files:
                                items:
                                  properties:
                                    path:
                                      type: string
                                    set:
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                  required:
                                  - path
                                  - set
                                  type: object
                                type: array
                              message:
                                type: string
                              pullRequest:
                                properties:
                                  body:
                                    type: string
                                  title:
                                    type: string
                                type: object
                              ref:
                                type: string
                              url:
                                type: string
                              waitFor:
                                items:
                                  properties:
                                    apiVersion:
                                      type: string
                                    created:
                                      type: boolean
                                    current:
                                      type: string
                                    failed:
                                      type: string
                                    inProgress:
                                      type: string
                                    infrastructure:
                                      type: string
                                    kind:
                                      type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                    revision:
                                      type: string
                                    updated:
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
                            properties:
                              assertion:
                                type: string
                              body:
                                type: string
                              connectorRef:
                                properties:
                                  name:
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              headers:
                                additionalProperties:
                                  type: string
                                type: object
                              method:
                                type: string
                              outputs:
                                additionalProperties:
                                  type: string
                                type: object
                              url:
                                minLength: 1
                                type: string
                            type: object
                          manual:
                            type: boolean
                          matrix:
                            properties:
                              axes:
                                additionalProperties:
                                  items:
                                    x-kubernetes-preserve-unknown-fields: true
                                  type: array
                                maxProperties: 10
                                minProperties: 1
                                type: object
                              exclude:
                                items:
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                  type: object
                                type: array
                            required:
                            - axes
                            type: object
                          maxConcurrency:
                            minimum: 1
                            pattern: ^[0-9]+$|<[+]
                            x-kubernetes-int-or-string: true
                          name:
                            maxLength: 63
                            pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                            type: string
                          parallel:
                            type: boolean
                          patch:
                            properties:
                              patch:
                                x-kubernetes-preserve-unknown-fields: true
                              type:
                                enum:
                                - Strategic
                                - Merge
                                - Json
                                type: string
                              workload:
                                type: string
                            required:
                            - patch
                            - workload
                            type: object
                          pipeline:
                            properties:
                              inputs:
                                additionalProperties:
                                  type: string
                                type: object
                              inputsFrom:
                                items:
                                  properties:
                                    configMapRef:
                                      properties:
                                        name:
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
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                          restart:
                            properties:
                              workload:
                                type: string
                            required:
                            - workload
                            type: object
                          rollingDeploy:
                            properties:
                              prune:
                                type: boolean
                              skipDryRun:
                                type: boolean
                              skipTrackLabel:
                                type: boolean
                            type: object
                          rollingRollback:
                            properties:
                              toRevision:
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                            type: object
                          scale:
                            properties:
                              count:
                                minimum: 0
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              percentage:
                                minimum: 0
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              workload:
                                type: string
                            required:
                            - workload
                            type: object
                          script:
                            properties:
                              clusterAccess:
                                type: boolean
                              command:
                                items:
                                  type: string
                                minItems: 1
                                type: array
                              deploys:
                                type: string
                              env:
                                additionalProperties:
                                  x-kubernetes-preserve-unknown-fields: true
                                type: object
                              files:
                                items:
                                  properties:
                                    configMapRef:
                                      properties:
                                        name:
                                          maxLength: 512
                                          minLength: 1
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    git:
                                      properties:
                                        connectorRef:
                                          properties:
                                            name:
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        paths:
                                          items:
                                            type: string
                                          maxItems: 50
                                          type: array
                                        ref:
                                          type: string
                                        url:
                                          minLength: 1
                                          type: string
                                      required:
                                      - url
                                      type: object
                                    path:
                                      type: string
                                    saved:
                                      type: string
                                    skipIfEmpty:
                                      type: boolean
                                    text:
                                      type: string
                                  required:
                                  - path
                                  type: object
                                maxItems: 20
                                type: array
                              image:
                                type: string
                              outputs:
                                items:
                                  type: string
                                maxItems: 100
                                type: array
                              passwdEntry:
                                type: boolean
                              resources:
                                properties:
                                  limits:
                                    additionalProperties:
                                      x-kubernetes-int-or-string: true
                                    type: object
                                  requests:
                                    additionalProperties:
                                      x-kubernetes-int-or-string: true
                                    type: object
                                type: object
                              run:
                                minLength: 1
                                type: string
                              saves:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          template:
                            properties:
                              inputs:
                                additionalProperties:
                                  type: string
                                type: object
                              kind:
                                enum:
                                - Template
                                - ClusterTemplate
                                type: string
                              name:
                                maxLength: 253
                                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                type: string
                              version:
                                type: string
                            required:
                            - name
                            type: object
                          timeout:
                            maxLength: 200
                            type: string
                          trafficShift:
                            properties:
                              cookie:
                                properties:
                                  maxAge:
                                    type: string
                                  name:
                                    type: string
                                required:
                                - name
                                type: object
                              headers:
                                additionalProperties:
                                  type: string
                                maxProperties: 8
                                type: object
                              keepSize:
                                type: boolean
                              mirror:
                                properties:
                                  percentage:
                                    maximum: 100
                                    minimum: 1
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                type: object
                              percentage:
                                maximum: 100
                                minimum: 0
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                            type: object
                          verify:
                            properties:
                              background:
                                type: boolean
                              connectorRef:
                                properties:
                                  name:
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              duration:
                                maxLength: 200
                                type: string
                              failureLimit:
                                minimum: 0
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              interval:
                                maxLength: 200
                                type: string
                              lag:
                                maxLength: 200
                                type: string
                              metrics:
                                items:
                                  properties:
                                    compare:
                                      enum:
                                      - HigherIsWorse
                                      - LowerIsWorse
                                      type: string
                                    failAbove:
                                      format: double
                                      type: number
                                    failBelow:
                                      format: double
                                      type: number
                                    http:
                                      properties:
                                        body:
                                          type: string
                                        connectorRef:
                                          properties:
                                            name:
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        headers:
                                          additionalProperties:
                                            type: string
                                          type: object
                                        jsonPath:
                                          type: string
                                        method:
                                          type: string
                                        timeout:
                                          type: string
                                        url:
                                          minLength: 1
                                          type: string
                                      type: object
                                    name:
                                      maxLength: 63
                                      pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                      type: string
                                    onNoData:
                                      enum:
                                      - Fail
                                      - Pass
                                      type: string
                                    query:
                                      minLength: 1
                                      type: string
                                    script:
                                      properties:
                                        clusterAccess:
                                          type: boolean
                                        command:
                                          items:
                                            type: string
                                          minItems: 1
                                          type: array
                                        env:
                                          additionalProperties:
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: object
                                        image:
                                          type: string
                                        resources:
                                          properties:
                                            limits:
                                              additionalProperties:
                                                x-kubernetes-int-or-string: true
                                              type: object
                                            requests:
                                              additionalProperties:
                                                x-kubernetes-int-or-string: true
                                              type: object
                                          type: object
                                        run:
                                          minLength: 1
                                          type: string
                                        timeout:
                                          type: string
                                      type: object
                                    warnAbove:
                                      format: double
                                      type: number
                                    warnBelow:
                                      format: double
                                      type: number
                                  required:
                                  - name
                                  type: object
                                maxItems: 10
                                minItems: 1
                                type: array
                              window:
                                maxLength: 200
                                type: string
                            required:
                            - duration
                            - metrics
                            type: object
                          wait:
                            properties:
                              duration:
                                maxLength: 200
                                type: string
                            required:
                            - duration
                            type: object
                          when:
                            properties:
                              condition:
                                type: string
                              status:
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
                          items:
                            maxLength: 63
                            pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                            type: string
                          maxItems: 100
                          type: array
                        environments:
                          items:
                            properties:
                              infrastructures:
                                items:
                                  type: string
                                maxItems: 1000
                                type: array
                              key:
                                maxLength: 512
                                type: string
                              name:
                                maxLength: 512
                                minLength: 1
                                type: string
                              selector:
                                properties:
                                  matchExpressions:
                                    items:
                                      properties:
                                        key:
                                          type: string
                                        operator:
                                          enum:
                                          - In
                                          - NotIn
                                          - Exists
                                          - DoesNotExist
                                          type: string
                                        values:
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
                          items:
                            properties:
                              action:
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
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              retryIntervals:
                                items:
                                  type: string
                                maxItems: 100
                                type: array
                              then:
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
                          type: object
                        lockstep:
                          type: boolean
                        manual:
                          type: boolean
                        matrix:
                          properties:
                            axes:
                              additionalProperties:
                                items:
                                  x-kubernetes-preserve-unknown-fields: true
                                type: array
                              maxProperties: 10
                              minProperties: 1
                              type: object
                            exclude:
                              items:
                                additionalProperties:
                                  x-kubernetes-preserve-unknown-fields: true
                                type: object
                              type: array
                          required:
                          - axes
                          type: object
                        maxConcurrency:
                          minimum: 1
                          pattern: ^[0-9]+$|<[+]
                          x-kubernetes-int-or-string: true
                        maxFailures:
                          minimum: 0
                          pattern: ^[0-9]+$|<[+]
                          x-kubernetes-int-or-string: true
                        parallel:
                          type: boolean
                        rollbackSteps:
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
                            properties:
                              apply:
                                properties:
                                  paths:
                                    items:
                                      type: string
                                    maxItems: 50
                                    minItems: 1
                                    type: array
                                  skipSteadyState:
                                    type: boolean
                                  values:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                required:
                                - paths
                                type: object
                              approval:
                                properties:
                                  approvers:
                                    properties:
                                      groups:
                                        items:
                                          type: string
                                        maxItems: 100
                                        type: array
                                      users:
                                        items:
                                          type: string
                                        maxItems: 100
                                        type: array
                                    type: object
                                  disallowExecutor:
                                    type: boolean
                                  inputs:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  message:
                                    type: string
                                  minimumCount:
                                    maximum: 20
                                    minimum: 1
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                type: object
                              barrier:
                                properties:
                                  name:
                                    maxLength: 200
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              blueGreenDeploy:
                                properties:
                                  prune:
                                    type: boolean
                                  skipDryRun:
                                    type: boolean
                                  skipIfUnchanged:
                                    type: boolean
                                type: object
                              blueGreenScaleDown:
                                properties:
                                  drain:
                                    maxLength: 200
                                    type: string
                                type: object
                              blueGreenSwap:
                                type: object
                              canaryDelete:
                                type: object
                              canaryDeploy:
                                properties:
                                  baseline:
                                    type: boolean
                                  count:
                                    minimum: 1
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                  percentage:
                                    maximum: 100
                                    minimum: 1
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                  replace:
                                    type: boolean
                                  skipDryRun:
                                    type: boolean
                                  workload:
                                    type: string
                                  workloads:
                                    items:
                                      type: string
                                    maxItems: 100
                                    minItems: 1
                                    type: array
                                type: object
                              delete:
                                properties:
                                  deleteNamespace:
                                    type: boolean
                                  paths:
                                    items:
                                      type: string
                                    maxItems: 50
                                    minItems: 1
                                    type: array
                                  release:
                                    type: boolean
                                  resources:
                                    items:
                                      type: string
                                    maxItems: 100
                                    minItems: 1
                                    type: array
                                type: object
                              dependsOn:
                                items:
                                  maxLength: 63
                                  pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                  type: string
                                maxItems: 100
                                type: array
                              diff:
                                type: object
                              dryRun:
                                type: object
                              email:
                                properties:
                                  body:
                                    type: string
                                  cc:
                                    items:
                                      type: string
                                    type: array
                                  connectorRef:
                                    properties:
                                      name:
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  subject:
                                    type: string
                                  to:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - connectorRef
                                - subject
                                type: object
                              failureStrategies:
                                items:
                                  properties:
                                    action:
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
                                      minimum: 1
                                      pattern: ^[0-9]+$|<[+]
                                      x-kubernetes-int-or-string: true
                                    retryIntervals:
                                      items:
                                        type: string
                                      maxItems: 100
                                      type: array
                                    then:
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
                                      type: string
                                  required:
                                  - action
                                  - errors
                                  type: object
                                maxItems: 10
                                type: array
                              gitUpdate:
                                properties:
                                  author:
                                    type: string
                                  connectorRef:
                                    properties:
                                      name:
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  files:
                                    items:
                                      properties:
                                        path:
                                          type: string
                                        set:
                                          additionalProperties:
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: object
                                      required:
                                      - path
                                      - set
                                      type: object
                                    type: array
                                  message:
                                    type: string
                                  pullRequest:
                                    properties:
                                      body:
                                        type: string
                                      title:
                                        type: string
                                    type: object
                                  ref:
                                    type: string
                                  url:
                                    type: string
                                  waitFor:
                                    items:
                                      properties:
                                        apiVersion:
                                          type: string
                                        created:
                                          type: boolean
                                        current:
                                          type: string
                                        failed:
                                          type: string
                                        inProgress:
                                          type: string
                                        infrastructure:
                                          type: string
                                        kind:
                                          type: string
                                        name:
                                          type: string
                                        namespace:
                                          type: string
                                        revision:
                                          type: string
                                        updated:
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
                                properties:
                                  assertion:
                                    type: string
                                  body:
                                    type: string
                                  connectorRef:
                                    properties:
                                      name:
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  headers:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  method:
                                    type: string
                                  outputs:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  url:
                                    minLength: 1
                                    type: string
                                type: object
                              manual:
                                type: boolean
                              matrix:
                                properties:
                                  axes:
                                    additionalProperties:
                                      items:
                                        x-kubernetes-preserve-unknown-fields: true
                                      type: array
                                    maxProperties: 10
                                    minProperties: 1
                                    type: object
                                  exclude:
                                    items:
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                    type: array
                                required:
                                - axes
                                type: object
                              maxConcurrency:
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              name:
                                maxLength: 63
                                pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                type: string
                              parallel:
                                type: boolean
                              patch:
                                properties:
                                  patch:
                                    x-kubernetes-preserve-unknown-fields: true
                                  type:
                                    enum:
                                    - Strategic
                                    - Merge
                                    - Json
                                    type: string
                                  workload:
                                    type: string
                                required:
                                - patch
                                - workload
                                type: object
                              pipeline:
                                properties:
                                  inputs:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  inputsFrom:
                                    items:
                                      properties:
                                        configMapRef:
                                          properties:
                                            name:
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
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              restart:
                                properties:
                                  workload:
                                    type: string
                                required:
                                - workload
                                type: object
                              rollingDeploy:
                                properties:
                                  prune:
                                    type: boolean
                                  skipDryRun:
                                    type: boolean
                                  skipTrackLabel:
                                    type: boolean
                                type: object
                              rollingRollback:
                                properties:
                                  toRevision:
                                    minimum: 1
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                type: object
                              scale:
                                properties:
                                  count:
                                    minimum: 0
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                  percentage:
                                    minimum: 0
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                  workload:
                                    type: string
                                required:
                                - workload
                                type: object
                              script:
                                properties:
                                  clusterAccess:
                                    type: boolean
                                  command:
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                  deploys:
                                    type: string
                                  env:
                                    additionalProperties:
                                      x-kubernetes-preserve-unknown-fields: true
                                    type: object
                                  files:
                                    items:
                                      properties:
                                        configMapRef:
                                          properties:
                                            name:
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        git:
                                          properties:
                                            connectorRef:
                                              properties:
                                                name:
                                                  maxLength: 512
                                                  minLength: 1
                                                  type: string
                                              required:
                                              - name
                                              type: object
                                            paths:
                                              items:
                                                type: string
                                              maxItems: 50
                                              type: array
                                            ref:
                                              type: string
                                            url:
                                              minLength: 1
                                              type: string
                                          required:
                                          - url
                                          type: object
                                        path:
                                          type: string
                                        saved:
                                          type: string
                                        skipIfEmpty:
                                          type: boolean
                                        text:
                                          type: string
                                      required:
                                      - path
                                      type: object
                                    maxItems: 20
                                    type: array
                                  image:
                                    type: string
                                  outputs:
                                    items:
                                      type: string
                                    maxItems: 100
                                    type: array
                                  passwdEntry:
                                    type: boolean
                                  resources:
                                    properties:
                                      limits:
                                        additionalProperties:
                                          x-kubernetes-int-or-string: true
                                        type: object
                                      requests:
                                        additionalProperties:
                                          x-kubernetes-int-or-string: true
                                        type: object
                                    type: object
                                  run:
                                    minLength: 1
                                    type: string
                                  saves:
                                    additionalProperties:
                                      type: string
                                    type: object
                                type: object
                              template:
                                properties:
                                  inputs:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  kind:
                                    enum:
                                    - Template
                                    - ClusterTemplate
                                    type: string
                                  name:
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                    type: string
                                  version:
                                    type: string
                                required:
                                - name
                                type: object
                              timeout:
                                maxLength: 200
                                type: string
                              trafficShift:
                                properties:
                                  cookie:
                                    properties:
                                      maxAge:
                                        type: string
                                      name:
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  headers:
                                    additionalProperties:
                                      type: string
                                    maxProperties: 8
                                    type: object
                                  keepSize:
                                    type: boolean
                                  mirror:
                                    properties:
                                      percentage:
                                        maximum: 100
                                        minimum: 1
                                        pattern: ^[0-9]+$|<[+]
                                        x-kubernetes-int-or-string: true
                                    type: object
                                  percentage:
                                    maximum: 100
                                    minimum: 0
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                type: object
                              verify:
                                properties:
                                  background:
                                    type: boolean
                                  connectorRef:
                                    properties:
                                      name:
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  duration:
                                    maxLength: 200
                                    type: string
                                  failureLimit:
                                    minimum: 0
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                  interval:
                                    maxLength: 200
                                    type: string
                                  lag:
                                    maxLength: 200
                                    type: string
                                  metrics:
                                    items:
                                      properties:
                                        compare:
                                          enum:
                                          - HigherIsWorse
                                          - LowerIsWorse
                                          type: string
                                        failAbove:
                                          format: double
                                          type: number
                                        failBelow:
                                          format: double
                                          type: number
                                        http:
                                          properties:
                                            body:
                                              type: string
                                            connectorRef:
                                              properties:
                                                name:
                                                  maxLength: 512
                                                  minLength: 1
                                                  type: string
                                              required:
                                              - name
                                              type: object
                                            headers:
                                              additionalProperties:
                                                type: string
                                              type: object
                                            jsonPath:
                                              type: string
                                            method:
                                              type: string
                                            timeout:
                                              type: string
                                            url:
                                              minLength: 1
                                              type: string
                                          type: object
                                        name:
                                          maxLength: 63
                                          pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                          type: string
                                        onNoData:
                                          enum:
                                          - Fail
                                          - Pass
                                          type: string
                                        query:
                                          minLength: 1
                                          type: string
                                        script:
                                          properties:
                                            clusterAccess:
                                              type: boolean
                                            command:
                                              items:
                                                type: string
                                              minItems: 1
                                              type: array
                                            env:
                                              additionalProperties:
                                                x-kubernetes-preserve-unknown-fields: true
                                              type: object
                                            image:
                                              type: string
                                            resources:
                                              properties:
                                                limits:
                                                  additionalProperties:
                                                    x-kubernetes-int-or-string: true
                                                  type: object
                                                requests:
                                                  additionalProperties:
                                                    x-kubernetes-int-or-string: true
                                                  type: object
                                              type: object
                                            run:
                                              minLength: 1
                                              type: string
                                            timeout:
                                              type: string
                                          type: object
                                        warnAbove:
                                          format: double
                                          type: number
                                        warnBelow:
                                          format: double
                                          type: number
                                      required:
                                      - name
                                      type: object
                                    maxItems: 10
                                    minItems: 1
                                    type: array
                                  window:
                                    maxLength: 200
                                    type: string
                                required:
                                - duration
                                - metrics
                                type: object
                              wait:
                                properties:
                                  duration:
                                    maxLength: 200
                                    type: string
                                required:
                                - duration
                                type: object
                              when:
                                properties:
                                  condition:
                                    type: string
                                  status:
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
                          items:
                            properties:
                              name:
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
                            properties:
                              apply:
                                properties:
                                  paths:
                                    items:
                                      type: string
                                    maxItems: 50
                                    minItems: 1
                                    type: array
                                  skipSteadyState:
                                    type: boolean
                                  values:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                required:
                                - paths
                                type: object
                              approval:
                                properties:
                                  approvers:
                                    properties:
                                      groups:
                                        items:
                                          type: string
                                        maxItems: 100
                                        type: array
                                      users:
                                        items:
                                          type: string
                                        maxItems: 100
                                        type: array
                                    type: object
                                  disallowExecutor:
                                    type: boolean
                                  inputs:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  message:
                                    type: string
                                  minimumCount:
                                    maximum: 20
                                    minimum: 1
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                type: object
                              barrier:
                                properties:
                                  name:
                                    maxLength: 200
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              blueGreenDeploy:
                                properties:
                                  prune:
                                    type: boolean
                                  skipDryRun:
                                    type: boolean
                                  skipIfUnchanged:
                                    type: boolean
                                type: object
                              blueGreenScaleDown:
                                properties:
                                  drain:
                                    maxLength: 200
                                    type: string
                                type: object
                              blueGreenSwap:
                                type: object
                              canaryDelete:
                                type: object
                              canaryDeploy:
                                properties:
                                  baseline:
                                    type: boolean
                                  count:
                                    minimum: 1
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                  percentage:
                                    maximum: 100
                                    minimum: 1
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                  replace:
                                    type: boolean
                                  skipDryRun:
                                    type: boolean
                                  workload:
                                    type: string
                                  workloads:
                                    items:
                                      type: string
                                    maxItems: 100
                                    minItems: 1
                                    type: array
                                type: object
                              delete:
                                properties:
                                  deleteNamespace:
                                    type: boolean
                                  paths:
                                    items:
                                      type: string
                                    maxItems: 50
                                    minItems: 1
                                    type: array
                                  release:
                                    type: boolean
                                  resources:
                                    items:
                                      type: string
                                    maxItems: 100
                                    minItems: 1
                                    type: array
                                type: object
                              dependsOn:
                                items:
                                  maxLength: 63
                                  pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                  type: string
                                maxItems: 100
                                type: array
                              diff:
                                type: object
                              dryRun:
                                type: object
                              email:
                                properties:
                                  body:
                                    type: string
                                  cc:
                                    items:
                                      type: string
                                    type: array
                                  connectorRef:
                                    properties:
                                      name:
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  subject:
                                    type: string
                                  to:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - connectorRef
                                - subject
                                type: object
                              failureStrategies:
                                items:
                                  properties:
                                    action:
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
                                      minimum: 1
                                      pattern: ^[0-9]+$|<[+]
                                      x-kubernetes-int-or-string: true
                                    retryIntervals:
                                      items:
                                        type: string
                                      maxItems: 100
                                      type: array
                                    then:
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
                                      type: string
                                  required:
                                  - action
                                  - errors
                                  type: object
                                maxItems: 10
                                type: array
                              gitUpdate:
                                properties:
                                  author:
                                    type: string
                                  connectorRef:
                                    properties:
                                      name:
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  files:
                                    items:
                                      properties:
                                        path:
                                          type: string
                                        set:
                                          additionalProperties:
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: object
                                      required:
                                      - path
                                      - set
                                      type: object
                                    type: array
                                  message:
                                    type: string
                                  pullRequest:
                                    properties:
                                      body:
                                        type: string
                                      title:
                                        type: string
                                    type: object
                                  ref:
                                    type: string
                                  url:
                                    type: string
                                  waitFor:
                                    items:
                                      properties:
                                        apiVersion:
                                          type: string
                                        created:
                                          type: boolean
                                        current:
                                          type: string
                                        failed:
                                          type: string
                                        inProgress:
                                          type: string
                                        infrastructure:
                                          type: string
                                        kind:
                                          type: string
                                        name:
                                          type: string
                                        namespace:
                                          type: string
                                        revision:
                                          type: string
                                        updated:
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
                                properties:
                                  assertion:
                                    type: string
                                  body:
                                    type: string
                                  connectorRef:
                                    properties:
                                      name:
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  headers:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  method:
                                    type: string
                                  outputs:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  url:
                                    minLength: 1
                                    type: string
                                type: object
                              manual:
                                type: boolean
                              matrix:
                                properties:
                                  axes:
                                    additionalProperties:
                                      items:
                                        x-kubernetes-preserve-unknown-fields: true
                                      type: array
                                    maxProperties: 10
                                    minProperties: 1
                                    type: object
                                  exclude:
                                    items:
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                    type: array
                                required:
                                - axes
                                type: object
                              maxConcurrency:
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              name:
                                maxLength: 63
                                pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                type: string
                              parallel:
                                type: boolean
                              patch:
                                properties:
                                  patch:
                                    x-kubernetes-preserve-unknown-fields: true
                                  type:
                                    enum:
                                    - Strategic
                                    - Merge
                                    - Json
                                    type: string
                                  workload:
                                    type: string
                                required:
                                - patch
                                - workload
                                type: object
                              pipeline:
                                properties:
                                  inputs:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  inputsFrom:
                                    items:
                                      properties:
                                        configMapRef:
                                          properties:
                                            name:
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
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              restart:
                                properties:
                                  workload:
                                    type: string
                                required:
                                - workload
                                type: object
                              rollingDeploy:
                                properties:
                                  prune:
                                    type: boolean
                                  skipDryRun:
                                    type: boolean
                                  skipTrackLabel:
                                    type: boolean
                                type: object
                              rollingRollback:
                                properties:
                                  toRevision:
                                    minimum: 1
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                type: object
                              scale:
                                properties:
                                  count:
                                    minimum: 0
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                  percentage:
                                    minimum: 0
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                  workload:
                                    type: string
                                required:
                                - workload
                                type: object
                              script:
                                properties:
                                  clusterAccess:
                                    type: boolean
                                  command:
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                  deploys:
                                    type: string
                                  env:
                                    additionalProperties:
                                      x-kubernetes-preserve-unknown-fields: true
                                    type: object
                                  files:
                                    items:
                                      properties:
                                        configMapRef:
                                          properties:
                                            name:
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        git:
                                          properties:
                                            connectorRef:
                                              properties:
                                                name:
                                                  maxLength: 512
                                                  minLength: 1
                                                  type: string
                                              required:
                                              - name
                                              type: object
                                            paths:
                                              items:
                                                type: string
                                              maxItems: 50
                                              type: array
                                            ref:
                                              type: string
                                            url:
                                              minLength: 1
                                              type: string
                                          required:
                                          - url
                                          type: object
                                        path:
                                          type: string
                                        saved:
                                          type: string
                                        skipIfEmpty:
                                          type: boolean
                                        text:
                                          type: string
                                      required:
                                      - path
                                      type: object
                                    maxItems: 20
                                    type: array
                                  image:
                                    type: string
                                  outputs:
                                    items:
                                      type: string
                                    maxItems: 100
                                    type: array
                                  passwdEntry:
                                    type: boolean
                                  resources:
                                    properties:
                                      limits:
                                        additionalProperties:
                                          x-kubernetes-int-or-string: true
                                        type: object
                                      requests:
                                        additionalProperties:
                                          x-kubernetes-int-or-string: true
                                        type: object
                                    type: object
                                  run:
                                    minLength: 1
                                    type: string
                                  saves:
                                    additionalProperties:
                                      type: string
                                    type: object
                                type: object
                              template:
                                properties:
                                  inputs:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  kind:
                                    enum:
                                    - Template
                                    - ClusterTemplate
                                    type: string
                                  name:
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                    type: string
                                  version:
                                    type: string
                                required:
                                - name
                                type: object
                              timeout:
                                maxLength: 200
                                type: string
                              trafficShift:
                                properties:
                                  cookie:
                                    properties:
                                      maxAge:
                                        type: string
                                      name:
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  headers:
                                    additionalProperties:
                                      type: string
                                    maxProperties: 8
                                    type: object
                                  keepSize:
                                    type: boolean
                                  mirror:
                                    properties:
                                      percentage:
                                        maximum: 100
                                        minimum: 1
                                        pattern: ^[0-9]+$|<[+]
                                        x-kubernetes-int-or-string: true
                                    type: object
                                  percentage:
                                    maximum: 100
                                    minimum: 0
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                type: object
                              verify:
                                properties:
                                  background:
                                    type: boolean
                                  connectorRef:
                                    properties:
                                      name:
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  duration:
                                    maxLength: 200
                                    type: string
                                  failureLimit:
                                    minimum: 0
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                  interval:
                                    maxLength: 200
                                    type: string
                                  lag:
                                    maxLength: 200
                                    type: string
                                  metrics:
                                    items:
                                      properties:
                                        compare:
                                          enum:
                                          - HigherIsWorse
                                          - LowerIsWorse
                                          type: string
                                        failAbove:
                                          format: double
                                          type: number
                                        failBelow:
                                          format: double
                                          type: number
                                        http:
                                          properties:
                                            body:
                                              type: string
                                            connectorRef:
                                              properties:
                                                name:
                                                  maxLength: 512
                                                  minLength: 1
                                                  type: string
                                              required:
                                              - name
                                              type: object
                                            headers:
                                              additionalProperties:
                                                type: string
                                              type: object
                                            jsonPath:
                                              type: string
                                            method:
                                              type: string
                                            timeout:
                                              type: string
                                            url:
                                              minLength: 1
                                              type: string
                                          type: object
                                        name:
                                          maxLength: 63
                                          pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                          type: string
                                        onNoData:
                                          enum:
                                          - Fail
                                          - Pass
                                          type: string
                                        query:
                                          minLength: 1
                                          type: string
                                        script:
                                          properties:
                                            clusterAccess:
                                              type: boolean
                                            command:
                                              items:
                                                type: string
                                              minItems: 1
                                              type: array
                                            env:
                                              additionalProperties:
                                                x-kubernetes-preserve-unknown-fields: true
                                              type: object
                                            image:
                                              type: string
                                            resources:
                                              properties:
                                                limits:
                                                  additionalProperties:
                                                    x-kubernetes-int-or-string: true
                                                  type: object
                                                requests:
                                                  additionalProperties:
                                                    x-kubernetes-int-or-string: true
                                                  type: object
                                              type: object
                                            run:
                                              minLength: 1
                                              type: string
                                            timeout:
                                              type: string
                                          type: object
                                        warnAbove:
                                          format: double
                                          type: number
                                        warnBelow:
                                          format: double
                                          type: number
                                      required:
                                      - name
                                      type: object
                                    maxItems: 10
                                    minItems: 1
                                    type: array
                                  window:
                                    maxLength: 200
                                    type: string
                                required:
                                - duration
                                - metrics
                                type: object
                              wait:
                                properties:
                                  duration:
                                    maxLength: 200
                                    type: string
                                required:
                                - duration
                                type: object
                              when:
                                properties:
                                  condition:
                                    type: string
                                  status:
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
                          properties:
                            inputs:
                              additionalProperties:
                                type: string
                              type: object
                            kind:
                              enum:
                              - Template
                              - ClusterTemplate
                              type: string
                            name:
                              maxLength: 253
                              pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                              type: string
                            version:
                              type: string
                          required:
                          - name
                          type: object
                        timeout:
                          maxLength: 200
                          type: string
                        useFromStage:
                          maxLength: 63
                          pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                          type: string
                        variables:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          type: object
                        waves:
                          items:
                            properties:
                              bake:
                                maxLength: 200
                                type: string
                              count:
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              percentage:
                                maximum: 100
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                            type: object
                          maxItems: 20
                          type: array
                        when:
                          properties:
                            condition:
                              type: string
                            status:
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
                        properties:
                          apply:
                            properties:
                              paths:
                                items:
                                  type: string
                                maxItems: 50
                                minItems: 1
                                type: array
                              skipSteadyState:
                                type: boolean
                              values:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - paths
                            type: object
                          approval:
                            properties:
                              approvers:
                                properties:
                                  groups:
                                    items:
                                      type: string
                                    maxItems: 100
                                    type: array
                                  users:
                                    items:
                                      type: string
                                    maxItems: 100
                                    type: array
                                type: object
                              disallowExecutor:
                                type: boolean
                              inputs:
                                additionalProperties:
                                  type: string
                                type: object
                              message:
                                type: string
                              minimumCount:
                                maximum: 20
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                            type: object
                          barrier:
                            properties:
                              name:
                                maxLength: 200
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                          blueGreenDeploy:
                            properties:
                              prune:
                                type: boolean
                              skipDryRun:
                                type: boolean
                              skipIfUnchanged:
                                type: boolean
                            type: object
                          blueGreenScaleDown:
                            properties:
                              drain:
                                maxLength: 200
                                type: string
                            type: object
                          blueGreenSwap:
                            type: object
                          canaryDelete:
                            type: object
                          canaryDeploy:
                            properties:
                              baseline:
                                type: boolean
                              count:
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              percentage:
                                maximum: 100
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              replace:
                                type: boolean
                              skipDryRun:
                                type: boolean
                              workload:
                                type: string
                              workloads:
                                items:
                                  type: string
                                maxItems: 100
                                minItems: 1
                                type: array
                            type: object
                          delete:
                            properties:
                              deleteNamespace:
                                type: boolean
                              paths:
                                items:
                                  type: string
                                maxItems: 50
                                minItems: 1
                                type: array
                              release:
                                type: boolean
                              resources:
                                items:
                                  type: string
                                maxItems: 100
                                minItems: 1
                                type: array
                            type: object
                          dependsOn:
                            items:
                              maxLength: 63
                              pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                              type: string
                            maxItems: 100
                            type: array
                          diff:
                            type: object
                          dryRun:
                            type: object
                          email:
                            properties:
                              body:
                                type: string
                              cc:
                                items:
                                  type: string
                                type: array
                              connectorRef:
                                properties:
                                  name:
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              subject:
                                type: string
                              to:
                                items:
                                  type: string
                                type: array
                            required:
                            - connectorRef
                            - subject
                            type: object
                          failureStrategies:
                            items:
                              properties:
                                action:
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
                                  minimum: 1
                                  pattern: ^[0-9]+$|<[+]
                                  x-kubernetes-int-or-string: true
                                retryIntervals:
                                  items:
                                    type: string
                                  maxItems: 100
                                  type: array
                                then:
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
                                  type: string
                              required:
                              - action
                              - errors
                              type: object
                            maxItems: 10
                            type: array
                          gitUpdate:
                            properties:
                              author:
                                type: string
                              connectorRef:
                                properties:
                                  name:
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              files:
                                items:
                                  properties:
                                    path:
                                      type: string
                                    set:
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                      type: object
                                  required:
                                  - path
                                  - set
                                  type: object
                                type: array
                              message:
                                type: string
                              pullRequest:
                                properties:
                                  body:
                                    type: string
                                  title:
                                    type: string
                                type: object
                              ref:
                                type: string
                              url:
                                type: string
                              waitFor:
                                items:
                                  properties:
                                    apiVersion:
                                      type: string
                                    created:
                                      type: boolean
                                    current:
                                      type: string
                                    failed:
                                      type: string
                                    inProgress:
                                      type: string
                                    infrastructure:
                                      type: string
                                    kind:
                                      type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                    revision:
                                      type: string
                                    updated:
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
                            properties:
                              assertion:
                                type: string
                              body:
                                type: string
                              connectorRef:
                                properties:
                                  name:
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              headers:
                                additionalProperties:
                                  type: string
                                type: object
                              method:
                                type: string
                              outputs:
                                additionalProperties:
                                  type: string
                                type: object
                              url:
                                minLength: 1
                                type: string
                            type: object
                          manual:
                            type: boolean
                          matrix:
                            properties:
                              axes:
                                additionalProperties:
                                  items:
                                    x-kubernetes-preserve-unknown-fields: true
                                  type: array
                                maxProperties: 10
                                minProperties: 1
                                type: object
                              exclude:
                                items:
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                  type: object
                                type: array
                            required:
                            - axes
                            type: object
                          maxConcurrency:
                            minimum: 1
                            pattern: ^[0-9]+$|<[+]
                            x-kubernetes-int-or-string: true
                          name:
                            maxLength: 63
                            pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                            type: string
                          parallel:
                            type: boolean
                          patch:
                            properties:
                              patch:
                                x-kubernetes-preserve-unknown-fields: true
                              type:
                                enum:
                                - Strategic
                                - Merge
                                - Json
                                type: string
                              workload:
                                type: string
                            required:
                            - patch
                            - workload
                            type: object
                          pipeline:
                            properties:
                              inputs:
                                additionalProperties:
                                  type: string
                                type: object
                              inputsFrom:
                                items:
                                  properties:
                                    configMapRef:
                                      properties:
                                        name:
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
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                          restart:
                            properties:
                              workload:
                                type: string
                            required:
                            - workload
                            type: object
                          rollingDeploy:
                            properties:
                              prune:
                                type: boolean
                              skipDryRun:
                                type: boolean
                              skipTrackLabel:
                                type: boolean
                            type: object
                          rollingRollback:
                            properties:
                              toRevision:
                                minimum: 1
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                            type: object
                          scale:
                            properties:
                              count:
                                minimum: 0
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              percentage:
                                minimum: 0
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              workload:
                                type: string
                            required:
                            - workload
                            type: object
                          script:
                            properties:
                              clusterAccess:
                                type: boolean
                              command:
                                items:
                                  type: string
                                minItems: 1
                                type: array
                              deploys:
                                type: string
                              env:
                                additionalProperties:
                                  x-kubernetes-preserve-unknown-fields: true
                                type: object
                              files:
                                items:
                                  properties:
                                    configMapRef:
                                      properties:
                                        name:
                                          maxLength: 512
                                          minLength: 1
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    git:
                                      properties:
                                        connectorRef:
                                          properties:
                                            name:
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        paths:
                                          items:
                                            type: string
                                          maxItems: 50
                                          type: array
                                        ref:
                                          type: string
                                        url:
                                          minLength: 1
                                          type: string
                                      required:
                                      - url
                                      type: object
                                    path:
                                      type: string
                                    saved:
                                      type: string
                                    skipIfEmpty:
                                      type: boolean
                                    text:
                                      type: string
                                  required:
                                  - path
                                  type: object
                                maxItems: 20
                                type: array
                              image:
                                type: string
                              outputs:
                                items:
                                  type: string
                                maxItems: 100
                                type: array
                              passwdEntry:
                                type: boolean
                              resources:
                                properties:
                                  limits:
                                    additionalProperties:
                                      x-kubernetes-int-or-string: true
                                    type: object
                                  requests:
                                    additionalProperties:
                                      x-kubernetes-int-or-string: true
                                    type: object
                                type: object
                              run:
                                minLength: 1
                                type: string
                              saves:
                                additionalProperties:
                                  type: string
                                type: object
                            type: object
                          template:
                            properties:
                              inputs:
                                additionalProperties:
                                  type: string
                                type: object
                              kind:
                                enum:
                                - Template
                                - ClusterTemplate
                                type: string
                              name:
                                maxLength: 253
                                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                type: string
                              version:
                                type: string
                            required:
                            - name
                            type: object
                          timeout:
                            maxLength: 200
                            type: string
                          trafficShift:
                            properties:
                              cookie:
                                properties:
                                  maxAge:
                                    type: string
                                  name:
                                    type: string
                                required:
                                - name
                                type: object
                              headers:
                                additionalProperties:
                                  type: string
                                maxProperties: 8
                                type: object
                              keepSize:
                                type: boolean
                              mirror:
                                properties:
                                  percentage:
                                    maximum: 100
                                    minimum: 1
                                    pattern: ^[0-9]+$|<[+]
                                    x-kubernetes-int-or-string: true
                                type: object
                              percentage:
                                maximum: 100
                                minimum: 0
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                            type: object
                          verify:
                            properties:
                              background:
                                type: boolean
                              connectorRef:
                                properties:
                                  name:
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              duration:
                                maxLength: 200
                                type: string
                              failureLimit:
                                minimum: 0
                                pattern: ^[0-9]+$|<[+]
                                x-kubernetes-int-or-string: true
                              interval:
                                maxLength: 200
                                type: string
                              lag:
                                maxLength: 200
                                type: string
                              metrics:
                                items:
                                  properties:
                                    compare:
                                      enum:
                                      - HigherIsWorse
                                      - LowerIsWorse
                                      type: string
                                    failAbove:
                                      format: double
                                      type: number
                                    failBelow:
                                      format: double
                                      type: number
                                    http:
                                      properties:
                                        body:
                                          type: string
                                        connectorRef:
                                          properties:
                                            name:
                                              maxLength: 512
                                              minLength: 1
                                              type: string
                                          required:
                                          - name
                                          type: object
                                        headers:
                                          additionalProperties:
                                            type: string
                                          type: object
                                        jsonPath:
                                          type: string
                                        method:
                                          type: string
                                        timeout:
                                          type: string
                                        url:
                                          minLength: 1
                                          type: string
                                      type: object
                                    name:
                                      maxLength: 63
                                      pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                                      type: string
                                    onNoData:
                                      enum:
                                      - Fail
                                      - Pass
                                      type: string
                                    query:
                                      minLength: 1
                                      type: string
                                    script:
                                      properties:
                                        clusterAccess:
                                          type: boolean
                                        command:
                                          items:
                                            type: string
                                          minItems: 1
                                          type: array
                                        env:
                                          additionalProperties:
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: object
                                        image:
                                          type: string
                                        resources:
                                          properties:
                                            limits:
                                              additionalProperties:
                                                x-kubernetes-int-or-string: true
                                              type: object
                                            requests:
                                              additionalProperties:
                                                x-kubernetes-int-or-string: true
                                              type: object
                                          type: object
                                        run:
                                          minLength: 1
                                          type: string
                                        timeout:
                                          type: string
                                      type: object
                                    warnAbove:
                                      format: double
                                      type: number
                                    warnBelow:
                                      format: double
                                      type: number
                                  required:
                                  - name
                                  type: object
                                maxItems: 10
                                minItems: 1
                                type: array
                              window:
                                maxLength: 200
                                type: string
                            required:
                            - duration
                            - metrics
                            type: object
                          wait:
                            properties:
                              duration:
                                maxLength: 200
                                type: string
                            required:
                            - duration
                            type: object
                          when:
                            properties:
                              condition:
                                type: string
                              status:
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
        title: ClusterTemplate
        type: object
    served: true
    storage: true
    subresources:
      status: {}
