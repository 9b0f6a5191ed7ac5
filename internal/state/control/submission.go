package control

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"time"

	"github.com/berth/berth/internal/base/problem"
)

// SubmissionKey stands for one sending of a form, however often that is repeated. Only its hash is stored,
// and it encrypts the outcome, which can hold a new token.
type SubmissionKey [sha256.Size]byte

func (k SubmissionKey) id() string {
	sum := sha256.Sum256(k[:])
	return hex.EncodeToString(sum[:])
}

func (k SubmissionKey) cipher() cipher.AEAD {
	block, _ := aes.NewCipher(k[:])                  // the key has a valid size
	sealer, _ := cipher.NewGCMWithRandomNonce(block) // and the block is AES
	return sealer
}

var errUnfinished = problem.New(problem.KindConflict,
	"This form has been sent already, and what came of that is not known. Look whether it took effect before you fill it in again.")

// Submit runs act unless the same form has been carried out before, on any server, and returns the first outcome.
// act returns nil if it changed nothing, and the form can then be sent again.
//
// A browser hangs up on the first of two clicks, so act is given a context that outlives the request.
func (c *Control) Submit(ctx context.Context, key SubmissionKey, act func(context.Context) []byte) (outcome []byte, err error) {
	const pause = 50 * time.Millisecond
	lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), longestWrite)
	defer cancel()
	for lasting.Err() == nil && ctx.Err() == nil {
		switch first, err := c.store.ClaimSubmission(lasting, key.id(), Wall()); {
		case err != nil:
			return nil, err
		case first:
			return c.carryOut(lasting, key, act), nil
		}
		if outcome, err = c.SubmissionOutcome(lasting, key); outcome != nil || err != nil {
			return outcome, err
		}
		time.Sleep(pause)
	}
	return nil, errUnfinished
}

// carryOut closes the submission even if act panics, or a repeat of the form would wait for it in vain.
func (c *Control) carryOut(ctx context.Context, key SubmissionKey, act func(context.Context) []byte) (outcome []byte) {
	defer func() { c.closeSubmission(context.WithoutCancel(ctx), key, outcome) }()
	return act(ctx)
}

// closeSubmission only logs a failure, which leaves the form claimed. That cannot make it act twice.
func (c *Control) closeSubmission(ctx context.Context, key SubmissionKey, outcome []byte) {
	ctx, cancel := context.WithTimeout(ctx, longestWrite)
	defer cancel()
	var err error
	if outcome == nil {
		err = c.store.ReleaseSubmission(ctx, key.id())
	} else {
		err = c.store.FinishSubmission(ctx, key.id(), base64.StdEncoding.EncodeToString(key.cipher().Seal(nil, nil, outcome, nil)))
	}
	if err != nil {
		c.cfg.Log.Error("the outcome of a form could not be kept", "error", err)
	}
}

// SubmissionOutcome returns what Submit did for a key, or nil.
func (c *Control) SubmissionOutcome(ctx context.Context, key SubmissionKey) ([]byte, error) {
	stored, err := c.store.SubmissionOutcome(ctx, key.id())
	if stored == "" {
		return nil, err
	}
	sealed, err := base64.StdEncoding.DecodeString(stored)
	if err != nil {
		return nil, err
	}
	return key.cipher().Open(nil, nil, sealed, nil)
}
