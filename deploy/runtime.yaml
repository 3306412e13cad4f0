apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: skiff
spec:
  annotations: # with SKIFF_API_KEY set, the scraper must bring the key
    prometheus.kserve.io/port: "8080"
    prometheus.kserve.io/path: /metrics
  supportedModelFormats:
    - name: onnx
    - name: paddle
    - name: mnn
    - name: huggingface
  protocolVersions: [v2]
  containers:
    - name: kserve-container
      image: skiff # the name under which you pushed deploy/Dockerfile's image
      # KServe fills in the service's name, and downloads its storageUri to this folder.
      args: ["{{.Name}}=/mnt/models"]
      ports:
        - containerPort: 8080
          protocol: TCP
      readinessProbe:
        httpGet: {path: /v2/health/ready, port: 8080}
      resources:
        requests: {cpu: "2", memory: 2Gi}
        limits: {cpu: "2", memory: 2Gi}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        runAsNonRoot: true
