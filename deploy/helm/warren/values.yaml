# docs/kubernetes.md explains these. values.schema.json refuses any other name.
#
# Each `settings` is a map of that daemon's settings, as its --help lists them, with underscores.
# Each `settingsSecret` names a Secret of WARREN_* variables, for settings that hold a password.

image:
  # The two targets of deploy/container/Containerfile, wherever you have pushed them.
  repository: warren
  workerRepository: warren-worker
  tag: "" # default: the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

log:
  level: info
  format: json

# Whoever takes a node over can read the Secrets of every pod on it. This keeps all the other pods
# off the workers' nodes. Turn it off only for a trial on one node.
dedicatedWorkerNodes: true

pools:
  perWorker: 2 # warm `base` sandboxes on each worker; 0 turns pools off
  max: 8 # the size up to which demand may grow a pool
  # Pools for the whole cluster, such as {template: base, size: 10, cpus: 2, memory: 2g}.
  # To remove one, set its size to 0.
  templates: []

redis:
  # A Secret whose key `url` is redis://… or redis+sentinel://…. Without it, the chart runs one
  # Redis with no replica, which is for trials.
  existingSecret: ""
  storage: 4Gi
  storageClass: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  nodeSelector: {}
  tolerations: []

# Without a bucket there are no jobs and no built templates, and no sandbox can leave its node.
s3:
  bucket: ""
  prefix: warren
  endpoint: "" # default: AWS's for the region
  region: us-east-1
  existingSecret: "" # with the keys `access-key` and `secret-key`

gateway:
  replicas: 2
  serviceType: ClusterIP
  serviceAnnotations: {}
  settings: {}
  settingsSecret: ""
  resources:
    requests: {cpu: 250m, memory: 256Mi}
  nodeSelector: {}
  tolerations: []

broker:
  replicas: 2 # one leads, and the others stand by
  settings: {}
  settingsSecret: ""
  resources:
    requests: {cpu: 250m, memory: 256Mi}
  nodeSelector: {}
  tolerations: []

# Gives each new node its credentials. The chart's jobs are placed as it is.
issuer:
  replicas: 2
  resources:
    requests: {cpu: 10m, memory: 64Mi}
  nodeSelector: {}
  tolerations: []

worker:
  # The nodes that have this label, with the value "true", get a worker. Its taint is tolerated.
  nodeLabel: warren/worker
  tolerations: []
  priorityClassName: ""
  hostPath: /var/lib/warren
  # How long a stopping worker may spend on moving its sandboxes away. With 0 it exits at once, and
  # leaves its VMs for the next pod to adopt.
  drainSeconds: 300
  maxUnavailable: 1
  settings:
    vmm_jail: "on"
    vmm_cgroup: warren-vms
    vmm_uids: 1900000000-1900065535
  settingsSecret: ""
  # For the worker alone: its VMs are outside the pod.
  resources:
    requests: {cpu: 500m, memory: 512Mi}

egress:
  settings: {}
  settingsSecret: ""
  resources:
    requests: {cpu: 250m, memory: 128Mi}

# Also routes *.HOST, which is where sandboxes' ports are.
ingress:
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: true
  # NetworkPolicy peers. Empty lets anyone call the API, which always needs a key.
  apiFrom: []
  # Who may scrape. /metrics needs no key, and names tenants and nodes.
  metricsFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

metrics:
  annotations: true # prometheus.io/*, which cannot also name warren-egress's port
  podMonitor: false # for the Prometheus Operator
  podMonitorLabels: {}
