package zone

import "slices"

// reactors is all that follows from a change, in the order of who has the first call on hosts.
// A lower layer never calls a higher one. It changes records, and each reactor reads the changes that it has not seen.
var reactors = []func(*Tx){
	(*Tx).tendCarriers,
	(*Tx).tendUse,
	(*Tx).tendFleet,
	(*Tx).healPools,
	(*Tx).tendInstances,
	(*Tx).tendRequests,
	(*Tx).serveWaitlist,
	(*Tx).tendLoans,
	(*Tx).tendIdle,
}

// Begin starts a decision. Timers that are due by env.Now must have been run.
func (s *State) Begin(env Env) *Tx { return s.newTx(env, new(clock).settle) }

// settle runs the timers that are due, and then the reactors. Whenever one changes anything, it starts again from the top.
func (c *clock) settle(tx *Tx) {
	for settled := false; !settled; {
		c.runDue(tx)
		steps := tx.steps()
		settled = !slices.ContainsFunc(reactors, func(react func(*Tx)) bool {
			react(tx)
			return tx.steps() > steps
		})
	}
}

// LimitsChanged has the decision look again at a project's waiters, and at what it borrows.
func (tx *Tx) LimitsChanged(project string) {
	tx.reviewBorrower(project)
	tx.reconsider(project)
}
