# What the pods of both roles have in common, as a patch on each Deployment.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: either-role
spec:
  template:
    spec:
      # Service links would set SOCIOSCOPE_PORT and the like, which are refused as unknown settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: socioscope
          env:
            - name: SOCIOSCOPE_CONFIG
              value: /etc/socioscope/socioscope.toml
          envFrom:
            - configMapRef: {name: socioscope-source}
            - secretRef: {name: socioscope}
          ports:
            - {name: http, containerPort: 8750}
          # A role answers only once it has reached the brokers.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/socioscope, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: socioscope-config}
        - name: tmp
          emptyDir: {}
