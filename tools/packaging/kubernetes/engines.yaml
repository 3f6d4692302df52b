# Warmgate watches its EndpointSlices, and calls each engine directly.
apiVersion: v1
kind: Service
metadata:
  name: engines
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: engine # The label of your engines' pods.
  ports:
    - {name: http, port: 8000}
