{{/* What every name begins with. */}}
{{- define "warren.name" -}}
{{- $name := ternary .Release.Name (printf "%s-warren" .Release.Name) (contains "warren" .Release.Name) -}}
{{- if gt (len $name) 44 }}{{ fail (printf "`%s` is over 44 characters: shorten the release's name" $name) }}{{ end -}}
{{- $name -}}
{{- end }}

{{- define "warren.image" -}}
{{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
{{- end }}

{{- define "warren.workerImage" -}}
{{ printf "%s:%s" .Values.image.workerRepository (.Values.image.tag | default .Chart.AppVersion) | quote }}
{{- end }}

{{/* Takes (list $ COMPONENT), as do the next three. */}}
{{- define "warren.selector" -}}
app.kubernetes.io/name: warren
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "warren.labels" -}}
{{ include "warren.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "warren.metadata" -}}
name: {{ include "warren.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "warren.labels" . | nindent 2 }}
{{- end }}

{{- define "warren.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "warren.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "warren.selector" . | nindent 6 }}
{{- end }}

{{- define "warren.scrapeAnnotations" -}}
{{- if .Values.metrics.annotations -}}
annotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: "9100"
{{- end }}
{{- end }}

{{- define "warren.anyPod" -}}
# Its variables would begin with WARREN_, as settings do.
enableServiceLinks: false
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Every pod but the worker's. Takes (list $ COMPONENT VALUES). */}}
{{- define "warren.controlPod" -}}
{{- $root := index . 0 -}}
{{- $values := index . 2 -}}
{{ include "warren.anyPod" $root }}
securityContext:
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
nodeSelector: {{- toYaml (merge (dict "kubernetes.io/arch" "amd64") $values.nodeSelector) | nindent 2 }}
tolerations: {{- toYaml $values.tolerations | nindent 2 }}
affinity:
  {{- if $root.Values.dedicatedWorkerNodes }}
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: {{ $root.Values.worker.nodeLabel | quote }}, operator: DoesNotExist}
  {{- end }}
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels: {{- include "warren.selector" (list $root (index . 1)) | nindent 14 }}
{{- end }}

{{/* A container of the small image, with no privilege. */}}
{{- define "warren.unprivileged" -}}
image: {{ include "warren.image" . }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* A daemon's flags and variables. Takes (list $ VALUES THE_CHART'S_SETTINGS). */}}
{{- define "warren.settings" -}}
{{- $root := index . 0 -}}
{{- $values := index . 1 -}}
{{- $all := merge (dict) (index . 2) (dict "log_level" $root.Values.log.level "log_format" $root.Values.log.format "metrics_listen" "0.0.0.0:9100") -}}
{{- range $name, $value := $values.settings }}
  {{- if hasKey $all $name }}{{ fail (printf "settings.%s is set by the chart: see values.yaml" $name) }}{{ end }}
  {{- /* YAML's numbers are floats here, which would be printed as 5e+06. */}}
  {{- $_ := set $all $name (kindIs "float64" $value | ternary (int64 $value) $value) }}
{{- end -}}
args:
  {{- range $name, $value := $all }}
  - {{ printf "--%s=%v" (replace "_" "-" $name) $value | quote }}
  {{- end }}
{{- with $values.settingsSecret }}
envFrom:
  - secretRef: {name: {{ . | quote }}}
{{- end }}
{{- end }}

{{/* Takes a port's name. */}}
{{- define "warren.probes" -}}
startupProbe:
  httpGet: {path: /livez, port: {{ . }}}
  periodSeconds: 1
  failureThreshold: 300
livenessProbe:
  httpGet: {path: /livez, port: {{ . }}}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: {{ . }}}
  periodSeconds: 5
  timeoutSeconds: 3
{{- end }}

{{/* Every broker's address. Takes (list $ PORT). */}}
{{- define "warren.brokers" -}}
{{- $root := first . -}}
{{- $port := last . -}}
{{- range $n := until (int $root.Values.broker.replicas) -}}
{{ if $n }},{{ end }}tcp://{{ include "warren.name" $root }}-broker-{{ $n }}:{{ $port }}
{{- end -}}
{{- end }}

{{/* The variables that lead to Redis and the blob store. */}}
{{- define "warren.stores" -}}
- name: WARREN_REDIS
  valueFrom:
    secretKeyRef:
      name: {{ .Values.redis.existingSecret | default (printf "%s-redis" (include "warren.name" .)) | quote }}
      key: url
{{- with .Values.s3 }}
{{- if .bucket }}
{{- $secret := required "s3.bucket needs s3.existingSecret" .existingSecret }}
- {name: WARREN_BLOB_STORE, value: {{ printf "s3://%s/%s" .bucket .prefix | quote }}}
- {name: WARREN_S3_REGION, value: {{ .region | quote }}}
{{- with .endpoint }}
- {name: WARREN_S3_ENDPOINT, value: {{ . | quote }}}
{{- end }}
- name: WARREN_S3_ACCESS_KEY
  valueFrom:
    secretKeyRef: {name: {{ $secret | quote }}, key: access-key}
- name: WARREN_S3_SECRET_KEY
  valueFrom:
    secretKeyRef: {name: {{ $secret | quote }}, key: secret-key}
{{- else if or .endpoint .existingSecret }}
{{- fail "s3.endpoint and s3.existingSecret need s3.bucket" }}
{{- end }}
{{- end }}
{{- end }}
