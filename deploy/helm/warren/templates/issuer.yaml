{{- $name := include "warren.name" . }}
{{- $self := list . "issuer" }}
{{- $role := printf "%s:%s-issuer" .Release.Namespace $name }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "warren.metadata" $self | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role | quote }}
  labels: {{- include "warren.labels" $self | nindent 4 }}
rules:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role | quote }}
  labels: {{- include "warren.labels" $self | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-issuer, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "warren.metadata" $self | nindent 2 }}
spec:
  replicas: {{ .Values.issuer.replicas }}
  selector:
    matchLabels: {{- include "warren.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "warren.labels" $self | nindent 8 }}
    spec:
      {{- include "warren.controlPod" (list . "issuer" .Values.issuer) | nindent 6 }}
      serviceAccountName: {{ $name }}-issuer
      containers:
        - name: issuer
          {{- include "warren.unprivileged" . | nindent 10 }}
          command: [python3, /opt/warren/kubernetes/issuer.py]
          args:
            - --port=7500
            - --credentials=/run/warren/credentials
            - --account={{ $name }}-worker
            - --audience={{ $name }}-issuer
          ports:
            - {name: https, containerPort: 7500}
          readinessProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.issuer.resources | nindent 12 }}
          volumeMounts:
            - {name: credentials, mountPath: /run/warren/credentials, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: credentials
          secret: {secretName: {{ $name }}-issuer, defaultMode: 0440}
        - name: scratch
          emptyDir: {medium: Memory}
---
apiVersion: v1
kind: Service
metadata: {{- include "warren.metadata" $self | nindent 2 }}
spec:
  selector: {{- include "warren.selector" $self | nindent 4 }}
  ports:
    - {name: https, port: 7500, targetPort: https}
---
{{ include "warren.disruptionBudget" $self }}
