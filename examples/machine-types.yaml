machineTypes:
  - name: dgx-b200
    cpus: 224
    memoryGb: 2048
    gpu: nvidia-b200
    gpus: 8
    localSsds: 8
    localSsdGb: 3840
