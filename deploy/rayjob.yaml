# The paper's example as a KubeRay job, on a cluster that starts with no workers.
# docs/clusters.md has the commands.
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
  entrypoint: netemu run /home/netemu/paper.yaml --actors per-sensor --out /results/paper --resume
  backoffLimit: 2
  runtimeEnvYAML: |
    env_vars:
      RAY_JOB_STOP_WAIT_TIME_S: "120" # or a stopped job has only 3 s to save its results
  # The cluster goes as soon as the job ends. ttlSecondsAfterFinished would keep all of it up for that long.
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    enableInTreeAutoscaling: true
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
              image: &image netemu:0.2.0 # built from deploy/Dockerfile; put your registry in front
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
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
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
