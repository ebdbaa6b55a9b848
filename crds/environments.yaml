# Generated from src/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: environments.reins.dev
spec:
  group: reins.dev
  names:
    categories:
    - reins
    kind: Environment
    plural: environments
    shortNames:
    - renv
    singular: environment
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .status.instance.expiryTime
      name: Expires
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
        description: An Environment says where to deploy.
        properties:
          spec:
            description: The spec says where to deploy, with which account, and with
              which overrides and gates.
            properties:
              approval:
                description: |-
                  An approval that every stage needs before it changes anything here. An edit also applies to runs that have
                  started.
                properties:
                  approvers:
                    description: The people who may approve or reject. By default,
                      everyone may who has that RBAC verb on the run.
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
                    description: Do not let the person who started the run approve
                      it. A run without triggeredBy then fails.
                    type: boolean
                  message:
                    description: The question to show to the approvers.
                    type: string
                  minimumCount:
                    description: The number of different people who must approve.
                      The default is 1.
                    maximum: 20
                    minimum: 1
                    pattern: ^[0-9]+$|<[+]
                    x-kubernetes-int-or-string: true
                  timeout:
                    description: How long a stage waits for the approval. The default
                      is 1d.
                    maxLength: 200
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration like 500ms, 90s, 1m30s, 1d 2h or 1w
                      rule: self.matches('<[+]|^([0-9]+(ms|[smhdw]) *)+$')
                type: object
              description:
                description: What the Environment is for, in plain text. Reins only
                  shows it.
                maxLength: 2000
                type: string
              drift:
                description: |-
                  What to do when a deployed object is edited or deleted, or a workload becomes unhealthy. Report, the default,
                  tells of it. Correct also puts back what Reins owns. Ignore does not watch.
                enum:
                - Report
                - Correct
                - Ignore
                type: string
              freeze:
                description: |-
                  Periods in which no deployment moves forward here. An edit also applies to runs that have started. A freeze
                  never holds up an undo.
                items:
                  description: A freeze is a period in which no deployment moves forward
                    in the Environment.
                  properties:
                    duration:
                      description: The length of a recurring freeze, in elapsed time.
                      maxLength: 200
                      type: string
                      x-kubernetes-validations:
                      - message: write a duration like 500ms, 90s, 1m30s, 1d 2h or
                          1w
                        rule: self.matches('<[+]|^([0-9]+(ms|[smhdw]) *)+$')
                    end:
                      description: The end of a single freeze, written as 2027-01-04
                        09:00.
                      type: string
                    name:
                      description: The name of the freeze, which messages show.
                      maxLength: 63
                      minLength: 1
                      type: string
                    schedule:
                      description: The start of a recurring freeze, as five cron fields.
                      type: string
                    services:
                      description: The Services to freeze. By default, all are frozen.
                      items:
                        type: string
                      type: array
                    start:
                      description: The start of a single freeze, written as 2026-12-24
                        00:00.
                      type: string
                    timeZone:
                      description: The time zone of start, end and schedule, such
                        as Europe/Berlin. The default is UTC.
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: set either start and end, or schedule and duration
                    rule: has(self.start) == has(self.end) && has(self.schedule) ==
                      has(self.duration) && has(self.start) != has(self.schedule)
                maxItems: 100
                type: array
              historyLimit:
                description: The number of revisions to keep for each deployment target.
                  The default is 10.
                format: int64
                maximum: 100
                minimum: 1
                type: integer
              infrastructures:
                description: The namespaces, or lists of hosts, to deploy into.
                items:
                  description: An infrastructure is a namespace together with the
                    account that deploys there, or else a list of hosts.
                  properties:
                    additionalNamespaces:
                      description: Other namespaces that manifests may name.
                      items:
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      maxItems: 100
                      type: array
                    connectorRef:
                      description: To deploy to another cluster, name a Connector
                        of type Kubernetes. Its credential makes every call.
                      properties:
                        name:
                          description: The object's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    hosts:
                      description: 'In place of a namespace: machines, each as NAME
                        or NAME:PORT. A stage has one instance for each.'
                      items:
                        maxLength: 260
                        minLength: 1
                        type: string
                      maxItems: 1000
                      minItems: 1
                      type: array
                    labels:
                      additionalProperties:
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                        type: string
                      description: Labels, by which a stage's selector picks infrastructures.
                      maxProperties: 64
                      type: object
                    name:
                      description: The infrastructure's name within the Environment.
                      maxLength: 63
                      pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                      type: string
                    namespace:
                      description: The namespace for objects that name none. Reins
                        also stores the revision history there.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    serviceAccountName:
                      description: The ServiceAccount, in the Environment's own namespace,
                        that makes every call to the target.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of namespace and hosts
                    rule: has(self.__namespace__) != has(self.hosts)
                  - message: set exactly one of serviceAccountName and connectorRef
                    rule: has(self.hosts) || has(self.serviceAccountName) != has(self.connectorRef)
                  - message: hosts have no serviceAccountName, connectorRef or additionalNamespaces;
                      remove them
                    rule: '!has(self.hosts) || !has(self.serviceAccountName) && !has(self.connectorRef)
                      && !has(self.additionalNamespaces)'
                maxItems: 1000
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              instance:
                description: Reins sets this on an Environment that a run has made
                  from a pattern.
                properties:
                  key:
                    description: What tells it from the pattern's other instances.
                      Expressions read it as <+env.key>.
                    maxLength: 40
                    minLength: 1
                    type: string
                  pattern:
                    description: The Environment with onDemand, which the rest of
                      this spec follows.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - key
                - pattern
                type: object
              notifications:
                description: Whom to tell of drift and of unhealthy workloads. A Pipeline's
                  own notifications tell of its runs.
                items:
                  description: This says whom to tell when a deployment target drifts
                    or becomes unhealthy.
                  properties:
                    channel:
                      description: The channel to post in. It is for Slack with a
                        bot token.
                      maxLength: 200
                      type: string
                    connectorRef:
                      description: A Connector of type Slack, MicrosoftTeams, Smtp,
                        CloudEvents or Http.
                      properties:
                        name:
                          description: The object's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    events:
                      description: The events to send. The default is all of them.
                      items:
                        enum:
                        - Drifted
                        - Corrected
                        - InSync
                        - Unhealthy
                        - Healthy
                        type: string
                      maxItems: 10
                      minItems: 1
                      type: array
                    to:
                      description: The addresses to write to, for an Smtp Connector.
                        The default is the Connector's email.to.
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
              onDemand:
                description: |-
                  Makes this a pattern. A stage names it with a key, and its run makes the Environment NAME-KEY, in which each
                  infrastructure has the new namespace NAMESPACE-KEY.
                properties:
                  clusterRoles:
                    description: The ClusterRoles that an infrastructure's ServiceAccount
                      gets in its new namespace. The default is reins-deployer.
                    items:
                      maxLength: 253
                      minLength: 1
                      type: string
                    maxItems: 10
                    minItems: 1
                    type: array
                  limit:
                    description: How many instances may exist at once. The default
                      is 10.
                    format: int64
                    maximum: 1000
                    minimum: 1
                    type: integer
                  namespaceLabels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: Labels for the new namespaces, such as a Pod Security
                      level.
                    maxProperties: 32
                    type: object
                  serviceAccountName:
                    description: |-
                      The ServiceAccount that makes and deletes the namespaces in this cluster. It must be no infrastructure's own. In
                      another cluster, the infrastructure's Connector does that.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  ttl:
                    description: How long an instance stays after its last run. The
                      default is 3d.
                    maxLength: 200
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration like 500ms, 90s, 1m30s, 1d 2h or 1w
                      rule: self.matches('<[+]|^([0-9]+(ms|[smhdw]) *)+$')
                type: object
              overrides:
                description: |-
                  Settings for some services or infrastructures. From weakest to strongest, an entry selects nothing, a service,
                  an infrastructure, or both.
                items:
                  description: An override replaces some of a Service's settings.
                  properties:
                    configFiles:
                      additionalProperties:
                        description: A file in the manifests' source, or in a source
                          of its own.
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
                          git:
                            description: A Git repository.
                            properties:
                              connectorRef:
                                description: A Connector of type Git whose url covers
                                  the repository.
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
                                description: Folders and files of manifests, the chart's
                                  folder, or folders with a kustomization. The default
                                  is the root.
                                items:
                                  type: string
                                maxItems: 50
                                type: array
                              ref:
                                description: A branch, a tag or a whole commit hash.
                                  It is pinned for the run. The default is the default
                                  branch.
                                type: string
                              url:
                                description: The repository, as https://host/path,
                                  ssh://user@host/path or user@host:path.
                                minLength: 1
                                type: string
                            required:
                            - url
                            type: object
                          helmRepository:
                            description: A chart in a Helm repository or an OCI registry.
                            properties:
                              chart:
                                description: The chart's name.
                                minLength: 1
                                type: string
                              connectorRef:
                                description: A Connector of type HelmRepository or
                                  Registry whose url covers the repository.
                                properties:
                                  name:
                                    description: The object's name.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              url:
                                description: The folder that holds index.yaml, or
                                  oci://host/path without the chart's name.
                                minLength: 1
                                type: string
                              version:
                                description: A version, or a range such as ~1.4. It
                                  is pinned for the run. The default is the highest
                                  release.
                                type: string
                            required:
                            - chart
                            - url
                            type: object
                          inline:
                            additionalProperties:
                              type: string
                            description: The files themselves, as a map of path to
                              text.
                            type: object
                          oci:
                            description: An artifact in an OCI registry, as flux push
                              artifact and oras push make it.
                            properties:
                              connectorRef:
                                description: A Connector of type Registry whose url
                                  covers the repository.
                                properties:
                                  name:
                                    description: The object's name.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              digest:
                                description: A digest, which goes before tag and semver.
                                type: string
                              paths:
                                description: As the paths of git.
                                items:
                                  type: string
                                maxItems: 50
                                type: array
                              semver:
                                description: 'In place of tag: a range such as ~1.4,
                                  of which the highest tag is taken.'
                                type: string
                              tag:
                                description: A tag. It is pinned to its digest for
                                  the run. The default is latest.
                                type: string
                              url:
                                description: The repository, as oci://host/path.
                                minLength: 1
                                type: string
                            required:
                            - url
                            type: object
                          optional:
                            description: Go on without the file if it does not exist.
                            type: boolean
                          path:
                            description: The file's path in its source. In git and
                              oci it starts at the root, or else at one of the source's
                              paths.
                            minLength: 1
                            type: string
                          secretFiles:
                            description: Files that a Secret holds, because they are
                              secret or are not text. They stand alone, or beside
                              those of inline.
                            properties:
                              keys:
                                additionalProperties:
                                  type: string
                                description: The files, as a map of path to the Secret's
                                  key. A key that ends in .gz is unpacked, unless
                                  its path ends so too.
                                type: object
                              name:
                                description: 'A Secret in the project with the label
                                  reins.dev/readable: "true".'
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - keys
                            - name
                            type: object
                        required:
                        - path
                        type: object
                        x-kubernetes-validations:
                        - message: set at most one of inline, configMapRef, git, helmRepository
                            and oci; secretFiles go only with inline
                          rule: '(has(self.inline) || has(self.secretFiles) ? 1 :
                            0) + (has(self.configMapRef) ? 1 : 0) + (has(self.git)
                            ? 1 : 0) + (has(self.helmRepository) ? 1 : 0) + (has(self.oci)
                            ? 1 : 0) <= 1'
                      description: Config files that replace the Service's of the
                        same name.
                      maxProperties: 50
                      type: object
                    infrastructure:
                      description: Apply this override only to the infrastructure
                        of this name.
                      maxLength: 63
                      pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                      type: string
                    service:
                      description: Apply this override only to the Service of this
                        name.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      type: string
                    values:
                      description: Values that are merged over this override's files.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    valuesFiles:
                      description: Files of values, which are merged over the Service's
                        values.
                      items:
                        description: A file in the manifests' source, or in a source
                          of its own.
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
                          git:
                            description: A Git repository.
                            properties:
                              connectorRef:
                                description: A Connector of type Git whose url covers
                                  the repository.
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
                                description: Folders and files of manifests, the chart's
                                  folder, or folders with a kustomization. The default
                                  is the root.
                                items:
                                  type: string
                                maxItems: 50
                                type: array
                              ref:
                                description: A branch, a tag or a whole commit hash.
                                  It is pinned for the run. The default is the default
                                  branch.
                                type: string
                              url:
                                description: The repository, as https://host/path,
                                  ssh://user@host/path or user@host:path.
                                minLength: 1
                                type: string
                            required:
                            - url
                            type: object
                          helmRepository:
                            description: A chart in a Helm repository or an OCI registry.
                            properties:
                              chart:
                                description: The chart's name.
                                minLength: 1
                                type: string
                              connectorRef:
                                description: A Connector of type HelmRepository or
                                  Registry whose url covers the repository.
                                properties:
                                  name:
                                    description: The object's name.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              url:
                                description: The folder that holds index.yaml, or
                                  oci://host/path without the chart's name.
                                minLength: 1
                                type: string
                              version:
                                description: A version, or a range such as ~1.4. It
                                  is pinned for the run. The default is the highest
                                  release.
                                type: string
                            required:
                            - chart
                            - url
                            type: object
                          inline:
                            additionalProperties:
                              type: string
                            description: The files themselves, as a map of path to
                              text.
                            type: object
                          oci:
                            description: An artifact in an OCI registry, as flux push
                              artifact and oras push make it.
                            properties:
                              connectorRef:
                                description: A Connector of type Registry whose url
                                  covers the repository.
                                properties:
                                  name:
                                    description: The object's name.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              digest:
                                description: A digest, which goes before tag and semver.
                                type: string
                              paths:
                                description: As the paths of git.
                                items:
                                  type: string
                                maxItems: 50
                                type: array
                              semver:
                                description: 'In place of tag: a range such as ~1.4,
                                  of which the highest tag is taken.'
                                type: string
                              tag:
                                description: A tag. It is pinned to its digest for
                                  the run. The default is latest.
                                type: string
                              url:
                                description: The repository, as oci://host/path.
                                minLength: 1
                                type: string
                            required:
                            - url
                            type: object
                          optional:
                            description: Go on without the file if it does not exist.
                            type: boolean
                          path:
                            description: The file's path in its source. In git and
                              oci it starts at the root, or else at one of the source's
                              paths.
                            minLength: 1
                            type: string
                          secretFiles:
                            description: Files that a Secret holds, because they are
                              secret or are not text. They stand alone, or beside
                              those of inline.
                            properties:
                              keys:
                                additionalProperties:
                                  type: string
                                description: The files, as a map of path to the Secret's
                                  key. A key that ends in .gz is unpacked, unless
                                  its path ends so too.
                                type: object
                              name:
                                description: 'A Secret in the project with the label
                                  reins.dev/readable: "true".'
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - keys
                            - name
                            type: object
                        required:
                        - path
                        type: object
                        x-kubernetes-validations:
                        - message: set at most one of inline, configMapRef, git, helmRepository
                            and oci; secretFiles go only with inline
                          rule: '(has(self.inline) || has(self.secretFiles) ? 1 :
                            0) + (has(self.configMapRef) ? 1 : 0) + (has(self.git)
                            ? 1 : 0) + (has(self.helmRepository) ? 1 : 0) + (has(self.oci)
                            ? 1 : 0) <= 1'
                      maxItems: 50
                      type: array
                    variables:
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                      description: Variables that replace the Service's.
                      type: object
                  type: object
                maxItems: 500
                type: array
              signedImages:
                description: |-
                  Deploy only images that cosign has signed with one of these keys, and deploy them by the digest that was checked.
                  An edit also applies to runs that have started.
                properties:
                  allowClusterAccess:
                    description: Let scripts have clusterAccess here. Reins cannot
                      check the images that they deploy.
                    type: boolean
                  exempt:
                    description: 'Images that need no signature: a name, a name with
                      a tag or a digest, or all below a path, as in ghcr.io/acme/*.'
                    items:
                      maxLength: 500
                      minLength: 1
                      type: string
                    maxItems: 100
                    type: array
                  keys:
                    description: Public keys in PEM, each as in cosign.pub. A signature
                      by any one of them is enough.
                    items:
                      maxLength: 4096
                      type: string
                    maxItems: 20
                    minItems: 1
                    type: array
                required:
                - keys
                type: object
              type:
                default: PreProduction
                description: The kind of environment, which expressions read as <+env.type>.
                  It does not change how Reins deploys.
                enum:
                - PreProduction
                - Production
                type: string
              variables:
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
                description: |-
                  Strings, integers or booleans, which expressions read as <+env.variables.NAME>. They override a Service's
                  variables.
                type: object
            required:
            - infrastructures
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
              recordFormat: 1
            description: The status says whether the Environment can be used, and
              what runs in it.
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
              deployments:
                description: |-
                  The current revision of the 100 deployment targets that were deployed last, as long as their Service exists. The
                  DeploymentRecords have all of them.
                items:
                  description: 'This is the current revision of one Service at one
                    infrastructure. Its fields are in the reference: artifacts, chart,
                    commit, infrastructure, revision, run, service, time.'
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              instance:
                description: When an instance of a pattern expires, and what Reins
                  has made for it.
                properties:
                  changedElsewhere:
                    description: Whether a run has changed something for it outside
                      its namespaces, such as a repository.
                    type: boolean
                  expiryTime:
                    description: The time at which Reins removes the instance, unless
                      a run is using it.
                    format: date-time
                    type: string
                  lastRunTime:
                    description: The time at which a run last started or ended here.
                    format: date-time
                    type: string
                  message:
                    description: What the instance, or its removal, waits for.
                    type: string
                  namespaces:
                    description: The namespaces that Reins has made for it. It deletes
                      no others.
                    items:
                      description: This is a namespace that Reins has made.
                      properties:
                        connector:
                          description: The Connector of its cluster, if that is another
                            one.
                          type: string
                        name:
                          description: The namespace's name.
                          type: string
                        uid:
                          description: The namespace's UID. It is not set while Reins
                            makes the namespace.
                          type: string
                      type: object
                    type: array
                type: object
              observedGeneration:
                description: The generation that the conditions describe.
                format: int64
                type: integer
              recordFormat:
                description: |-
                  The format of the Environment's DeploymentRecords. It is absent until Reins has made them from what an earlier
                  release stored.
                format: int64
                minimum: 0
                type: integer
            type: object
        required:
        - spec
        title: Environment
        type: object
    served: true
    storage: true
    subresources:
      status: {}
