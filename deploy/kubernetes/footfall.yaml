# One server with the built-in log. Set the image to where you pushed it.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: footfall
spec:
  # A second replica would be a second, separate log. For more, use Kafka.
  replicas: 1
  serviceName: footfall-admin
  selector:
    matchLabels: { app.kubernetes.io/name: footfall }
  template:
    metadata:
      labels: { app.kubernetes.io/name: footfall }
    spec:
      automountServiceAccountToken: false
      # These would be FOOTFALL_ variables, which are settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: footfall
          image: registry.example/footfall:latest
          envFrom:
            # FOOTFALL_ADMIN_TOKEN, and any other secret.
            - secretRef: { name: footfall }
          ports:
            - { name: public, containerPort: 8080 }
            - { name: admin, containerPort: 8081 }
          # The listeners open once the journal is replayed.
          startupProbe:
            httpGet: { path: /healthz, port: admin }
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            timeoutSeconds: 5
          resources:
            # No limits: the page cache that holds the tail counts against them.
            requests: { cpu: "1", memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 100Gi }
---
# Point the Ingress here.
apiVersion: v1
kind: Service
metadata:
  name: footfall
spec:
  selector: { app.kubernetes.io/name: footfall }
  ports:
    - { name: public, port: 8080, targetPort: public }
---
apiVersion: v1
kind: Service
metadata:
  name: footfall-admin
spec:
  clusterIP: None
  # A server with a full disk is not ready, and must still be read and managed.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: footfall }
  ports:
    - { name: admin, port: 8081, targetPort: admin }
