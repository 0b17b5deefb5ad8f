image:
  repository: registry.example.com/warren
  workerRepository: registry.example.com/warren-worker
  pullSecrets: [registry]
redis: {existingSecret: redis}
s3: {bucket: sandboxes, region: eu-west-1, existingSecret: s3}
pools:
  perWorker: 8
  max: 64
  templates:
    - {template: base, size: 20, cpus: 2, memory: 2g}
gateway:
  replicas: 3
  nodeSelector: {pool: system}
broker:
  replicas: 3
  settings: {job_queue_max: 5000000, node_timeout: 5m}
  tolerations: [{key: system, operator: Exists}]
worker:
  priorityClassName: system-node-critical
  maxUnavailable: 10%
  settings: {vmm: firecracker, memory_overcommit: 150}
egress: {settingsSecret: upstream-proxy}
ingress: {host: sandboxes.example.com, className: public, tlsSecret: sandboxes-tls}
networkPolicy:
  apiFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: ingress}
metrics: {annotations: false, podMonitor: true, podMonitorLabels: {release: prometheus}}
