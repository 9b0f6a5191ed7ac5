package apitest

import (
	"net/netip"
	"path"
	"strings"
	"testing"

	"github.com/berth/berth/internal/server"
)

// network creates the network net, with one subnetwork of the same name.
func (b berth) network(block string) {
	b.t.Helper()
	b.post(inProject+"/global/networks", `{"name":"net"}`).ok()
	b.post(inRegion+"/subnetworks", `{"name":"net","network":"global/networks/net","ipCidrRange":%q}`, block).ok()
}

func attachedTo(subnetwork string) string {
	return `"networkInterfaces":[{"subnetwork":"regions/us-central1/subnetworks/` + subnetwork + `"}],`
}

func TestEveryStoredKindIsCreatedReadListedAndDeleted(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	for _, version := range []string{"v1", "beta", "alpha"} {
		for collection, fields := range map[string]string{
			"global/networks":                      `"mtu":8896`,
			"global/firewalls":                     `"allowed":[{"IPProtocol":"tcp","ports":["22"]}]`,
			"global/addresses":                     `"ipVersion":"IPV4"`,
			"regions/us-central1/subnetworks":      `"ipCidrRange":"10.0.0.0/24","network":"other"`,
			"regions/us-central1/routers":          `"nats":[{"name":"nat"}]`,
			"regions/us-central1/addresses":        `"labels":{"a":"b"}`,
			"regions/us-central1/resourcePolicies": `"workloadPolicy":{"type":"HIGH_THROUGHPUT"}`,
			"zones/us-central1-a/disks":            `"sizeGb":"50"`,
		} {
			all := "/compute/" + version + "/projects/team-a/" + collection
			op := b.post(all, `{"name":"x",%s}`, fields).ok()
			b.get(strings.TrimPrefix(op.at("selfLink"), "https://www.googleapis.com")).has("status", "DONE")
			b.post(all, `{"name":"x",%s}`, fields).refused(409, collection+"/x")
			b.post(all, `{"name":"X",%s}`, fields).refused(400, "'resource.name'")
			b.post(all, `{"name":"y","nonsense":1}`).refused(400, "no such field")
			read := b.get(all+"/"+op.at("targetId")).has("name", "x", "selfLink", op.at("targetLink"))
			if sent, _, _ := strings.Cut(fields, `,"network"`); !strings.Contains(strings.Join(strings.Fields(read.body), ""), sent) {
				t.Errorf("%s lacks %s", read.body, sent)
			}
			b.get(all+"?filter=name=x").has("items.*.name", `["x"]`)
			if scope, name := path.Split(collection); scope != "global/" {
				b.get("/compute/"+version+"/projects/team-a/aggregated/"+name).has("items."+path.Clean(scope)+"."+name+".#", "1")
			}
			b.get(strings.Replace(all, "team-a", "team-b", 1)).has("items", "")
			b.do("DELETE", all+"/x", "").ok()
			b.get(all+"/x").refused(404, collection+"/x")
		}
	}
}

