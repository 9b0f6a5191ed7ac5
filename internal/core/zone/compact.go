package zone

// Presize implements record.Compactor.
func (b *Booking) Presize() { b.Plan = make([]Share, 0, 1) }

// Compact implements record.Compactor.
func (b *Booking) Compact(one func(string) string) { b.Pool = one(b.Pool) }

// Presize implements record.Compactor.
func (r *Reservation) Presize() {}

// Compact implements record.Compactor.
func (r *Reservation) Compact(one func(string) string) { r.shareTexts(one) }

// Presize implements record.Compactor.
func (r *Request) Presize() { r.History = make([]Step, 0, 2) }

// Compact implements record.Compactor.
func (r *Request) Compact(one func(string) string) { r.shareTexts(one) }

func (t *Terms) shareTexts(one func(string) string) {
	t.Full.MachineType, t.Full.GPU = one(t.Full.MachineType), one(t.Full.GPU)
}
