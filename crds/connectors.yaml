# Generated from src/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: connectors.reins.dev
spec:
  group: reins.dev
  names:
    categories:
    - reins
    kind: Connector
    plural: connectors
    shortNames:
    - rconn
    singular: connector
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .spec.url
      name: URL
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
        description: A Connector is an outside endpoint with its credential.
        properties:
          spec:
            description: The spec names an outside endpoint and its credential. Reins
              sends the credential nowhere else.
            properties:
              authUrl:
                description: The URL of a registry's token service, if that is on
                  another host. The credential may go there too.
                maxLength: 2000
                minLength: 1
                type: string
              delegateSelector:
                description: Tags. Every call goes through a Delegate of the project
                  that has all of them.
                items:
                  maxLength: 63
                  minLength: 1
                  type: string
                maxItems: 10
                type: array
              headers:
                additionalProperties:
                  type: string
                description: Headers to add to every request to the server, such as
                  X-Scope-OrgID. Put credentials in the Secret, not here.
                maxProperties: 20
                type: object
              identity:
                description: A ServiceAccount of the project, whose short-lived token
                  is traded for the credential.
                properties:
                  provider:
                    description: Who trades the token for a credential.
                    enum:
                    - Aws
                    - Azure
                    - Gcp
                    - Kubernetes
                    type: string
                  serviceAccountName:
                    description: A ServiceAccount in the project.
                    type: string
                required:
                - provider
                - serviceAccountName
                type: object
              offer:
                description: The paths of a secret manager that the project may read.
                items:
                  properties:
                    path:
                      description: A secret, or a folder of secrets.
                      type: string
                  required:
                  - path
                  type: object
                maxItems: 100
                type: array
              secretFrom:
                description: A secret in a secret manager, as CONNECTOR:PATH. Its
                  keys count as if they were in the Secret.
                maxLength: 2000
                minLength: 1
                type: string
              secretRef:
                description: The Secret that holds the credential and a private CA,
                  under the keys that Flux uses.
                properties:
                  name:
                    description: The object's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              testPath:
                description: A repository or a path below url, which the connection
                  test asks for.
                maxLength: 2000
                minLength: 1
                type: string
              type:
                description: The kind of server at the endpoint.
                enum:
                - Kubernetes
                - Rancher
                - Git
                - Registry
                - HelmRepository
                - Http
                - Prometheus
                - Datadog
                - Dynatrace
                - AppDynamics
                - Splunk
                - Slack
                - Vault
                - AwsSecretsManager
                - AzureKeyVault
                type: string
              url:
                description: |-
                  The endpoint's URL. The credential goes only to this URL and to those below it. You can leave it out if the
                  Secret holds a kubeconfig.
                maxLength: 2000
                minLength: 1
                type: string
              vault:
                description: How to sign in to Vault.
                properties:
                  role:
                    description: The role to sign in as.
                    type: string
                type: object
            required:
            - type
            type: object
            x-kubernetes-validations:
            - message: set url
              rule: has(self.url) || self.type == 'Kubernetes'
            - message: set secretRef to a Secret with a kubeconfig or a token, or
                set identity. For a Delegate's own cluster, set delegateSelector and
                no url
              rule: self.type != 'Kubernetes' || has(self.secretRef) || has(self.secretFrom)
                || has(self.identity) || (has(self.delegateSelector) && !has(self.url))
            - message: authUrl is only for Registry and HelmRepository; remove it
              rule: '!has(self.authUrl) || self.type in [''Registry'', ''HelmRepository'']'
            - message: testPath is only for Git and Http; remove it
              rule: '!has(self.testPath) || self.type in [''Git'', ''Http'']'
            - message: headers are not for Kubernetes and Git; remove them
              rule: '!has(self.headers) || !(self.type in [''Kubernetes'', ''Git''])'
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
        title: Connector
        type: object
    served: true
    storage: true
    subresources:
      status: {}
