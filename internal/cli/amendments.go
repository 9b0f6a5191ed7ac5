package cli

import "net/http"

func (a *app) requestsWithdraw() *command {
	const request = " fine-tune --project=example-project --zone=us-central1-a"
	about := help{
		Use:     "withdraw NAME",
		Short:   "Take back an amendment or an extension that is in review, and keep what was approved",
		Example: "compute future-reservations update" + request + " --total-count=72\nrequests withdraw" + request,
	}
	run := func(args []string) error {
		path, err := a.inProjectZone("requests", args[0], "withdraw")
		if err != nil {
			return err
		}
		return a.tell(http.MethodPost, path, nil, "Withdrew the amendment or extension of %s.", args[0])
	}
	return a.command(about, run).zonal().changes().completes("name", a.namesIn("futureReservations"))
}