func TestStoredResourcesChangeAsGooglesDo(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	const firewall, subnetwork = inProject + "/global/firewalls/f", inRegion + "/subnetworks/net"
	b.network("10.0.0.0/24")
	b.post(path.Dir(firewall), `{"name":"f","network":"net","description":"d","priority":5,"targetTags":["a"]}`).ok()
	b.do("PATCH", firewall, `{"targetTags":["b"],"description":null}`).ok()
	b.get(firewall).has("targetTags", `["b"]`, "priority", "5", "description", "")
	b.send("PUT", firewall, strings.Replace(b.get(firewall).body, `"targetTags"`, `"sourceTags"`, 1), nil).ok()
	b.get(inProject+"/global/networks/net/getEffectiveFirewalls").has("firewalls.0.sourceTags", `["b"]`, "firewalls.0.targetTags", "")
	b.do("PATCH", firewall, `{"name":"g"}`).refused(400, "cannot be changed")

	stale := b.get(subnetwork).at("fingerprint")
	b.post(subnetwork+"/expandIpCidrRange", `{"ipCidrRange":"10.0.0.0/25"}`).refused(400, "must contain the present range")
	b.post(subnetwork+"/expandIpCidrRange", `{"ipCidrRange":"10.0.0.0/20"}`).ok()
	b.do("PATCH", subnetwork, `{"fingerprint":%q,"description":"d"}`, stale).refused(412, "fingerprint")
	b.do("PATCH", subnetwork, `{"fingerprint":%q,"description":"d"}`, b.get(subnetwork).at("fingerprint")).ok()
	b.post(subnetwork+"/setPrivateIpGoogleAccess", `{"privateIpGoogleAccess":true}`).ok()
	b.get(subnetwork).has("ipCidrRange", "10.0.0.0/20", "gatewayAddress", "10.0.0.1", "description", "d", "privateIpGoogleAccess", "true")
	for _, bad := range []string{"", "10.0.0.1/24", "10.0.0.0/30", "fd00::/64"} {
		b.post(inRegion+"/subnetworks", `{"name":"s","network":"net","ipCidrRange":%q}`, bad).refused(400, "'resource.ipCidrRange'")
	}
	b.post(inZone+"/disks", `{"name":"d","diskEncryptionKey":{"rawKey":"k"}}`).refused(400, "rawKey")
	b.do("DELETE", inProject+"/global/networks/net", "").refused(400, "firewalls/f")
}

func TestInstancesGetAddressesOfTheirOwnAcrossZones(t *testing.T) {
	t.Parallel()
	b := twoZones(t)
	b.network("10.1.0.0/29")
	far := func(name, nic string) reply {
		return b.post(inProject+"/zones/us-central1-b/instances", `{"name":%q,"machineType":%q,"networkInterfaces":[{"subnetwork":"net"%s}]}`, name, a4x, nic)
	}
	b.post(inRegion+"/addresses", `{"name":"kept","addressType":"INTERNAL","subnetwork":"net"}`).ok()
	b.get(inRegion+"/addresses/kept").has("address", "10.1.0.2")
	b.create("vm", 2, attachedTo("net")).ok()
	b.get(inZone+"/instances").has("items.*.networkInterfaces.0.networkIP", `["10.1.0.3","10.1.0.4"]`,
		"items.0.networkInterfaces.0.network", "https://www.googleapis.com"+inProject+"/global/networks/net")
	far("x", `,"networkIP":"10.1.0.3"`).refused(400, "already being used")
	far("x", `,"networkIP":"10.2.0.3"`).refused(400, "outside the subnetwork")
	far("x", `,"network":"other"`).refused(400, "belongs to network net")
	far("x", "").ok()
	far("y", "").refused(400, "is exhausted")
	far("y", `,"networkIP":"10.1.0.2"`).ok()
	b.do("DELETE", inZone+"/instances/vm-01", "").ok()
	far("z", "").ok()
	b.get(inProject+"/zones/us-central1-b/instances").has("items.*.networkInterfaces.0.networkIP", `["10.1.0.5","10.1.0.2","10.1.0.3"]`)
	b.do("DELETE", inRegion+"/subnetworks/net", "").refused(400, "instances/vm-02")
}

func TestAutoModeNetworkBringsAndTakesItsSubnetworks(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.post(inProject+"/global/networks", `{"name":"auto","autoCreateSubnetworks":true}`).ok()
	b.launch("team-a", "vm", `"networkInterfaces":[{"network":"global/networks/auto","accessConfigs":[{}]}],`).ok()
	vm := b.get(inZone+"/instances/vm").has("networkInterfaces.0.networkIP", "10.128.0.2")
	b.get(inProject+"/global/networks/auto").has("subnetworks.0", vm.at("networkInterfaces.0.subnetwork"))
	if ip := vm.at("networkInterfaces.0.accessConfigs.0.natIP"); !netip.MustParsePrefix("240.0.0.0/4").Contains(netip.MustParseAddr(ip)) {
		t.Errorf("a launcher that dials %s could reach somebody", ip)
	}
	b.do("DELETE", inProject+"/global/networks/auto", "").refused(400, "instances/vm")
	b.do("DELETE", inZone+"/instances/vm", "").ok()
	b.do("DELETE", inProject+"/global/networks/auto", "").ok()
	b.get(inRegion+"/subnetworks").has("items", "")
}

