# For KEDA. Add this file to kustomization.yaml once the names in it are yours.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: engine
spec:
  scaleTargetRef: {name: engine} # Your engines' Deployment.
  minReplicaCount: 0
  maxReplicaCount: 8
  pollingInterval: 5
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus:9090
        # Each gateway of a cluster states the whole need. Without `cluster`, use sum.
        query: max(warmgate_route_replicas_needed{route="*", role="both"})
        threshold: "1"
