# For the Prometheus Operator.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: warmgate
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: warmgate}
  podMetricsEndpoints:
    - port: admin
      # The Operator gives each target an `endpoint` label, which would displace Warmgate's own.
      relabelings:
        - {action: labeldrop, regex: endpoint}
      # authorization: {credentials: {name: SECRET, key: KEY}}
