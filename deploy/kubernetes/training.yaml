# Trains on what /data/train.toml names, from a claim of yours called sepnet-data.
apiVersion: batch/v1
kind: Job
metadata:
  name: sepnet-train
spec:
  backoffLimit: 2
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: train
          image: sepnet:trainer
          # A pod that was evicted carries on from its checkpoint.
          args: [train, /data/train.toml, --out, /models/model, --resume]
          resources:
            requests: { cpu: "2", memory: 4Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data, readOnly: true }
            - { name: models, mountPath: /models }
      volumes:
        - name: data
          persistentVolumeClaim: { claimName: sepnet-data }
        - name: models
          persistentVolumeClaim: { claimName: sepnet-models }
