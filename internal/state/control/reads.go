package control

import (
	"context"

	"github.com/berth/berth/internal/core/iam"
)

// LongReadsAtOnce is how many lists and pages are worked on for one caller at a time.
const LongReadsAtOnce = 4

type longReadKey struct{}

// BeginLongRead waits for one of the caller's turns at a read whose cost grows with the data, unless ctx ends first.
// So a caller that opens more connections gets no more memory or cores, and keeps only itself waiting.
// Reads under the returned context share the turn: a page that waited again for its own lists could wait for ever.
func (c *Control) BeginLongRead(ctx context.Context, caller iam.Caller) (_ context.Context, end func(), err error) {
	if ctx.Value(longReadKey{}) != nil {
		return ctx, func() {}, nil
	}
	end, err = c.longReads.joinAmong(ctx, caller.Member, LongReadsAtOnce)
	return context.WithValue(ctx, longReadKey{}, true), end, err
}
