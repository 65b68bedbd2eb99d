# The training Job writes bundles here, and every replica picks them up.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: sepnet-models
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 5Gi }
