{{- /* Not a hook: a pool may have to wait for a node, or for its template's build. A Job cannot be
       changed, so each is named by the digest of what it does. */}}
{{- define "warren.poolJob" -}}
{{- $root := first . -}}
{{- $pool := last . -}}
{{- $name := include "warren.name" $root -}}
backoffLimit: 250 # about a day, as the pauses grow to six minutes
template:
  metadata:
    labels: {{- include "warren.labels" (list $root "pools") | nindent 6 }}
  spec:
    {{- include "warren.controlPod" (list $root "pools" $root.Values.issuer) | nindent 4 }}
    automountServiceAccountToken: false
    restartPolicy: OnFailure
    containers:
      - name: pool
        {{- include "warren.unprivileged" $root | nindent 8 }}
        command: [warren, template, pool]
        args:
          - {{ $pool.template | quote }}
          - {{ $pool.size | quote }}
          {{- with $pool.cpus }}
          - --cpus={{ . }}
          {{- end }}
          {{- with $pool.memory }}
          - --memory={{ . }}
          {{- end }}
        env:
          - {name: WARREN_URL, value: "http://{{ $name }}-gateway:8080"}
          - name: WARREN_API_KEY
            valueFrom:
              secretKeyRef: {name: {{ $name }}-api-key, key: key}
        resources: {{- toYaml $root.Values.issuer.resources | nindent 10 }}
{{- end }}
{{- range .Values.pools.templates }}
{{- $spec := include "warren.poolJob" (list $ .) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "warren.name" $ }}-pool-{{ sha256sum $spec | trunc 10 }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "warren.labels" (list $ "pools") | nindent 4 }}
spec: {{- $spec | nindent 2 }}
{{- end }}
