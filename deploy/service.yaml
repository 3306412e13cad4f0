apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: minilm
  annotations:
    serving.kserve.io/deploymentMode: Standard # Knative drains by itself, and refuses the two settings below
spec:
  predictor:
    minReplicas: 1
    maxReplicas: 8
    # Longer than the server's --timeout, so that a pod can answer all that it has.
    terminationGracePeriodSeconds: 70
    model:
      runtime: skiff
      modelFormat: {name: huggingface}
      protocolVersion: v2
      storageUri: hf://sentence-transformers/all-MiniLM-L6-v2
      lifecycle:
        preStop:
          sleep: {seconds: 5} # until no new connection is sent here
