package berthv1

// The labels and taints with which the Kubernetes sync marks a reservation's nodes. They are GKE's.
const (
	ReservationLabel = "cloud.google.com/reservation-name"
	ProjectLabel     = "cloud.google.com/reservation-project"
)

// SlurmReservation returns the name that the Slurm sync gives a reservation.
func SlurmReservation(project, name string) string { return "berth_" + project + "_" + name }
