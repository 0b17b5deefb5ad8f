{{- $name := include "warren.name" . }}
{{- $self := list . "worker" }}
# It has no rights. Its token only tells the issuer which node a pod is on.
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "warren.metadata" $self | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "warren.metadata" $self | nindent 2 }}
spec:
  updateStrategy:
    # Only one worker can have a node's state directory.
    rollingUpdate: {maxSurge: 0, maxUnavailable: {{ .Values.worker.maxUnavailable }}}
  selector:
    matchLabels: {{- include "warren.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "warren.labels" $self | nindent 8 }}
      {{- include "warren.scrapeAnnotations" . | nindent 6 }}
    spec:
      {{- include "warren.anyPod" . | nindent 6 }}
      serviceAccountName: {{ $name }}-worker
      # A pid namespace of the pod's own would end every VM with the worker.
      hostPID: true
      terminationGracePeriodSeconds: {{ add .Values.worker.drainSeconds 30 }}
      {{- with .Values.worker.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      nodeSelector:
        kubernetes.io/arch: amd64
        {{ .Values.worker.nodeLabel | quote }}: "true"
      {{- $taint := dict "key" .Values.worker.nodeLabel "operator" "Exists" }}
      tolerations: {{- toYaml (append .Values.worker.tolerations $taint) | nindent 8 }}
      initContainers:
        - name: enroll
          {{- include "warren.unprivileged" . | nindent 10 }}
          command: [python3, /opt/warren/kubernetes/enroll.py]
          args:
            - --issuer={{ $name }}-issuer:7500
            - --authority=/run/warren/enrollment/worker-ca.pem
            - --token=/run/warren/enrollment/token
            - --into=/run/warren/credentials
          resources: {{- toYaml .Values.issuer.resources | nindent 12 }}
          volumeMounts:
            - {name: enrollment, mountPath: /run/warren/enrollment, readOnly: true}
            - {name: credentials, mountPath: /run/warren/credentials}
        - name: images
          image: {{ include "warren.workerImage" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/opt/warren/kubernetes/stock-images]
          args: [unpack, /opt/warren/images, /var/lib/warren/cache]
          # As the worker is, so that SELinux lets it write to the node's folder.
          securityContext: {privileged: true, runAsUser: 0, readOnlyRootFilesystem: true}
          resources: {{- toYaml .Values.worker.resources | nindent 12 }}
          volumeMounts:
            - {name: state, mountPath: /var/lib/warren}
        # A sidecar stops after the worker, so sandboxes keep their network during a drain.
        - name: egress
          restartPolicy: Always
          {{- include "warren.unprivileged" . | nindent 10 }}
          command: [warren-egress]
          {{- $egress := dict "egress_socket" "/run/warren/egress/socket" "metrics_listen" "0.0.0.0:9101" }}
          {{- include "warren.settings" (list . .Values.egress $egress) | nindent 10 }}
          ports:
            - {name: egress-metrics, containerPort: 9101}
          {{- include "warren.probes" "egress-metrics" | nindent 10 }}
          resources: {{- toYaml .Values.egress.resources | nindent 12 }}
          volumeMounts:
            - {name: egress, mountPath: /run/warren/egress}
      containers:
        - name: worker
          image: {{ include "warren.workerImage" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext: {privileged: true, runAsUser: 0, readOnlyRootFilesystem: true}
          command: [warren-worker]
          {{- $settings := dict
                "credentials" "/run/warren/credentials"
                "node_name" "$(NODE_NAME)"
                "advertise" "$(POD_IP)"
                "join" (include "warren.brokers" (list . 7200))
                "order_listen" "tcp://0.0.0.0:7300"
                "stream_listen" "tcp://0.0.0.0:7400"
                "egress_socket" "/run/warren/egress/socket"
                "cache" "/var/lib/warren/cache"
                "state_dir" "/var/lib/warren/worker"
                "drain_on_stop" (printf "%ds" (int .Values.worker.drainSeconds)) }}
          {{- include "warren.settings" (list . .Values.worker $settings) | nindent 10 }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          ports:
            - {name: orders, containerPort: 7300}
            - {name: streams, containerPort: 7400}
            - {name: metrics, containerPort: 9100}
          {{- include "warren.probes" "metrics" | nindent 10 }}
          resources: {{- toYaml .Values.worker.resources | nindent 12 }}
          volumeMounts:
            - {name: credentials, mountPath: /run/warren/credentials, readOnly: true}
            - {name: egress, mountPath: /run/warren/egress}
            # One mount for the cache and the state, which hard links join.
            - {name: state, mountPath: /var/lib/warren}
            - {name: uids, mountPath: /run/warren-uids}
            # VMMs move to cgroups outside the pod's, which is emptied when the pod goes.
            - {name: cgroups, mountPath: /sys/fs/cgroup}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: enrollment
          projected:
            sources:
              - secret: {name: {{ $name }}-trust}
              - serviceAccountToken: {path: token, audience: {{ $name }}-issuer, expirationSeconds: 600}
        - name: credentials
          emptyDir: {medium: Memory}
        - name: egress
          emptyDir: {medium: Memory}
        - name: state
          hostPath: {path: {{ .Values.worker.hostPath | quote }}, type: DirectoryOrCreate}
        - name: uids
          hostPath: {path: /run/warren-uids, type: DirectoryOrCreate}
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: scratch
          emptyDir: {}
