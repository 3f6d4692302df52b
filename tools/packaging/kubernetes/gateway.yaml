apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: warmgate
spec:
  serviceName: warmgate-pods
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: warmgate}
  template:
    metadata:
      labels: {app.kubernetes.io/name: warmgate}
    spec:
      # The pause before the stop, the config's `drain`, and time to close the journal.
      terminationGracePeriodSeconds: 80
      serviceAccountName: warmgate
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch # Or each start would open the journal's files to the group.
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: warmgate
          image: warmgate
          args: [serve, -c, /etc/warmgate/warmgate.yaml]
          envFrom:
            - secretRef: {name: warmgate}
          ports:
            - {name: http, containerPort: 8080}
            - {name: admin, containerPort: 8081}
          # After a crash, the journal is mended before anything is answered.
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
          lifecycle:
            # New calls come until every node has heard that the pod is going.
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/warmgate, readOnly: true}
            - {name: journal, mountPath: /var/lib/warmgate}
      volumes:
        - name: config
          configMap: {name: warmgate}
  volumeClaimTemplates:
    - metadata:
        name: journal
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
# For applications.
apiVersion: v1
kind: Service
metadata:
  name: warmgate
spec:
  selector: {app.kubernetes.io/name: warmgate}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
# For Prometheus, which must reach each pod.
apiVersion: v1
kind: Service
metadata:
  name: warmgate-pods
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: warmgate}
  ports:
    - {name: admin, port: 8081, targetPort: admin}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: warmgate
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: warmgate}
