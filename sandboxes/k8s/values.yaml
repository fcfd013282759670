# Your cluster, for -T sandbox=k8s: export MLEBENCH_K8S_VALUES=sandboxes/k8s/values.yaml
# CPUs, memory, GPUs, the image and the network are task arguments. docs/reference/python.md explains each key.

claim: mlebench-data

# Where the machine that runs Inspect sees the top of that claim. The default is the data folder.
# mountedAt: /mnt/mlebench

# `baseline` suits a namespace that forbids NET_ADMIN, and logs the closed network as unenforced.
podSecurity: privileged

# nodeSelector: { nvidia.com/gpu.product: NVIDIA-A10 }
tolerations:
  - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }

# runtimeClassName: nvidia
# imagePullSecrets: [{ name: registry }]
# disk: 500Gi
# priorityClassName: batch
# gpuResource: nvidia.com/gpu
# abandonedAfterSeconds: 3600
