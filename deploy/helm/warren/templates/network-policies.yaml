{{- /* Takes (list $ PORT COMPONENT...). */}}
{{- define "warren.admit" -}}
{{- $root := first . -}}
- ports: [{port: {{ index . 1 }}}]
  from:
    {{- range slice . 2 }}
    - podSelector:
        matchLabels: {{- include "warren.selector" (list $root .) | nindent 10 }}
    {{- end }}
{{- end }}
{{- if .Values.networkPolicy.enabled }}
{{- range $component := list "gateway" "broker" "worker" "issuer" "redis" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "warren.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "warren.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- if eq $component "gateway" }}
    - ports: [{port: 8080}]
      from: {{- toYaml $.Values.networkPolicy.apiFrom | nindent 8 }}
    {{- include "warren.admit" (list $ 8080 "pools") | nindent 4 }}
    {{- else if eq $component "broker" }}
    {{- include "warren.admit" (list $ 7100 "gateway") | nindent 4 }}
    {{- include "warren.admit" (list $ 7200 "worker") | nindent 4 }}
    {{- else if eq $component "worker" }}
    {{- include "warren.admit" (list $ 7300 "broker") | nindent 4 }}
    {{- include "warren.admit" (list $ 7400 "gateway") | nindent 4 }}
    {{- else if eq $component "issuer" }}
    {{- include "warren.admit" (list $ 7500 "worker") | nindent 4 }}
    {{- else }}
    {{- include "warren.admit" (list $ 6379 "gateway" "broker") | nindent 4 }}
    {{- end }}
    {{- if and $.Values.networkPolicy.metricsFrom (has $component (list "gateway" "broker" "worker")) }}
    - ports: [{port: 9100}, {port: 9101}]
      from: {{- toYaml $.Values.networkPolicy.metricsFrom | nindent 8 }}
    {{- end }}
{{- end }}
{{- end }}