func TestDisksComeAndGoWithTheirInstance(t *testing.T) {
	t.Parallel()
	b := sandbox(t, 1)
	b.post(inZone+"/disks", `{"name":"data"}`).ok()
	b.launch("team-a", "vm", `"disks":[
		{"boot":true,"autoDelete":true,"initializeParams":{"sourceImage":"projects/debian-cloud/global/images/family/debian-12","diskSizeGb":20}},
		{"autoDelete":false,"initializeParams":{"diskName":"kept"}},{"source":"data"},{"source":"never-created"}],`).ok()
	b.get(inZone+"/disks").has("items.*.name", `["data","kept","vm"]`, "items.*.users.#", "[1,1,1]")
	boot := b.get(inZone+"/disks/vm").has("sizeGb", "20", "sourceImage", "https://www.googleapis.com/compute/v1/projects/debian-cloud/global/images/debian-12")
	b.post(inZone+"/disks/vm/resize", `{"sizeGb":20}`).refused(400, "must be larger")
	b.post(inZone+"/disks/vm/resize", `{"sizeGb":30}`).ok()
	b.post(inZone+"/disks/vm/setLabels", `{"labelFingerprint":%q,"labels":{"a":"b"}}`, boot.at("labelFingerprint")).ok()
	b.get(inZone+"/disks/vm").has("sizeGb", "30", "labels.a", "b")
	b.get(inZone+"/instances/vm").has("disks.0.diskSizeGb", "30", "disks.0.source", boot.at("selfLink"))
	for _, name := range []string{"vm", "data"} {
		b.do("DELETE", inZone+"/disks/"+name, "").refused(400, "instances/vm")
	}
	kept := b.get(inZone + "/disks/kept").at("id")
	b.do("DELETE", inZone+"/instances/vm", "").ok()
	b.get(inZone+"/disks").has("items.*.name", `["data","kept"]`, "items.1.id", kept, "items.1.users", "")
}

func TestAnotherTenantsResourcesAreOnlyNames(t *testing.T) {
	t.Parallel()
	b := production(t, server.Config{})
	const theirs = "/compute/v1/projects/rival"
	b.network("10.1.0.0/24")
	b.policy("rack", oneRack).ok()
	b.template("t", "").ok()
	rival := b.as("user:rival@example.com", "rival", "roles/owner")
	const region = "projects/team-a/regions/us-central1"
	named := under(region+"/resourcePolicies/rack") + `"networkInterfaces":[{"subnetwork":"` + region + `/subnetworks/net"}],`
	const moreThanARack = `{"count":19,"namePattern":"vm-##","instanceProperties":{%s"machineType":%q}}`
	rival.post(theirs+"/zones/"+zone+"/instances/bulkInsert", moreThanARack, named, a4x).ok()
	if listed := rival.get(theirs + "/zones/" + zone + "/instances"); strings.Contains(listed.body, "10.1.0.") {
		t.Errorf("an instance tells of another tenant's subnetwork: %.900s", listed.body)
	}
	rival.post(theirs+"/global/firewalls", `{"name":"f","network":"projects/team-a/global/networks/net"}`).ok()
	rival.post(theirs+"/zones/"+zone+"/instanceGroupManagers", `{"name":"g","instanceTemplate":"projects/team-a/global/instanceTemplates/t"}`).
		refused(403, "useReadOnly")
	rival.get(theirs+"/global/networks/"+b.get(inProject+"/global/networks/net").at("id")).refused(404, "")

	b.get(inProject+"/global/networks/net/getEffectiveFirewalls").has("firewalls", "")
	for _, own := range []string{inRegion + "/resourcePolicies/rack", inRegion + "/subnetworks/net", inProject + "/global/networks/net"} {
		b.do("DELETE", own, "").ok()
	}
}
