apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - engines.yaml
  - gateway.yaml
images:
  - name: warmgate
    newName: warmgate # Where you have pushed the image.
    newTag: latest
# A change to the file gives the ConfigMap a new name, and so replaces the pods one at a time.
configMapGenerator:
  - name: warmgate
    files: [warmgate.yaml]
