package cli

import (
	"github.com/spf13/cobra"
)

// placeCommands returns the groups that only read.
func (c *compute) placeCommands() []*cobra.Command {
	global := func(collection, example, usual string) *cobra.Command {
		return group(collection, "See "+collection, cobras(
			c.command("list", "List "+collection, "compute "+collection+" list", func([]string) error { return c.listAt(c.path(collection)) }).lists(usual).paged(),
			c.command("describe NAME", "Show one", "compute "+collection+" describe "+example, func(args []string) error { return c.showAt(c.path(collection, args[0])) }).
				completes("name", func() (string, error) { return c.path(collection) }),
		)...)
	}
	zonal := func(name, collection, short, example, usual string) *cobra.Command {
		return group(name, short, cobras(c.listCommand(name, collection, usual), c.describeCommand(name, collection, example))...)
	}
	var region string
	var isGlobal bool
	describe := c.command("describe NAME", "Show one", "compute operations describe operation-1798761600000-64d1f2a3b4c5d-1a2b3c4d-5e6f7a8b --zone=us-central1-a", func(args []string) error {
		switch {
		case isGlobal:
			return c.showAt(c.path("global", "operations", args[0]))
		case region != "":
			return c.showAt(c.path("regions", region, "operations", args[0]))
		}
		return c.showAt(c.resource("operations", args[0]))
	}).zonal().completes("name", c.namesIn("operations"))
	describe.Flags().StringVar(&region, "region", "", "the region of a regional operation")
	describe.Flags().BoolVar(&isGlobal, "global", false, "it is a global operation")
	describe.MarkFlagsMutuallyExclusive("zone", "region", "global")
	return []*cobra.Command{
		global("zones", "us-central1-a", "table(name, region.basename(), status, maintenanceWindows:label=NEXT_MAINTENANCE, deprecated.deleted:label=TURNDOWN_DATE)"),
		global("regions", "us-central1", "table(name, zones.basename().list(), status)"),
		zonal("machine-types", "machineTypes", "See machine types", "a4x-highgpu-4g", "table(name, zone.basename(), guestCpus:label=CPUS, memoryMb.gibibytes():label=MEMORY_GB, deprecated.state:label=DEPRECATED)"),
		zonal("accelerator-types", "acceleratorTypes", "See accelerator types", "nvidia-gb200", "table(name, zone.basename(), description)"),
		group("operations", "See what has been done", cobras(describe, c.listCommand("operations", "operations",
			"table(name, operationType:label=TYPE, targetLink.scope():label=TARGET, httpErrorStatusCode.default(200):label=HTTP_STATUS, status, insertTime:label=TIMESTAMP)"))...),
	}
}
