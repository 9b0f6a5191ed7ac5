package cli

const (
	zoneTable = "table(name, region.basename(), status, maintenanceWindows:label=NEXT_MAINTENANCE, " +
		"deprecated.deleted:label=TURNDOWN_DATE)"
	machineTypeTable = "table(name, zone.basename(), guestCpus:label=CPUS, memoryMb.gibibytes():label=MEMORY_GB, " +
		"deprecated.state:label=DEPRECATED)"
	operationTable = "table(name, operationType:label=TYPE, targetLink.scope():label=TARGET, " +
		"httpErrorStatusCode.default(200):label=HTTP_STATUS, status, insertTime:label=TIMESTAMP)"
)

// locationCommands returns the groups that only read: zones, regions, types and operations.
func (c *compute) locationCommands() []*command {
	global := func(collection, example, usual string) *command {
		return group(collection, "See "+collection,
			c.globalList(collection, usual),
			c.globalDescribe(collection, example),
		)
	}
	zonal := func(name, collection, short, example, usual string) *command {
		return group(name, short,
			c.listCommand(name, collection, usual),
			c.describeCommand(name, collection, example),
		)
	}
	return []*command{
		global("zones", "us-central1-a", zoneTable),
		global("regions", "us-central1", "table(name, zones.basename().list(), status)"),
		zonal("machine-types", "machineTypes", "See machine types", "a4x-highgpu-4g", machineTypeTable),
		zonal("accelerator-types", "acceleratorTypes", "See accelerator types", "nvidia-gb200", "table(name, zone.basename(), description)"),
		group("operations", "See what has been done",
			c.operationDescribe(),
			c.listCommand("operations", "operations", operationTable),
		),
	}
}

func (c *compute) operationDescribe() *command {
	var region string
	var isGlobal bool
	about := help{
		Use:     "describe NAME",
		Short:   "Show one",
		Example: "compute operations describe operation-1798761600000-64d1f2a3b4c5d-1a2b3c4d-5e6f7a8b --zone=us-central1-a",
	}
	run := func(args []string) error {
		switch {
		case isGlobal:
			return c.showAt(c.path("global", "operations", args[0]))
		case region != "":
			return c.showAt(c.path("regions", region, "operations", args[0]))
		}
		return c.showAt(c.resource("operations", args[0]))
	}
	cmd := c.command(about, run).zonal().completes("name", c.namesIn("operations"))
	cmd.Flags().StringVar(&region, "region", "", "the region of a regional operation")
	cmd.Flags().BoolVar(&isGlobal, "global", false, "it is a global operation")
	cmd.MarkFlagsMutuallyExclusive("zone", "region", "global")
	return cmd
}

func (c *compute) globalList(collection, usual string) *command {
	about := help{Use: "list", Short: "List " + collection, Example: "compute " + collection + " list"}
	run := func([]string) error { return c.listAt(c.path(collection)) }
	return c.command(about, run).lists(usual).paged()
}

func (c *compute) globalDescribe(collection, example string) *command {
	about := help{
		Use:     "describe NAME",
		Short:   "Show one",
		Example: "compute " + collection + " describe " + example,
	}
	run := func(args []string) error { return c.showAt(c.path(collection, args[0])) }
	return c.command(about, run).
		completes("name", func() (string, error) { return c.path(collection) })
}
