# No secret is ever a value. There are two kinds of reference to a Secret of yours:
#   a file        {secret: NAME, key: KEY}      the key defaults to the one in brackets below
#   an identity   {secret: NAME, cert: tls.crt, key: tls.key}

images:
  # Required. Build both from deploy/images, and give each with its tag or digest.
  ecgscreen: ""
  triton: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Required. The zone of times that have no offset, such as Europe/London.
timezone: ""
# The site of records that name none.
site: ""
# dmy or mdy: how to read 01/02/2024.
dateOrder: ""
# TOML that overrides the clinical rules: --set-file policy=policy.toml
policy: ""
# Put before every topic, group and Redis key. Changing it starts another installation.
prefix: ""
logLevel: info
# Stops score, decide, the destinations and the archive, for a restore or an erasure.
# The gateways go on, and what they take waits in Kafka.
stopped: false

models:
  # A ReadWriteMany claim that holds the bundles. Required, unless `demo` is set.
  claim: ""
  # Allows demo models, whose alerts are tests. Without a claim, runs the shipped ones.
  demo: false
  # Triton's pods are replaced, and read the claim again, whenever this text changes.
  revision: ""

kafka:
  # Required. Each is HOST:PORT.
  brokers: []
  tls:
    enabled: true
    ca: {} # a file (ca.crt); without it, the public authorities
    identity: {}
  sasl:
    mechanism: "" # PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512
    user: ""
    password: {} # a file (password)
  # NetworkPolicy rules that reach every broker. Without any: the ports above, on any address.
  egress: []

redis:
  # Required. HOST:PORT.
  address: ""
  database: 0
  user: ""
  password: {} # a file (password)
  tls:
    enabled: true
    ca: {} # a file (ca.crt)
    identity: {}
  egress: []

topics:
  # Before each install and upgrade, a job creates those that are missing.
  create: true
  # The most workers of one role. It does not change a topic that exists.
  partitions: 8
  # 0 means three, or every broker if there are fewer.
  replicas: 0

score:
  # With autoscaling, the fewest.
  replicas: 2
  autoscaling:
    enabled: false
    maxReplicas: 0 # 0 means topics.partitions
    lag: 500 # waiting ECGs for each pod
  resources:
    requests: { cpu: 500m, memory: 512Mi }
  pod: {}

decide:
  replicas: 2
  autoscaling:
    enabled: false
    maxReplicas: 0
    lag: 5000 # waiting records for each pod, on any one of its three topics
  resources:
    requests: { cpu: 250m, memory: 512Mi }
  pod: {}

triton:
  # cpu, gpu or tensorrt
  device: cpu
  gpuResource: nvidia.com/gpu
  replicas: 2
  # A new pod starts before an old one stops. Without a spare GPU, set this to false.
  surge: true
  # How long the cluster's DNS may go on giving a stopping pod's address.
  dnsCacheSeconds: 30
  tls:
    enabled: true
    # Required with TLS. It must name RELEASE-triton.NAMESPACE.svc.CLUSTER_DOMAIN.
    identity: {}
    # A file (ca.crt) that signed both identities. By default, the one in `identity`'s Secret.
    ca: {}
    # The workers' own. With it, Triton refuses every client that has no certificate.
    clientIdentity: {}
  autoscaling:
    enabled: false
    maxReplicas: 4
    # Seconds that requests spend in a pod's queues, each second.
    queueTime: 0.5
    prometheus:
      url: ""
      # A TriggerAuthentication of yours, and KEDA's `authModes` for it.
      authentication: ""
      authModes: ""
  resources:
    requests: { cpu: 2, memory: 2Gi }
    limits: { memory: 8Gi }
  pod: {}

# By name. Each has one of `listen`, `folder` and `poll`. See deploy/helm/examples/hospital.yaml.
gateways: {}

# By name. Each has one of `mllp`, `fhir` and `webhook`.
# What was delivered is recorded under the name, so a renamed destination gets 7 days again.
destinations: {}

archive:
  enabled: false
  key: {} # a file (key), from `ecgscreen archive key`
  everyMinutes: 60
  # Either a claim, or s3.url.
  claim: ""
  s3:
    url: "" # s3://BUCKET/FOLDER
    endpoint: ""
    allowPlainText: false
    region: ""
    ca: {} # a file (ca.crt)
    # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
    credentialsSecret: ""
    egress: []
  resources:
    requests: { memory: 1Gi }
  pod: {}

# An idle pod with the workers' settings, for `kubectl exec`. No other can write to models.claim.
console:
  enabled: true
  # Mounted at /backups.
  backupClaim: ""
  resources:
    requests: { cpu: 10m, memory: 64Mi }
  pod: {}

# For every container but Triton's. A part's own `resources` are merged over these.
resources:
  requests: { cpu: 100m, memory: 256Mi }
  limits: { memory: 2Gi }

# For every pod. Each key of a part's own `pod` replaces the one here.
pod:
  # Set each to null where the cluster assigns them, as OpenShift does.
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  supplementalGroups: []
  labels: {}
  annotations: {}
  env: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  runtimeClassName: ""
  serviceAccountName: ""

clusterDomain: cluster.local

networkPolicy:
  enabled: true
  # Who may read the metrics: by default, every pod in the cluster.
  metricsFrom:
    - namespaceSelector: {}
  # Further egress rules for every pod, as for a service mesh.
  egress: []

monitoring:
  # The first two need the Prometheus operator. Give the labels that yours selects by.
  podMonitor:
    enabled: false
    interval: 30s
    labels: {}
  rules:
    enabled: false
    labels: {}
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
