apiVersion: jetbrains.com/v1beta1
kind: TeamCity
metadata:
  name: ci
  namespace: staging
spec:
  image: jetbrains/teamcity-server:2025.07.2
  xmxPercentage: 60
  startupPropertiesConfig:
    teamcity.startup.maintenance: "false"
  mainNode:
    name: ci-main
    spec:
      requests: { cpu: 500m, memory: 2Gi }
      # The defaults wait a minute before they look.
      startupProbeSettings: { periodSeconds: 5, failureThreshold: 120 }
      readinessProbeSettings: { periodSeconds: 5 }
  dataDirVolumeClaim:
    name: ci-data
    volumeMount: { name: data, mountPath: /storage }
    spec:
      accessModes: [ReadWriteOnce]
      resources: { requests: { storage: 10Gi } }
  serviceList:
    - name: ci
      spec:
        selector: { app.kubernetes.io/name: ci }
        ports: [{ port: 80, targetPort: 8111 }]
