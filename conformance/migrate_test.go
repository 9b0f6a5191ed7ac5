package conformance

import (
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/testing/rig"
)

func TestMovingToPostgreSQLKeepsEverything(t *testing.T) {
	t.Parallel()
	const everything = `berth check
		lists=('fleet list' 'bookings list' 'requests list' 'tokens list' 'audit --limit=0' 'usage --from=2027-01-01 --by=host,day')
		lists+=('compute operations list --project=example-project' 'compute reservations list --project=example-project')
		for list in "${lists[@]}"; do berth $list --format=json || exit; done`
	db, data := rig.StartPostgres(t), t.TempDir()
	migrate := "berth migrate --data=" + data + " --db=" + db.URL
	old := rig.StartBerth(t, "--demo", "--clock=2027-01-01", "--data="+data)
	s := asOperator(t, old)
	s.run("berth clock advance 5d && berth tokens create user:dev@example.com && ! " + migrate).says("already in use")
	before := s.run(everything).stdout
	old.Stop(syscall.SIGTERM)
	s.run(migrate+" && ! "+migrate).says("Moved", "--force")
	if diff := cmp.Diff(before, asOperator(t, rig.StartBerth(t, "--demo", "--db="+db.URL)).run(everything).stdout); diff != "" {
		t.Errorf("on PostgreSQL:\n%s", diff)
	}
	back := t.TempDir()
	s.run("cd " + back + " && berth backup saved --db=" + db.URL + " && berth restore saved --data=.")
	if diff := cmp.Diff(before, asOperator(t, rig.StartBerth(t, "--demo", "--data="+back)).run(everything).stdout); diff != "" {
		t.Errorf("back on SQLite:\n%s", diff)
	}
}
