apiVersion: v2
name: warren
description: MicroVM sandboxes for AI agents
type: application
version: 0.1.0
appVersion: 0.1.0
# From 1.30, a pod's token names its node.
kubeVersion: ">=1.30.0-0"
