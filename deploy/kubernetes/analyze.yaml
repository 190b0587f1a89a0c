# The analyser owns the store and serves the page. There is only ever one.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: socioscope-analyze
spec:
  replicas: 1
  strategy: {type: Recreate} # the store has one writer
  selector:
    matchLabels: {app.kubernetes.io/component: analyze}
  template:
    metadata:
      labels: {app.kubernetes.io/component: analyze}
    spec:
      containers:
        - name: socioscope
          image: socioscope
          args: [run, $(SOURCE), --role, analyze]
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: state, mountPath: /var/lib/socioscope}
      volumes:
        - name: state
          persistentVolumeClaim: {claimName: socioscope-state}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: socioscope-state
spec:
  accessModes: [ReadWriteOnce] # block storage: SQLite is not safe on NFS
  resources:
    requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: socioscope
spec:
  selector: {app.kubernetes.io/component: analyze}
  # No other replica could take over, and the page says what is wrong.
  publishNotReadyAddresses: true
  ports:
    - {name: http, port: 8750, targetPort: http}
