{{- if .Values.metrics.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "warren.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml (merge (dict) .Values.metrics.podMonitorLabels (include "warren.labels" (list . "metrics") | fromYaml)) | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: warren
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  podMetricsEndpoints:
    - port: metrics
    - port: egress-metrics
{{- end }}
