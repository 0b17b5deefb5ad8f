{{- /* Gateways and workers dial every broker to find the leader, so each has its own Service. */}}
{{- $name := include "warren.name" . }}
{{- $self := list . "broker" }}
{{- range $n := until (int .Values.broker.replicas) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-broker-{{ $n }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "warren.labels" $self | nindent 4 }}
spec:
  replicas: 1
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "warren.selector" $self | nindent 6 }}
      warren/broker: "{{ $n }}"
  template:
    metadata:
      labels:
        {{- include "warren.labels" $self | nindent 8 }}
        warren/broker: "{{ $n }}"
      {{- include "warren.scrapeAnnotations" $ | nindent 6 }}
    spec:
      {{- include "warren.controlPod" (list $ "broker" $.Values.broker) | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: broker
          {{- include "warren.unprivileged" $ | nindent 10 }}
          command: [warren-broker]
          {{- $settings := dict
                "credentials" "/run/warren/credentials"
                "secrets_key" "/run/warren/credentials/secrets-key"
                "gateway_listen" "tcp://0.0.0.0:7100"
                "worker_listen" "tcp://0.0.0.0:7200"
                "pool" (toString $.Values.pools.perWorker)
                "pool_max" (toString $.Values.pools.max) }}
          {{- include "warren.settings" (list $ $.Values.broker $settings) | nindent 10 }}
          env:
            {{- include "warren.stores" $ | nindent 12 }}
            - name: WARREN_FIRST_KEY_SHA256
              valueFrom:
                secretKeyRef: {name: {{ $name }}-broker, key: first-key-sha256}
          ports:
            - {name: gateways, containerPort: 7100}
            - {name: workers, containerPort: 7200}
            - {name: metrics, containerPort: 9100}
          {{- include "warren.probes" "metrics" | nindent 10 }}
          resources: {{- toYaml $.Values.broker.resources | nindent 12 }}
          volumeMounts:
            - {name: credentials, mountPath: /run/warren/credentials, readOnly: true}
      volumes:
        - name: credentials
          secret: {secretName: {{ $name }}-broker, defaultMode: 0440}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-broker-{{ $n }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "warren.labels" $self | nindent 4 }}
spec:
  selector:
    {{- include "warren.selector" $self | nindent 4 }}
    warren/broker: "{{ $n }}"
  ports:
    - {name: gateways, port: 7100, targetPort: gateways}
    - {name: workers, port: 7200, targetPort: workers}
---
{{- end }}
{{ include "warren.disruptionBudget" $self }}
