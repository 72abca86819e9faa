apiVersion: batch/v1
kind: CronJob
metadata:
  name: classmark-retrain
spec:
  schedule: "17 3 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      # A run that hung would otherwise block every later one.
      activeDeadlineSeconds: 21600
      backoffLimit: 1
      # A retry waits until the last pod has really stopped.
      podReplacementPolicy: Failed
      template:
        metadata:
          labels:
            app.kubernetes.io/component: retraining
        spec:
          restartPolicy: Never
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
          containers:
            - name: retrain
              image: classmark
              # One model's failure fails the job, but the others are still pruned.
              command:
                - sh
                - -c
                - classmark retrain --all; status=$?; classmark models prune --keep 5 && exit $status
              resources:
                requests: {cpu: "2", memory: 4Gi, ephemeral-storage: 2Gi}
                limits: {cpu: "4", memory: 8Gi}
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
