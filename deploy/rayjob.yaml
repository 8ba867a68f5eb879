# The paper's example as a KubeRay job. docs/clusters.md has the commands.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: netemu-results
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 5Gi}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: netemu
spec:
  # With --resume, a second try goes on from the last checkpoint.
  entrypoint: netemu run /home/netemu/paper.yaml --out /results/paper --resume
  backoffLimit: 2
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 3600
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token # KubeRay makes the secret
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams:
        num-cpus: "0" # the driver runs here, and the actors on the workers
        disable-usage-stats: "true"
      template:
        spec:
          securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
          containers:
            - name: head
              image: &image netemu:0.1.0 # built from deploy/Dockerfile; put your registry in front
              env: &quiet
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
                - {name: RAY_USAGE_STATS_REPORT_URL, value: none}
              resources:
                limits: {cpu: "1", memory: 4Gi}
              volumeMounts:
                - {name: results, mountPath: /results}
          volumes:
            - name: results
              persistentVolumeClaim: {claimName: netemu-results}
    workerGroupSpecs:
      - groupName: sensors
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            securityContext: {runAsNonRoot: true, runAsUser: 1000}
            containers:
              - name: worker
                image: *image
                env: *quiet
                resources:
                  limits: {cpu: "2", memory: 4Gi}
