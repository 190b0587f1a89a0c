# Counting workers keep no state. More replicas than the topic has partitions stand idle.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: socioscope-count
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: count}
  template:
    metadata:
      labels: {app.kubernetes.io/component: count}
    spec:
      containers:
        - name: socioscope
          image: socioscope
          args: [run, $(SOURCE), --role, count]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 1Gi}
