# Generated from src/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: changerecords.reins.dev
spec:
  group: reins.dev
  names:
    kind: ChangeRecord
    plural: changerecords
    shortNames:
    - rchg
    singular: changerecord
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.subject
      name: Subject
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A ChangeRecord says which runs have changed a file in Git, or
          what a plugin changes. Only the operator writes it, to keep an earlier run
          from undoing a later one's work.
        properties:
          spec:
            description: The spec lists the latest changes of one subject that have
              not been rolled back.
            properties:
              changes:
                description: The changes, oldest first.
                items:
                  description: This is what one step has changed.
                  properties:
                    commit:
                      description: In a file, the commit that has the value, or the
                        one that its pull request builds on.
                      type: string
                    environment:
                      description: The Environment of the step's stage, if it has
                        one.
                      type: string
                    id:
                      description: A hash that stands for the step.
                      type: string
                    path:
                      description: In a file, the path of the value. For a plugin,
                        a hash of each input in its `changes`, or `*` for an unknown
                        one.
                      type: string
                    proposed:
                      description: A hash of the value, until Reins has seen its pull
                        request end.
                      type: string
                    rank:
                      description: That run's place in the order of runs.
                      type: string
                    run:
                      description: The name of its run, which may have been deleted
                        since.
                      type: string
                    runUid:
                      description: The UID of the run that the change belongs to.
                      type: string
                    time:
                      description: The time of the change.
                      format: date-time
                      type: string
                    unchanged:
                      description: Whether the file had the value already.
                      type: boolean
                  type: object
                type: array
              format:
                description: The version of this format, which is 1.
                format: int64
                minimum: 0
                type: integer
              subject:
                description: What was changed.
                type: string
            type: object
        required:
        - spec
        title: ChangeRecord
        type: object
    served: true
    storage: true
