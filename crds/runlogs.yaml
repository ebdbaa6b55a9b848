# Generated from src/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: runlogs.reins.dev
spec:
  group: reins.dev
  names:
    kind: RunLog
    plural: runlogs
    shortNames:
    - rlog
    singular: runlog
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.run
      name: Run
      type: string
    - jsonPath: .spec.stage
      name: Stage
      type: string
    - jsonPath: .spec.step
      name: Step
      type: string
    - jsonPath: .spec.pod
      name: Pod
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A RunLog is a log that a run keeps. Only the operator writes
          it, and it is deleted with its run at the latest.
        properties:
          spec:
            description: The spec holds the masked log of one run of one container.
            properties:
              attempt:
                description: The step's attempt, counted from 1.
                format: int64
                minimum: 0
                type: integer
              complete:
                description: Whether the container had ended, and its log had been
                  read to the end, at the time of the last write.
                type: boolean
              container:
                description: The container's name.
                type: string
              cut:
                description: What is left out of a log that is over its limit.
                properties:
                  after:
                    description: The number of lines before the cut.
                    format: int64
                    minimum: 0
                    type: integer
                  bytes:
                    description: The number of bytes that are left out.
                    format: int64
                    minimum: 0
                    type: integer
                  lines:
                    description: The number of lines that are left out.
                    format: int64
                    minimum: 0
                    type: integer
                required:
                - after
                - bytes
                - lines
                type: object
              format:
                description: The version of this format, which is 1.
                format: int64
                minimum: 0
                type: integer
              pod:
                description: The pod's name.
                type: string
              position:
                description: The last line that was read, after which the operator
                  goes on if it restarts.
                properties:
                  count:
                    description: The number of lines in a row that have this time.
                    format: int64
                    minimum: 0
                    type: integer
                  time:
                    description: The line's time, as the kubelet writes it.
                    type: string
                required:
                - count
                - time
                type: object
              restarts:
                description: How often the container had restarted before it wrote
                  this log.
                format: int64
                minimum: 0
                type: integer
              run:
                description: The run's name.
                type: string
              script:
                description: Whether the container ran the step's script.
                type: boolean
              stage:
                description: The name of the stage instance.
                type: string
              startTime:
                description: The time at which Reins began to read the log.
                format: date-time
                type: string
              step:
                description: The step's name. It is absent for a container that the
                  stage's health watch has found broken.
                type: string
              text:
                description: The lines, compressed with gzip and encoded in base64.
                type: string
            type: object
        required:
        - spec
        title: RunLog
        type: object
    served: true
    storage: true
