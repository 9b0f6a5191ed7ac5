package conformance

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// terraform moves the session to an empty folder, in which Terraform finds the given version of the provider.
func (s *session) terraform(version string) *session {
	s.t.Helper()
	mirror, err := filepath.Abs("../.tools/provider-" + version + "/plugins")
	if err != nil {
		s.t.Fatal(err)
	}
	s.dir = s.t.TempDir()
	s.write("terraformrc", fmt.Sprintf("provider_installation {\n filesystem_mirror { path = %q }\n}\ndisable_checkpoint = true\n", mirror))
	return s.with("TF_CLI_CONFIG_FILE="+filepath.Join(s.dir, "terraformrc"), "TF_CLI_ARGS=-no-color", "TF_INPUT=0")
}

const reservationModule = `
terraform {
  required_providers {
    google = { source = "hashicorp/google" }
  }
}
provider "google" {
  project = "` + project + `"
  zone    = "` + zone + `"
}
variable "hosts" { default = 20 }
variable "teams" { default = ["team-b"] }

resource "google_compute_reservation" "r" {
  name                          = "r"
  zone                          = "` + zone + `"
  description                   = "Training"
  specific_reservation_required = true
  delete_at_time                = "2027-06-01T00:00:00+02:00"
  specific_reservation {
    count = var.hosts
    instance_properties { machine_type = "` + a4x + `" }
  }
  share_settings {
    share_type = "SPECIFIC_PROJECTS"
    dynamic "project_map" {
      for_each = var.teams
      content {
        id         = project_map.value
        project_id = project_map.value
      }
    }
  }
}

resource "google_compute_instance" "vm" {
  name         = "vm"
  machine_type = "` + a4x + `"
  boot_disk {
    initialize_params { image = "debian-cloud/debian-12" }
  }
  network_interface { network = "default" }
  scheduling { on_host_maintenance = "TERMINATE" }
  reservation_affinity {
    type = "SPECIFIC_RESERVATION"
    specific_reservation {
      key    = "compute.googleapis.com/reservation-name"
      values = [google_compute_reservation.r.name]
    }
  }
}
`

const importedModule = `
import {
  to = google_compute_reservation.old
  id = "projects/` + project + `/zones/` + zone + `/reservations/old"
}
resource "google_compute_reservation" "old" {
  name = "old"
  zone = "` + zone + `"
  specific_reservation {
    count = 2
    instance_properties { machine_type = "` + a4x + `" }
  }
}
`

// Provider 7.11.0 has neither of these data sources.
const blocksModule = `
data "google_compute_reservation_block" "b" {
  name        = "r-block-0001"
  reservation = google_compute_reservation.r.name
}
data "google_compute_reservation_sub_block" "s" {
  name              = "r-block-0001-subblock-0001"
  reservation_block = data.google_compute_reservation_block.b.name
  reservation       = google_compute_reservation.r.name
}
locals {
  block     = data.google_compute_reservation_block.b
  sub_block = data.google_compute_reservation_sub_block.s
}
output "blocks" {
  value = "${local.block.block_count} ${local.sub_block.sub_block_count} ${local.sub_block.health_info[0].health_status}"
}
`

func TestTerraform(t *testing.T) {
	t.Parallel()
	for version, exports := range map[string]string{"7.11.0": "berth env", "7.33.0": "berth env --proxy"} {
		t.Run(version, func(t *testing.T) {
			s := sandbox(t).terraform(version)
			run := func(args string) result {
				t.Helper()
				return s.run(`unset ${!GOOGLE_*} && eval "$(` + exports + `)" && terraform ` + args)
			}
			s.write("main.tf", reservationModule)
			s.write("old.tf", importedModule)
			if version != "7.11.0" {
				s.write("blocks.tf", blocksModule)
			}
			s.run("berth compute " + create + "old --vm-count=2")
			run("init").says("google v" + version)
			run("apply -auto-approve").says("1 imported, 2 added, 0 changed, 0 destroyed")
			if version != "7.11.0" {
				run("output -raw blocks").is("20 2 HEALTHY")
			}
			run("plan -detailed-exitcode").says("No changes")

			for _, step := range []struct {
				hosts int
				teams string
			}{{21, "team-b"}, {21, "team-c"}, {19, "team-c team-d"}, {19, "team-d"}} {
				s.write("terraform.tfvars", fmt.Sprintf("hosts = %d\nteams = [\"%s\"]\n", step.hosts, strings.ReplaceAll(step.teams, " ", `","`)))
				run("apply -auto-approve -target=google_compute_reservation.r").says("0 added, 1 changed, 0 destroyed")
				numbers := strings.Fields(s.run("for team in " + step.teams + "; do berth projects describe $team --format='value(projectNumber)'; done").stdout)
				const keys = "specificReservation.count,specificReservation.inUseCount,shareSettings.projectMap.len(),shareSettings.projectMap"
				got := s.run("berth compute reservations describe r --format='value(" + keys + ")'")
				got.says(append(numbers, fmt.Sprintf("^%d 1 %d ", step.hosts, len(numbers)))...)
			}
			// Swapping a project, and resizing while sharing, made the provider's two malformed requests.
			s.run("berth sandbox requests --format='value(verb,path,query)'").says(`PATCH \S+/r \S*(\?|%3F)paths`, `POST \S+/reservations/r \S*paths=`)

			run("destroy -auto-approve").says("3 destroyed")
			s.run("berth bookings list --format=json").is("[]")
		})
	}
}
