apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - engines.yaml
  - gateway.yaml
  - rbac.yaml
images:
  - name: warmgate
    newName: warmgate # Where you have pushed the image.
    newTag: latest
# The ConfigMap keeps its name, so the running gateways reload it.
generatorOptions: {disableNameSuffixHash: true}
configMapGenerator:
  - name: warmgate
    files: [warmgate.yaml]
