package apitest

import "testing"

// The fixture has the hosts n1, ALL and -x in zone lab-a.
func TestHostsWithNamesThatAreNowRefusedStayUntilRemoved(t *testing.T) {
	t.Parallel()
	b := openFixture(t, "reserved-host-names")
	list := func(hosts string) reply {
		return b.post("/berth/v1/hosts", `{"remove":true,"groups":[
			{"hosts":%q,"zone":"lab-a","block":"pod","subBlock":"rack","machineType":%q}]}`, hosts, a4x)
	}
	list("n1,ALL,-x").has("unchanged", "3")
	list("n1,ALL,-x,-y").refused(400, `cannot be named "-y"`)
	list("n1").has("removed", "2")
	list("n1,ALL").refused(400, `cannot be named "ALL"`)
	b.get("/berth/v1/hosts?zone=lab-a").has("items.*.name", `["n1"]`)
	b.audit()
}
