package berthv1

// RepairResult lists the accounts that were made to agree with the records.
type RepairResult struct {
	Repairs []AccountRepair `json:"repairs"`
}

// AccountRepair is one account of the ledger that was put right, or a project's month that does not add up and was ACCEPTED as it is.
type AccountRepair struct {
	// Account is the id of the reservation, or of one run of an instance.
	Account string `json:"account,omitempty"`
	Zone    string `json:"zone"`
	Project string `json:"project"`
	// Reservation is absent for an instance outside any.
	Reservation string `json:"reservation,omitempty"`
	Problem     string `json:"problem"`
	Action      string `json:"action" enum:"CLOSED CORRECTED ACCEPTED"`
	// From is when it is closed, or the earliest time whose charges change.
	From string `json:"from"`
}
