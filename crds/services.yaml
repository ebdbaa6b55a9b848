# Generated from src/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: services.reins.dev
spec:
  group: reins.dev
  names:
    categories:
    - reins
    kind: Service
    plural: services
    shortNames:
    - rsvc
    singular: service
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.artifacts.primary.imagePath
      name: Image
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
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A Service is what to deploy.
        properties:
          spec:
            description: 'What to deploy: manifests, the values that fill them, and
              images.'
            properties:
              artifacts:
                additionalProperties:
                  description: A container image.
                  properties:
                    digest:
                      description: A digest such as sha256:..., which pins the image.
                      type: string
                    imagePath:
                      description: The image without its tag, such as registry.example/web.
                      minLength: 1
                      type: string
                    tag:
                      description: The tag, as a string. Put a number in quotes.
                      type: string
                  required:
                  - imagePath
                  type: object
                  x-kubernetes-validations:
                  - message: set tag or digest; <+input> asks for it in each run
                    rule: has(self.tag) || has(self.digest)
                description: Images by name. Any key other than primary is a sidecar.
                maxProperties: 20
                type: object
              configFiles:
                additionalProperties:
                  description: A file in the manifests' source, or in a source of
                    its own.
                  properties:
                    configMapRef:
                      description: A ConfigMap whose keys are the files.
                      properties:
                        name:
                          description: The object's name.
                          maxLength: 512
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                    inline:
                      additionalProperties:
                        type: string
                      description: The files themselves, as a map of path to text.
                      type: object
                    optional:
                      description: Go on without the file if it does not exist.
                      type: boolean
                    path:
                      description: The file's path in its source.
                      minLength: 1
                      type: string
                  required:
                  - path
                  type: object
                  x-kubernetes-validations:
                  - message: set at most one of inline and configMapRef
                    rule: '!(has(self.inline) && has(self.configMapRef))'
                description: Files by name, read as <+configFile.getAsString("NAME")>.
                maxProperties: 50
                type: object
              manifests:
                description: The manifests, and how to render them.
                properties:
                  configMapRef:
                    description: A ConfigMap whose keys are the files.
                    properties:
                      name:
                        description: The object's name.
                        maxLength: 512
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  inline:
                    additionalProperties:
                      type: string
                    description: The files themselves, as a map of path to text.
                    type: object
                  renderer:
                    description: GoTemplate, the default, is Go's text/template with
                      .Values and Sprig's functions.
                    enum:
                    - GoTemplate
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set exactly one of inline and configMapRef
                  rule: has(self.inline) != has(self.configMapRef)
              releaseName:
                description: The value of the pod label harness.io/release-name. The
                  default is <service>-<environment>.
                type: string
              values:
                description: Values, laid over the files. Templates read them as .Values.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              valuesFiles:
                description: Files of values, laid in order over the source's own
                  values.yaml.
                items:
                  description: A file in the manifests' source, or in a source of
                    its own.
                  properties:
                    configMapRef:
                      description: A ConfigMap whose keys are the files.
                      properties:
                        name:
                          description: The object's name.
                          maxLength: 512
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                    inline:
                      additionalProperties:
                        type: string
                      description: The files themselves, as a map of path to text.
                      type: object
                    optional:
                      description: Go on without the file if it does not exist.
                      type: boolean
                    path:
                      description: The file's path in its source.
                      minLength: 1
                      type: string
                  required:
                  - path
                  type: object
                  x-kubernetes-validations:
                  - message: set at most one of inline and configMapRef
                    rule: '!(has(self.inline) && has(self.configMapRef))'
                maxItems: 50
                type: array
              variables:
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
                description: Strings, integers or booleans, read as <+serviceVariables.NAME>.
                  An Environment may override them.
                type: object
            required:
            - manifests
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
            description: Whether the definition can be used.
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
              observedGeneration:
                description: The generation that the conditions describe.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: Service
        type: object
    served: true
    storage: true
    subresources:
      status: {}
