package model

// Presize implements record.Presizer.
func (b *Booking) Presize() { b.Plan = make([]Share, 0, 1) }

// Presize implements record.Presizer.
func (r *Request) Presize() { r.History = make([]Step, 0, 2) }
