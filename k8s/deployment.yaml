apiVersion: apps/v1
kind: Deployment
metadata:
  name: classmark
spec:
  # The autoscaler owns `replicas`.
  selector:
    matchLabels:
      app.kubernetes.io/component: service
  strategy:
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}
  template:
    metadata:
      labels:
        app.kubernetes.io/component: service
    spec:
      serviceAccountName: classmark
      # The Service's own variables would start with CLASSMARK_, as settings do.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: home
          emptyDir: {sizeLimit: 4Gi}
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/component: service
      # The pause before SIGTERM, then the minute that requests have to finish, and a margin.
      terminationGracePeriodSeconds: 80
      containers:
        - name: classmark
          image: classmark-serving
          args: [serve, --host, 0.0.0.0, --workers, "1"]
          ports:
            - {name: http, containerPort: 8000}
          resources:
            requests: {cpu: "1", memory: 1Gi, ephemeral-storage: 1Gi}
            limits: {cpu: "2", memory: 2Gi}
          # Only readiness asks about models: no restart would mend a bucket or a bad version.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # Proxies go on sending requests until they hear that the pod is leaving.
            preStop:
              sleep: {seconds: 10}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/classmark}
            - {name: tmp, mountPath: /tmp}
          envFrom:
            - configMapRef: {name: classmark}
            - secretRef: {name: classmark-aws, optional: true}
          env:
            # A blank or local database or registry stops the start.
            - {name: CLASSMARK_REQUIRE_SHARED, value: "true"}
            - name: CLASSMARK_DATABASE
              valueFrom:
                secretKeyRef: {name: classmark, key: CLASSMARK_DATABASE}
            - name: CLASSMARK_REGISTRY
              valueFrom:
                secretKeyRef: {name: classmark, key: CLASSMARK_REGISTRY}
            - name: CLASSMARK_PREDICT_KEYS
              valueFrom:
                secretKeyRef: {name: classmark, key: CLASSMARK_PREDICT_KEYS}
            - name: CLASSMARK_FEEDBACK_KEYS
              valueFrom:
                secretKeyRef: {name: classmark, key: CLASSMARK_FEEDBACK_KEYS}
            - name: CLASSMARK_ADMIN_KEYS
              valueFrom:
                secretKeyRef: {name: classmark, key: CLASSMARK_ADMIN_KEYS, optional: true}
