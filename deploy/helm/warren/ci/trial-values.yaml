# One node without KVM. Emulation is no security boundary.
dedicatedWorkerNodes: false
gateway: {replicas: 1}
broker: {replicas: 1}
issuer: {replicas: 1}
worker:
  drainSeconds: 0
  settings: {allow_emulation: true, vmm_cgroup: auto}
networkPolicy: {enabled: false}
