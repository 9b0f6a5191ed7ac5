package view

// Available counts the hosts that could take new work: those that are assured, and not in use.
func (status *Status) Available() int { return status.Assured - (status.InUse - status.UnassuredInUse) }
