# A small cluster with one of each kind of resource. The second round changes what can change in place.
terraform {
  required_providers {
    google = { source = "hashicorp/google" }
  }
}

provider "google" {
  project = "example-project"
  region  = "us-central1"
  zone    = "us-central1-a"
}

variable "round" { default = 1 }

resource "google_compute_network" "net" {
  name                    = "net"
  auto_create_subnetworks = false
  mtu                     = 8896
}

resource "google_compute_subnetwork" "nodes" {
  name                     = "nodes"
  network                  = google_compute_network.net.id
  ip_cidr_range            = "10.1.0.0/${25 - var.round}"
  private_ip_google_access = var.round > 1
}

resource "google_compute_firewall" "ssh" {
  name          = "ssh"
  network       = google_compute_network.net.name
  source_ranges = ["10.${var.round}.0.0/16"]
  allow {
    protocol = "tcp"
    ports    = ["22"]
  }
}

resource "google_compute_router" "out" {
  name    = "out"
  network = google_compute_network.net.id
}

resource "google_compute_router_nat" "out" {
  name                               = "out"
  router                             = google_compute_router.out.name
  nat_ip_allocate_option             = "AUTO_ONLY"
  source_subnetwork_ip_ranges_to_nat = "ALL_SUBNETWORKS_ALL_IP_RANGES"
}

resource "google_compute_address" "login" {
  name         = "login"
  address_type = "INTERNAL"
  subnetwork   = google_compute_subnetwork.nodes.id
}

resource "google_compute_global_address" "front" {
  name = "front"
}

resource "google_compute_disk" "home" {
  name = "home"
  type = "pd-ssd"
  size = 100 * var.round
}

resource "google_compute_resource_policy" "rack" {
  name = "rack"
  group_placement_policy {
    collocation  = "COLLOCATED"
    gpu_topology = "1x72"
  }
}

resource "google_compute_reservation" "train" {
  name                          = "train"
  zone                          = "us-central1-a"
  specific_reservation_required = true
  specific_reservation {
    count = 18
    instance_properties { machine_type = "a4x-highgpu-4g" }
  }
}

resource "google_compute_instance_template" "node" {
  name              = "node"
  machine_type      = "a4x-highgpu-4g"
  resource_policies = [google_compute_resource_policy.rack.id]
  disk { source_image = "debian-cloud/debian-12" }
  network_interface { subnetwork = google_compute_subnetwork.nodes.id }
  scheduling { on_host_maintenance = "TERMINATE" }
  reservation_affinity {
    type = "SPECIFIC_RESERVATION"
    specific_reservation {
      key    = "compute.googleapis.com/reservation-name"
      values = [google_compute_reservation.train.name]
    }
  }
}

resource "google_compute_instance_group_manager" "workers" {
  name               = "workers"
  base_instance_name = "worker"
  target_size        = var.round
  version { instance_template = google_compute_instance_template.node.self_link }
}

resource "google_compute_region_instance_group_manager" "spares" {
  name                      = "spares"
  base_instance_name        = "spare"
  distribution_policy_zones = ["us-central1-a"]
  target_size               = 1
  version { instance_template = google_compute_instance_template.node.self_link }
}

resource "google_compute_instance_group_manager" "burst" {
  name               = "burst"
  base_instance_name = "burst"
  version { instance_template = google_compute_instance_template.node.self_link }
  instance_lifecycle_policy { default_action_on_failure = "DO_NOTHING" }
}

resource "google_compute_resize_request" "burst" {
  name                   = "burst"
  instance_group_manager = google_compute_instance_group_manager.burst.name
  resize_by              = 18
  requested_run_duration { seconds = 3600 }
  depends_on = [google_compute_instance.login]
}

resource "google_compute_instance" "login" {
  name         = "login"
  machine_type = "a4x-highgpu-4g"
  description  = "Login"
  labels       = { round = var.round }
  metadata     = { round = var.round }
  tags         = ["round-${var.round}"]
  boot_disk {
    initialize_params {
      image = "debian-cloud/debian-12"
      size  = 50
    }
  }
  attached_disk { source = google_compute_disk.home.id }
  network_interface {
    subnetwork = google_compute_subnetwork.nodes.id
    network_ip = google_compute_address.login.address
    access_config {}
  }
  scheduling { on_host_maintenance = "TERMINATE" }
  reservation_affinity {
    type = "SPECIFIC_RESERVATION"
    specific_reservation {
      key    = "compute.googleapis.com/reservation-name"
      values = [google_compute_reservation.train.name]
    }
  }
}
