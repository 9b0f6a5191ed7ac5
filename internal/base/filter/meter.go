package filter

import (
	"context"
	"errors"
	"math"
)

// MaxSteps is the work that a meter allows. A step is one instruction of a pattern
// against one byte of a value, which takes up to about 20 ns.
const MaxSteps = 32 << 20

// ErrTooMuchWork says that a meter has run out of steps.
var ErrTooMuchWork = errors.New("it needs more work than one call may do")

// Meter stops a filter whose request has ended, or that has done too much work. From
// then on the filter's answers mean nothing, so a caller checks Err after each.
// A meter and its filter are for one goroutine.
type Meter struct {
	ctx  context.Context
	left int64
}

// NewMeter returns a meter with MaxSteps to spend.
func NewMeter(ctx context.Context) *Meter { return &Meter{ctx, MaxSteps} }

func unlimited() *Meter { return &Meter{context.Background(), math.MaxInt64} }

// Spend takes the steps of work that is about to be done, and reports whether to do it.
func (m *Meter) Spend(steps int64) bool {
	m.left -= steps
	return m.Err() == nil
}

// Err returns the context's error, ErrTooMuchWork, or nil.
func (m *Meter) Err() error {
	if err := m.ctx.Err(); err != nil {
		return err
	}
	if m.left < 0 {
		return ErrTooMuchWork
	}
	return nil
}
