{{- /* A job makes the Secrets, so that they are neither in Helm's records nor removed with the
       release. Its rights last only while it runs. */}}
{{- define "warren.secretsHook" -}}
{{ include "warren.metadata" (list (first .) "secrets") }}
annotations:
  helm.sh/hook: pre-install,pre-upgrade
  helm.sh/hook-weight: {{ last . | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- $name := include "warren.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "warren.secretsHook" (list . 0) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "warren.secretsHook" (list . 0) | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
    resourceNames:
      {{- range list "root" "api-key" "gateway" "broker" "issuer" "trust" "redis" }}
      - {{ $name }}-{{ . }}
      {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "warren.secretsHook" (list . 1) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-secrets}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-secrets, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "warren.secretsHook" (list . 2) | nindent 2 }}
spec:
  template:
    metadata:
      labels: {{- include "warren.labels" (list . "secrets") | nindent 8 }}
    spec:
      {{- include "warren.controlPod" (list . "secrets" .Values.issuer) | nindent 6 }}
      serviceAccountName: {{ $name }}-secrets
      restartPolicy: Never
      containers:
        - name: secrets
          {{- include "warren.unprivileged" . | nindent 10 }}
          command: [python3, /opt/warren/kubernetes/make_secrets.py, {{ $name }}]
          resources: {{- toYaml .Values.issuer.resources | nindent 12 }}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: scratch
          emptyDir: {medium: Memory}
