#!/usr/bin/env bash
# Reserves a rack, runs an instance in it, and sees its interconnect fail. Start 'berth serve --sandbox' first.
set -euo pipefail
export CLOUDSDK_CORE_PROJECT=example-project CLOUDSDK_COMPUTE_ZONE=us-central1-a
eval "$(berth env)"

gcloud compute reservations create train --machine-type=a4x-highgpu-4g --vm-count=18 --require-specific-reservation
gcloud compute instances create worker --machine-type=a4x-highgpu-4g \
	--reservation-affinity=specific --reservation=train
berth fleet fail --sub-block="$(berth fleet list --filter=instance=worker --format='value(subBlock)')"
gcloud compute reservations sub-blocks list train --block-name=train-block-0001 \
	--format='table(name, count, inUseCount, healthInfo.healthStatus)'
