# Where the operator takes Delegates' connections, such as https://delegates.example.com.
url: ""
# The Delegate's namespace and name in the operator's cluster.
project: ""
name: ""
# A Secret in this namespace, with the key token.
secretName: ""
# The key of a private CA for the url in that Secret, such as ca.crt.
caKey: ""

# The servers that it may reach, as HOST or HOST:PORT. A host is a name, *.DOMAIN, an address or a CIDR range.
allow: []

cluster:
  # The namespaces of this cluster that the project may deploy to, which must exist.
  namespaces: []
  # Its role there. The default is a copy of reins-deployer.
  clusterRole: ""

image:
  repository: reins
  # The default is the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# All carry calls. With two, one may go at any time.
replicas: 2

logFormat: json
logLevel: info

resources:
  requests: {cpu: 20m, memory: 32Mi}
  limits: {memory: 256Mi}

podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Set HTTPS_PROXY here if the url is behind a proxy.
env: []
