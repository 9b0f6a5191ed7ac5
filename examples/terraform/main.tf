# Start 'berth serve --sandbox', then:
#
#   terraform init && eval "$(berth env)" && terraform apply
#
# Later providers call Google whatever the endpoint. For those, use 'berth env --proxy'.
terraform {
  required_providers {
    google = { source = "hashicorp/google", version = "7.11.0" }
  }
}

provider "google" {
  project = "example-project"
  zone    = "us-central1-a"
}

resource "google_compute_reservation" "train" {
  name                          = "train"
  zone                          = "us-central1-a"
  specific_reservation_required = true

  specific_reservation {
    count = 18
    instance_properties {
      machine_type = "a4x-highgpu-4g"
    }
  }
}

output "status" {
  value = google_compute_reservation.train.status
}
