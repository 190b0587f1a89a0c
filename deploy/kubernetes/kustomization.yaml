# The two roles, on a Kafka cluster of your own. See docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: socioscope

resources:
  - count.yaml
  - analyze.yaml

patches:
  - path: pod.yaml
    target: {kind: Deployment}

labels:
  - pairs: {app.kubernetes.io/name: socioscope}
    includeSelectors: true

images:
  - name: socioscope
    newName: registry.example.org/socioscope
    newTag: 0.1.0

configMapGenerator:
  - name: socioscope-source
    literals: [SOURCE=kafka://kafka:9092/posts]
  - name: socioscope-config
    files: [socioscope.toml]
