{{- $name := include "warren.name" . }}
{{- $self := list . "gateway" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "warren.metadata" $self | nindent 2 }}
spec:
  replicas: {{ .Values.gateway.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "warren.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "warren.labels" $self | nindent 8 }}
      {{- include "warren.scrapeAnnotations" . | nindent 6 }}
    spec:
      {{- include "warren.controlPod" (list . "gateway" .Values.gateway) | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: gateway
          {{- include "warren.unprivileged" . | nindent 10 }}
          command: [warren-gateway]
          {{- $settings := dict
                "credentials" "/run/warren/credentials"
                "listen" "0.0.0.0:8080"
                "brokers" (include "warren.brokers" (list . 7100)) }}
          {{- include "warren.settings" (list . .Values.gateway $settings) | nindent 10 }}
          env: {{- include "warren.stores" . | nindent 12 }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9100}
          {{- include "warren.probes" "metrics" | nindent 10 }}
          lifecycle:
            # Load balancers take a moment to stop sending requests here.
            preStop:
              sleep: {seconds: 5}
          resources: {{- toYaml .Values.gateway.resources | nindent 12 }}
          volumeMounts:
            - {name: credentials, mountPath: /run/warren/credentials, readOnly: true}
      volumes:
        - name: credentials
          secret: {secretName: {{ $name }}-gateway, defaultMode: 0440}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "warren.metadata" $self | nindent 2 }}
  annotations: {{- toYaml .Values.gateway.serviceAnnotations | nindent 4 }}
spec:
  type: {{ .Values.gateway.serviceType }}
  selector: {{- include "warren.selector" $self | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
{{ include "warren.disruptionBudget" $self }}
{{- with .Values.ingress }}
{{- if .host }}
{{- $hosts := list .host (printf "*.%s" .host) }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "warren.metadata" $self | nindent 2 }}
  annotations: {{- toYaml .annotations | nindent 4 }}
spec:
  {{- with .className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  {{- with .tlsSecret }}
  tls:
    - {secretName: {{ . | quote }}, hosts: {{ toJson $hosts }}}
  {{- end }}
  rules:
    {{- range $hosts }}
    - host: {{ . | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ $name }}-gateway, port: {name: http}}
    {{- end }}
{{- end }}
{{- end }}
