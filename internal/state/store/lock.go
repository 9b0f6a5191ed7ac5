package store

import "context"

// Hold takes a scope's lock for a transaction that will not change the scope.
func (t *Tx) Hold(ctx context.Context, name string) error {
	return t.exec(ctx, `UPDATE scopes SET revision = revision WHERE name = $1`, name)
}
