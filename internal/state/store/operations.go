package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"iter"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/base/timeline"
)

// Operation is the record of a change, or of one refused for capacity or quota.
type Operation struct {
	Project string `json:"project"`
	// Scope is "zones/NAME", "regions/NAME" or "global".
	Scope string        `json:"scope"`
	Name  string        `json:"name"`
	ID    uint64        `json:"id,string"`
	At    timeline.Time `json:"at"`
	Type  string        `json:"type"`
	// Target is the path of what it acted on.
	Target    string `json:"target"`
	TargetID  uint64 `json:"targetId,string,omitempty"`
	Member    string `json:"member"`
	RequestID string `json:"requestId,omitempty"`
	// Group ties a bulk operation to those of its instances.
	Group string `json:"group,omitempty"`
	// Created counts a bulk operation's instances by zone, and Wanted is how many it asked for.
	Created map[string]int `json:"created,omitempty"`
	Wanted  int            `json:"wanted,omitempty"`
	// Least is the fewest that it would take, and RefusedIn the zone that had no room for the rest.
	Least     int    `json:"least,omitempty"`
	RefusedIn string `json:"refusedIn,omitempty"`
	// Waiting means that its instance is on the waitlist, and Ended is set if it ended later than At.
	Waiting bool           `json:"waiting,omitempty"`
	Ended   timeline.Time  `json:"ended,omitempty"`
	Failure *problem.Error `json:"failure,omitempty"`
	// Warnings is what the change means for running work.
	Warnings []string `json:"warnings,omitempty"`
	// Message tells the caller what became of a request that left something open, and what the change costs.
	Message string `json:"message,omitempty"`
}

// requestKey includes the member, so that nobody learns of another's request by repeating its id.
func (op *Operation) requestKey() any {
	if op.RequestID == "" {
		return nil
	}
	return op.RequestID + " " + op.Member
}

// PutOperation stores a new operation.
func (t *Tx) PutOperation(ctx context.Context, op *Operation) error {
	doc, err := json.Marshal(op)
	if err != nil {
		return t.fail(err)
	}
	return t.insert(ctx, operations, op.Project, op.Scope, op.Name, int64(op.ID), int64(op.At), op.requestKey(), string(doc))
}

// EndOperation records the outcome of one that was waiting. The failure may be nil.
func (t *Tx) EndOperation(ctx context.Context, project, scope, name string, at timeline.Time, failure *problem.Error) error {
	const which = ` WHERE project = $1 AND scope = $2 AND name = $3`
	op, err := first(collect(ctx, t, scanOperation, `SELECT doc FROM operations`+which, project, scope, name))
	if op == nil {
		return err // a sandbox's clock may have leapt past its retention
	}
	op.Waiting, op.Ended, op.Failure, op.Message = false, at, failure, ""
	doc, err := json.Marshal(op)
	if err != nil {
		return t.fail(err)
	}
	return t.exec(ctx, `UPDATE operations SET doc = $4`+which, project, scope, name, string(doc))
}

var findRequest = frequent(`SELECT doc FROM operations WHERE project = $1 AND scope = $2 AND request_key = $3`)

// Repeated returns the operation that was stored for the same request id as op, or nil.
func (t *Tx) Repeated(ctx context.Context, op *Operation) (*Operation, error) {
	return first(collect(ctx, t, scanOperation, findRequest, op.Project, op.Scope, op.requestKey()))
}

// Operation finds an operation by name or numeric id, or returns nil.
func (s *Store) Operation(ctx context.Context, project, scope, name string) (*Operation, error) {
	const query = `SELECT doc FROM operations WHERE project = $1 AND scope = $2 AND `
	if id, numeric := record.ParseID(name); numeric {
		return first(collect(ctx, s, scanOperation, query+`id = $3`, project, scope, int64(id)))
	}
	return first(collect(ctx, s, scanOperation, query+`name = $3`, project, scope, name))
}

// Operations yields a scope's operations named later than after, in name order.
func (s *Store) Operations(ctx context.Context, project, scope, after string) iter.Seq2[*Operation, error] {
	const chunk = 512
	return func(yield func(*Operation, error) bool) {
		for after := after; ; {
			ops, err := collect(ctx, s, scanOperation,
				`SELECT doc FROM operations WHERE project = $1 AND scope = $2 AND name > $3 ORDER BY name LIMIT $4`, project, scope, after, chunk)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, op := range ops {
				if !yield(op, nil) {
					return
				}
				after = op.Name
			}
			if len(ops) < chunk {
				return
			}
		}
	}
}

// DeleteOperations forgets a project's operations, so that a later project of the same id does not see them.
func (t *Tx) DeleteOperations(ctx context.Context, project string) error {
	return t.exec(ctx, `DELETE FROM operations WHERE project = $1`, project)
}

func scanOperation(rows *sql.Rows) (*Operation, error) {
	var doc sql.RawBytes
	if err := rows.Scan(&doc); err != nil {
		return nil, err
	}
	op := new(Operation)
	return op, json.Unmarshal(doc, op)
}

func first(ops []*Operation, err error) (*Operation, error) {
	if len(ops) == 0 {
		return nil, err
	}
	return ops[0], nil
}
