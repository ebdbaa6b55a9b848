image:
  repository: reins
  # The default is the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads, and the others stand by. All take webhooks.
replicas: 2

# The projects to serve, which must exist. The operator then has rights in these alone. The default is all.
namespaces: []
# Serve the namespaces labeled reins.dev/shard with this value. It excludes `namespaces`.
shard: ""

# The CRDs, the admission policies and the ClusterRoles. A cluster has them once: turn this off in any further release.
clusterResources: true

logFormat: json
logLevel: info
# The most that fetched commits and charts may take, in MiB.
cacheSize: 1024
# How many finished runs each project keeps, and as many Releases, RunActions and retired records. 0 keeps all.
keepFinished: 5000
# Labels for the Secrets and configuration copies that Reins makes, where a policy demands them.
stateLabels: {}

# The limit is for git, helm and kustomize, each of which may take 512 MiB.
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 1Gi}

webhooks:
  service:
    type: ClusterIP
    port: 80
    annotations: {}

# Take the connections of Delegates, which run in networks that the operator cannot reach.
delegates:
  enabled: false
  # A TLS Secret in this namespace. Without one, an Ingress in front of the Service must end TLS.
  tlsSecretName: ""
  service:
    type: ClusterIP
    port: 443
    annotations: {}

# The dashboard for the whole team. Its account may impersonate anyone, so guard this namespace as you do kube-system.
dashboard:
  enabled: false
  # Where people reach it, such as https://reins.example.com. Notifications link there, also from a release that does not run it.
  url: ""
  replicas: 2
  # How long a sign-in lasts.
  sessionLifetime: 8h
  oidc:
    issuer: ""
    clientId: ""
    # A Secret in this namespace, with the key clientSecret.
    secretName: ""
    # The key of a private CA in that Secret, such as ca.crt.
    caKey: ""
    # Beside openid. The default is email and profile, and groups and offline_access if the provider lists them.
    scopes: []
    # Further parameters of the request that sends a browser to the provider, such as prompt: consent.
    authParams: {}
    usernameClaim: email
    usernamePrefix: ""
    groupsClaim: groups
    groupsPrefix: ""
    # How often the provider is asked again for a person and their groups.
    recheckInterval: 30s
  service:
    type: ClusterIP
    port: 80
    annotations: {}
  # An Ingress for the host of the url.
  ingress:
    enabled: false
    className: ""
    tlsSecretName: ""
    annotations: {}
  resources:
    requests: {cpu: 50m, memory: 96Mi}
    limits: {memory: 512Mi}
  env: []

# These two need the Prometheus Operator's CRDs. The labels are those that your Prometheus selects by.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}

# Send each run as an OpenTelemetry trace. Other OTEL_ variables go in env.
tracing:
  # A collector's address for OTLP over HTTP, such as http://collector.monitoring:4318.
  endpoint: ""
  # A Secret in this namespace, whose key headers holds KEY=VALUE with commas between.
  headersSecretName: ""

podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
env: []
volumes: []
volumeMounts: []
