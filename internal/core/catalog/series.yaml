# Machine types that differ only in size. In a name, # stands for the vCPUs, and each entry of memoryGb, gpus and
# localSsds belongs to the entry of cpus in the same place. A local SSD is 375 GB unless localSsdGb says otherwise.
series:
  - {name: a2-ultragpu-1g-nolssd, cpus: [12], memoryGb: [170], gpu: nvidia-a100-80gb, gpus: [1]}
  - {name: a2-ultragpu-2g-nolssd, cpus: [24], memoryGb: [340], gpu: nvidia-a100-80gb, gpus: [2]}
  - {name: a2-ultragpu-4g-nolssd, cpus: [48], memoryGb: [680], gpu: nvidia-a100-80gb, gpus: [4]}
  - {name: a2-ultragpu-8g-nolssd, cpus: [96], memoryGb: [1360], gpu: nvidia-a100-80gb, gpus: [8]}
  - {name: a3-edgegpu-8g, cpus: [208], gbPerCpu: 9, gpu: nvidia-h100-80gb, gpus: [8], localSsds: [16]}
  - {name: a3-edgegpu-8g-nolssd, cpus: [208], gbPerCpu: 9, gpu: nvidia-h100-80gb, gpus: [8]}
  - {name: a3-highgpu-1g-nolssd, cpus: [26], gbPerCpu: 9, gpu: nvidia-h100-80gb, gpus: [1]}
  - {name: a3-highgpu-2g-nolssd, cpus: [52], gbPerCpu: 9, gpu: nvidia-h100-80gb, gpus: [2]}
  - {name: a3-highgpu-4g-nolssd, cpus: [104], gbPerCpu: 9, gpu: nvidia-h100-80gb, gpus: [4]}
  - {name: a3-highgpu-8g-nolssd, cpus: [208], gbPerCpu: 9, gpu: nvidia-h100-80gb, gpus: [8]}
  - {name: a3-megagpu-8g-nolssd, cpus: [208], gbPerCpu: 9, gpu: nvidia-h100-mega-80gb, gpus: [8]}
  - {name: a3-ultragpu-8g-nolssd, cpus: [224], memoryGb: [2952], gpu: nvidia-h200-141gb, gpus: [8]}
  - {name: a4-highgpu-8g-nolssd, cpus: [224], memoryGb: [3968], gpu: nvidia-b200, gpus: [8]}
  - {name: a4x-highgpu-4g-nolssd, cpus: [140], memoryGb: [884], gpu: nvidia-gb200, gpus: [4], arm: true, keepsFailedHosts: true}
  - {name: a5x-highgpu-4g-metal, cpus: [176], memoryGb: [1440], gpu: nvidia-vr200, gpus: [4], localSsds: [4], localSsdGb: 12000, arm: true}

  - {name: c2-standard-#, cpus: [4, 8, 16, 30, 60], gbPerCpu: 4, attachableSsds: 8}
  - {name: c2d-highcpu-#, cpus: &c2d [2, 4, 8, 16, 32, 56, 112], gbPerCpu: 2, attachableSsds: 8}
  - {name: c2d-standard-#, cpus: *c2d, gbPerCpu: 4, attachableSsds: 8}
  - {name: c2d-highmem-#, cpus: *c2d, gbPerCpu: 8, attachableSsds: 8}

  - {name: c3-highcpu-#, cpus: &c3 [4, 8, 22, 44, 88, 176], gbPerCpu: 2}
  - {name: c3-standard-#, cpus: *c3, gbPerCpu: 4}
  - {name: c3-highmem-#, cpus: *c3, gbPerCpu: 8}
  - {name: c3-standard-#-lssd, cpus: *c3, gbPerCpu: 4, localSsds: [1, 2, 4, 8, 16, 32]}
  - {name: c3-highcpu-#-metal, cpus: [192], memoryGb: [512]}
  - {name: c3-standard-#-metal, cpus: [192], gbPerCpu: 4}
  - {name: c3-highmem-#-metal, cpus: [192], gbPerCpu: 8}
  - {name: c3d-highcpu-#, cpus: &c3d [4, 8, 16, 30, 60, 90, 180, 360], memoryGb: [8, 16, 32, 59, 118, 177, 354, 708]}
  - {name: c3d-standard-#, cpus: *c3d, gbPerCpu: 4}
  - {name: c3d-highmem-#, cpus: *c3d, gbPerCpu: 8}
  - {name: c3d-standard-#-lssd, cpus: &c3dl [8, 16, 30, 60, 90, 180, 360], gbPerCpu: 4, localSsds: &c3ds [1, 1, 2, 4, 8, 16, 32]}
  - {name: c3d-highmem-#-lssd, cpus: *c3dl, gbPerCpu: 8, localSsds: *c3ds}

  - {name: c4-highcpu-#, cpus: &c4 [2, 4, 8, 16, 24, 32, 48, 96, 144, 192, 288], gbPerCpu: 2}
  - {name: c4-standard-#, cpus: *c4, memoryGb: [7, 15, 30, 60, 90, 120, 180, 360, 540, 720, 1080]}
  - {name: c4-highmem-#, cpus: *c4, memoryGb: [15, 31, 62, 124, 186, 248, 372, 744, 1116, 1488, 2232]}
  - {name: c4-standard-#-lssd, cpus: &c4l [4, 8, 16, 24, 32, 48, 96, 144, 192, 288], gbPerCpu: 3.75, localSsds: &c4s [1, 1, 2, 4, 5, 8, 16, 24, 32, 48]}
  - {name: c4-highmem-#-lssd, cpus: *c4l, gbPerCpu: 7.75, localSsds: *c4s}
  - {name: c4-standard-#-metal, cpus: [288], gbPerCpu: 3.75}
  - {name: c4-highmem-#-metal, cpus: [288], gbPerCpu: 7.75}
  - {name: c4-standard-#-lssd-metal, cpus: [288], gbPerCpu: 3.75, localSsds: [6], localSsdGb: 3000}
  - {name: c4-highmem-#-lssd-metal, cpus: [288], gbPerCpu: 7.75, localSsds: [6], localSsdGb: 3000}
  - {name: c4a-highcpu-#, cpus: &c4a [1, 2, 4, 8, 16, 32, 48, 64, 72], gbPerCpu: 2, arm: true}
  - {name: c4a-standard-#, cpus: *c4a, gbPerCpu: 4, arm: true}
  - {name: c4a-highmem-#, cpus: *c4a, gbPerCpu: 8, arm: true}
  - {name: c4a-standard-#-lssd, cpus: &c4al [4, 8, 16, 32, 48, 64, 72], gbPerCpu: 4, localSsds: &c4as [1, 2, 4, 6, 10, 14, 16], arm: true}
  - {name: c4a-highmem-#-lssd, cpus: *c4al, gbPerCpu: 8, localSsds: *c4as, arm: true}
  - {name: c4a-highmem-#-metal, cpus: [96], gbPerCpu: 8, arm: true}
  - {name: c4d-highcpu-#, cpus: &c4d [2, 4, 8, 16, 32, 48, 64, 96, 192, 384], memoryGb: [3, 7, 15, 30, 60, 90, 120, 180, 360, 720]}
  - {name: c4d-standard-#, cpus: *c4d, memoryGb: [7, 15, 31, 62, 124, 186, 248, 372, 744, 1488]}
  - {name: c4d-highmem-#, cpus: *c4d, memoryGb: [15, 31, 63, 126, 252, 378, 504, 756, 1512, 3024]}
  - {name: c4d-standard-#-lssd, cpus: &c4dl [8, 16, 32, 48, 64, 96, 192, 384], gbPerCpu: 3.875, localSsds: &c4ds [1, 1, 2, 4, 6, 8, 16, 32]}
  - {name: c4d-highmem-#-lssd, cpus: *c4dl, gbPerCpu: 7.875, localSsds: *c4ds}
  - {name: c4d-highcpu-#-metal, cpus: [384], gbPerCpu: 2}
  - {name: c4d-standard-#-metal, cpus: [384], gbPerCpu: 4}
  - {name: c4d-highmem-#-metal, cpus: [384], gbPerCpu: 8}
  - {name: c4n-highcpu-#, cpus: &c4n [2, 4, 8, 16, 24, 48, 96, 192], gbPerCpu: 2}
  - {name: c4n-standard-#, cpus: *c4n, memoryGb: [7, 15, 30, 60, 90, 180, 360, 720]}
  - {name: c4n-highmem-#, cpus: *c4n, memoryGb: [15, 31, 62, 124, 186, 372, 744, 1488]}
  - {name: c4n-standard-#-lssd, cpus: &c4nl [4, 8, 16, 24, 48, 96, 192], gbPerCpu: 3.75, localSsds: &c4ns [1, 1, 2, 4, 8, 16, 32]}
  - {name: c4n-highmem-#-lssd, cpus: *c4nl, gbPerCpu: 7.75, localSsds: *c4ns}

  - {name: e2-micro, cpus: [2], memoryGb: [1], sharedCpu: true}
  - {name: e2-small, cpus: [2], memoryGb: [2], sharedCpu: true}
  - {name: e2-medium, cpus: [2], memoryGb: [4], sharedCpu: true}
  - {name: e2-highcpu-#, cpus: [2, 4, 8, 16, 32], gbPerCpu: 1}
  - {name: e2-standard-#, cpus: [2, 4, 8, 16, 32], gbPerCpu: 4}
  - {name: e2-highmem-#, cpus: [2, 4, 8, 16], gbPerCpu: 8}
  - {name: f1-micro, cpus: [1], memoryGb: [0.6], sharedCpu: true}
  - {name: g1-small, cpus: [1], memoryGb: [1.7], sharedCpu: true}

  # The first three have a part of one GPU, which the API counts as one.
  - {name: g4-standard-#, cpus: [6], memoryGb: [22], gpu: nvidia-rtx-pro-6000, gpus: [1]}
  - {name: g4-standard-#, cpus: [12], memoryGb: [45], gpu: nvidia-rtx-pro-6000, gpus: [1], attachableSsds: 1}
  - {name: g4-standard-#, cpus: [24], memoryGb: [90], gpu: nvidia-rtx-pro-6000, gpus: [1], attachableSsds: 2}
  - {name: g4-standard-#, cpus: [48], memoryGb: [180], gpu: nvidia-rtx-pro-6000, gpus: [1], attachableSsds: 4}
  - {name: g4-standard-#, cpus: [96], memoryGb: [360], gpu: nvidia-rtx-pro-6000, gpus: [2], attachableSsds: 8}
  - {name: g4-standard-#, cpus: [192], memoryGb: [720], gpu: nvidia-rtx-pro-6000, gpus: [4], attachableSsds: 16}
  - {name: g4-standard-#, cpus: [384], memoryGb: [1440], gpu: nvidia-rtx-pro-6000, gpus: [8], attachableSsds: 32}

  - {name: h3-standard-#, cpus: [88], gbPerCpu: 4}
  - {name: h4d-standard-#, cpus: [192], memoryGb: [720]}
  - {name: h4d-highmem-#, cpus: [192], memoryGb: [1488]}
  - {name: h4d-highmem-#-lssd, cpus: [192], memoryGb: [1488], localSsds: [10]}
  - {name: h4d-megamem-#, cpus: [192], memoryGb: [3024]}
  - {name: h4d-megamem-#-lssd, cpus: [192], memoryGb: [3024], localSsds: [32]}

  - {name: m1-megamem-#, cpus: [96], memoryGb: [1433.6], attachableSsds: 8}
  - {name: m1-ultramem-#, cpus: [40, 80, 160], memoryGb: [961, 1922, 3844]}
  - {name: m2-megamem-#, cpus: [416], memoryGb: [5888]}
  - {name: m2-hypermem-#, cpus: [416], memoryGb: [8832]}
  - {name: m2-ultramem-#, cpus: [208, 416], memoryGb: [5888, 11776]}
  - {name: m3-megamem-#, cpus: [64, 128], gbPerCpu: 15.25, attachableSsds: 8}
  - {name: m3-ultramem-#, cpus: [32, 64, 128], gbPerCpu: 30.5, attachableSsds: 8}
  - {name: m4-hypermem-#, cpus: [16, 32, 64], gbPerCpu: 15.5}
  - {name: m4-megamem-#, cpus: [28, 56, 112, 224], memoryGb: [372, 744, 1488, 2976]}
  - {name: m4-ultramem-#, cpus: [56, 112, 224], memoryGb: [1488, 2976, 5952]}

  - {name: n2-highmem-#, cpus: [128], memoryGb: [864], attachableSsds: 24}
  - {name: n2d-highcpu-#, cpus: &n2d [2, 4, 8, 16, 32, 48, 64, 80, 96, 128, 224], gbPerCpu: 1, attachableSsds: 24}
  - {name: n2d-standard-#, cpus: *n2d, gbPerCpu: 4, attachableSsds: 24}
  - {name: n2d-highmem-#, cpus: [2, 4, 8, 16, 32, 48, 64, 80, 96], gbPerCpu: 8, attachableSsds: 24}
  - {name: n4-highcpu-#, cpus: &n4 [2, 4, 8, 16, 32, 48, 64, 80], gbPerCpu: 2}
  - {name: n4-standard-#, cpus: *n4, gbPerCpu: 4}
  - {name: n4-highmem-#, cpus: *n4, gbPerCpu: 8}
  - {name: n4a-highcpu-#, cpus: &n4a [1, 2, 4, 8, 16, 32, 48, 64], gbPerCpu: 2, arm: true}
  - {name: n4a-standard-#, cpus: *n4a, gbPerCpu: 4, arm: true}
  - {name: n4a-highmem-#, cpus: *n4a, gbPerCpu: 8, arm: true}
  - {name: n4d-highcpu-#, cpus: &n4d [2, 4, 8, 16, 32, 48, 64, 80, 96], gbPerCpu: 2}
  - {name: n4d-standard-#, cpus: *n4d, gbPerCpu: 4}
  - {name: n4d-highmem-#, cpus: *n4d, gbPerCpu: 8}

  - {name: t2a-standard-#, cpus: [1, 2, 4, 8, 16, 32, 48], gbPerCpu: 4, arm: true}
  - {name: t2d-standard-#, cpus: [1, 2, 4, 8, 16, 32, 48, 60], gbPerCpu: 4}
  - {name: z3-highmem-#, cpus: [88, 176], gbPerCpu: 8, localSsds: [12, 12], localSsdGb: 3000}
  - {name: z3-highmem-#-standardlssd, cpus: [14, 22, 44, 88, 176], gbPerCpu: 8, localSsds: [1, 2, 3, 6, 12], localSsdGb: 3000}
  - {name: z3-highmem-#-highlssd, cpus: [8, 16, 22, 32, 44, 88], gbPerCpu: 8, localSsds: [1, 2, 3, 4, 6, 12], localSsdGb: 3000}
  - {name: z3-highmem-#-highlssd-metal, cpus: [192], gbPerCpu: 8, localSsds: [12], localSsdGb: 6000}

# A custom type is named PREFIX-VCPUS-MEGABYTES, and with -ext after that it may have more memory for each vCPU.
# It takes the accelerators and disks of the type that it is like, in whose name # again stands for the vCPUs.
# Its vCPUs are 1 or a multiple of cpuStep, which is 2 unless given. A name needs to fit only one row of its prefix.
custom:
  - {prefix: custom, like: n1-standard-1, cpus: [1, 96], gbPerCpu: [0.9, 6.5], extendedGb: 624}
  - {prefix: n1-custom, like: n1-standard-1, cpus: [1, 96], gbPerCpu: [0.9, 6.5], extendedGb: 624}
  - {prefix: n2-custom, like: n2-standard-2, cpus: [2, 32], gbPerCpu: [0.5, 8], extendedGb: 864}
  - {prefix: n2-custom, like: n2-standard-2, cpus: [36, 128], cpuStep: 4, gbPerCpu: [0.5, 8], mostGb: 864, extendedGb: 864}
  - {prefix: n2d-custom, like: n2d-standard-#, cpus: [2, 96], gbPerCpu: [0.5, 8], extendedGb: 768}
  - {prefix: n4-custom, like: n4-standard-2, cpus: [2, 80], gbPerCpu: [2, 8], extendedGb: 640}
  - {prefix: n4a-custom, like: n4a-standard-1, cpus: [1, 64], gbPerCpu: [2, 8], extendedGb: 512, cpuStep: 1}
  - {prefix: n4d-custom, like: n4d-standard-2, cpus: [2, 96], gbPerCpu: [0.5, 8], extendedGb: 768}
  - {prefix: e2-custom, like: e2-standard-2, cpus: [2, 32], gbPerCpu: [0.5, 8], mostGb: 128}
  - {prefix: g2-custom, like: g2-standard-#, cpus: [4, 4], gbPerCpu: [4, 8]}
  - {prefix: g2-custom, like: g2-standard-#, cpus: [8, 12], gbPerCpu: [4, 8], mostGb: 54}
  - {prefix: g2-custom, like: g2-standard-#, cpus: [16, 16], gbPerCpu: [3.375, 4]}
  - {prefix: g2-custom, like: g2-standard-#, cpus: [32, 32], gbPerCpu: [3, 4]}
  - {prefix: g2-custom, like: g2-standard-#, cpus: [24, 96], cpuStep: 24, gbPerCpu: [4, 4.5]}
