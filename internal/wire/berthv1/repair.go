package berthv1

// RepairResult lists the accounts that were made to agree with the records.
type RepairResult struct {
	Repairs []AccountRepair `json:"repairs"`
}

// AccountRepair is one account of the ledger that was put right.
type AccountRepair struct {
	// Account is the id of the reservation or instance.
	Account string `json:"account"`
	Zone    string `json:"zone"`
	Project string `json:"project"`
	// Reservation is absent for an instance outside any.
	Reservation string `json:"reservation,omitempty"`
	Problem     string `json:"problem"`
	Action      string `json:"action" enum:"CLOSED CORRECTED"`
	// From is when it is closed, or the earliest time whose charges change.
	From string `json:"from"`
}
