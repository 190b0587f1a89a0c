# For the Prometheus Operator. It is applied separately, since it needs the operator's resource types.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: socioscope
  namespace: socioscope
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {app.kubernetes.io/name: socioscope}
  podMetricsEndpoints:
    - {port: http, interval: 30s}
