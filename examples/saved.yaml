# In the form that gcloud's 'reservations describe', 'blocks list' and 'sub-blocks list' print, cut short.
name: train
selfLink: https://www.googleapis.com/compute/v1/projects/acme-ml/zones/us-central1-a/reservations/train
deploymentType: DENSE
specificReservationRequired: true
specificReservation:
  count: '36'
  assuredCount: '34'
  inUseCount: '20'
  instanceProperties:
    machineType: a4x-highgpu-4g
---
name: train-block-0001
selfLink: https://www.googleapis.com/compute/v1/projects/acme-ml/zones/us-central1-a/reservations/train/reservationBlocks/train-block-0001
count: 36
inUseCount: 20
reservationSubBlockCount: 2
---
name: train-block-0001-subblock-0002
selfLink: https://www.googleapis.com/compute/v1/projects/acme-ml/zones/us-central1-a/reservations/train/reservationBlocks/train-block-0001/reservationSubBlocks/train-block-0001-subblock-0002
count: 18
inUseCount: 2
healthInfo:
  degradedHostCount: 2
physicalTopology:
  subBlock: 0123456789abcdef0123456789abcdef
