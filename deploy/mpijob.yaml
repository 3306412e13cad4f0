# Fine-tunes a model on four pods, with Kubeflow's MPI Operator. See docs/distributed.md.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: skiff-tune
spec:
  mpiImplementation: MPICH
  slotsPerWorker: 1 # one rank in each pod, which uses all the pod's cores
  sshAuthMountPath: /home/mpiuser/.ssh
  launcherCreationPolicy: WaitForWorkersReady
  runPolicy:
    backoffLimit: 5 # each new try resumes from the checkpoint in the output folder
    cleanPodPolicy: Running
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: OnFailure
      template:
        spec:
          containers:
            - name: launcher
              image: skiff-mpi # the name under which you pushed deploy/mpi.Dockerfile's image
              # These go to the image's entry point, which first waits for the workers' names to resolve.
              args:
                - mpiexec
                - -n
                - "4"
                - skiff
                - tune
                - --model=/data/model
                - --data=/data/train.csv
                - --output=/data/tuned
              securityContext: {runAsUser: 1000}
              resources:
                requests: {cpu: 250m, memory: 256Mi}
    Worker:
      replicas: 4
      template:
        spec:
          securityContext: {fsGroup: 1000}
          containers:
            - name: worker
              image: skiff-mpi
              args: [/usr/sbin/sshd, -De, -f, /home/mpiuser/.sshd_config]
              securityContext: {runAsUser: 1000}
              readinessProbe:
                tcpSocket: {port: 2222}
              resources:
                requests: {cpu: "4", memory: 8Gi}
                limits: {cpu: "4", memory: 8Gi}
              volumeMounts:
                - {name: data, mountPath: /data}
          volumes:
            - name: data # every rank reads the model and the rows, so the claim must be ReadWriteMany
              persistentVolumeClaim: {claimName: skiff-data}
