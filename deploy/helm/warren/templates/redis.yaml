{{- if not .Values.redis.existingSecret }}
{{- $name := include "warren.name" . }}
{{- $self := list . "redis" }}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "warren.metadata" $self | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ $name }}-redis
  selector:
    matchLabels: {{- include "warren.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "warren.labels" $self | nindent 8 }}
    spec:
      {{- include "warren.controlPod" (list . "redis" .Values.redis) | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: redis
          {{- include "warren.unprivileged" . | nindent 10 }}
          command: [redis-server, /run/warren/redis/redis.conf]
          args: [
            --dir, /data,
            --appendonly, "yes",
            --appendfsync, always,
            --maxmemory-policy, noeviction,
            --save, ""
          ]
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 5
          resources: {{- toYaml .Values.redis.resources | nindent 12 }}
          volumeMounts:
            - {name: password, mountPath: /run/warren/redis, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - name: password
          secret: {secretName: {{ $name }}-redis, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.redis.storageClass }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.redis.storage }}}
---
apiVersion: v1
kind: Service
metadata: {{- include "warren.metadata" $self | nindent 2 }}
spec:
  selector: {{- include "warren.selector" $self | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
{{- end }}
