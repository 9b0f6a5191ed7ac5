package compute

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/zone/launch"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/state/control"
	"github.com/berth/berth/internal/wire/gce"
)

const maxTargets = 100

// readLaunch reads an instance as the caller described it, under prefix.
func (c *call) readLaunch(prefix string, in gce.Instance) (model.Launch, error) {
	s := gce.Value(in.Scheduling)
	l := model.Launch{
		Model: model.Model(s.ProvisioningModel), DeleteAtEnd: s.InstanceTerminationAction == "DELETE", Service: c.Service(),
		NoRestart: s.AutomaticRestart != nil && !*s.AutomaticRestart, Protected: gce.Value(in.DeletionProtection),
	}
	if l.Model == "STANDARD" {
		l.Model = ""
	}
	if gce.Value(s.Preemptible) {
		l.Model = cmp.Or(l.Model, model.Spot)
	}
	// Keys are refused, since echoing them would show them to every reader.
	if err := refuseUnsupported(prefix, &in, "scheduling.nodeAffinities", "scheduling.availabilityDomain", "scheduling.minNodeCpus",
		"sourceMachineImage",
		"instanceEncryptionKey.rawKey", "disks.diskEncryptionKey.rawKey", "disks.initializeParams.sourceImageEncryptionKey.rawKey",
		"disks.initializeParams.sourceSnapshotEncryptionKey.rawKey", "params.resourceManagerTags"); err != nil {
		return l, err
	}
	var errs [6]error
	if l.Spec, errs[0] = specOfInstance(&in); errs[0] == nil {
		l.Spec, errs[0] = c.World.Global.Catalog.Full(l.Spec)
	}
	l.Affinity, errs[1] = c.readAffinity(gce.Value(in.ReservationAffinity))
	l.RunFor, errs[2] = s.MaxRunDuration.Std("scheduling.maxRunDuration")
	l.RunUntil, errs[3] = gce.ParseTime("scheduling.terminationTime", s.TerminationTime)
	errs[4] = l.Check()
	in.Name, in.Description, in.Params, in.StatusMessage, in.CpuPlatform = "", "", nil, "", ""
	l.Hostname, in.Hostname = in.Hostname, ""
	var guest json.RawMessage
	guest, errs[5] = json.Marshal(&in)
	l.SetGuest(guest)
	return l, problem.Within(prefix, cmp.Or(errs[:]...))
}

// prepared is an instance's description, read against the networks and policies of the call's region.
type prepared struct {
	call        *call
	prefix      string
	description *gce.Instance
	launch      model.Launch
	// regional means that what runs in the region's other zones bears on it.
	regional bool
}

// prepare reads a description from which instances are about to be created.
func (c *call) prepare(prefix string, in *gce.Instance) (*prepared, error) {
	interfaces, err := c.readInterfaces(in)
	if err != nil {
		return nil, problem.Within(prefix, err)
	}
	p := &prepared{call: c, prefix: prefix, description: in}
	if p.launch, err = c.readLaunch(prefix, *in); err != nil {
		return nil, err
	}
	p.launch.Placement, err = c.readPolicy(prefix+".resourcePolicies", cmp.Or(in.ResourcePolicies...))
	p.regional = p.launch.Placement != nil || slices.ContainsFunc(interfaces, func(nic launch.Interface) bool { return nic.Subnet.Path != "" })
	return p, err
}

// lockedWith returns the zones that creating instances in the given ones must lock.
func (p *prepared) lockedWith(zones ...string) []string {
	if p.regional {
		return p.call.World.ZonesIn(p.call.region())
	}
	return zones
}

// connect gives new instances their addresses. It reads the subnetworks again, now that no address can be reserved meanwhile.
func (p *prepared) connect(tx *control.Tx, placed []launch.Placed) error {
	interfaces, err := p.call.readInterfaces(p.description)
	if err != nil {
		return problem.Within(p.prefix, err)
	}
	return launch.Region(tx.Zones).Connect(placed, interfaces)
}

func specOfInstance(in *gce.Instance) (spec catalog.Spec, err error) {
	props := gce.ReservedProperties{
		MachineType: in.MachineType, MinCpuPlatform: in.MinCpuPlatform,
		LocationHint: gce.Value(in.Scheduling).LocationHint, GuestAccelerators: in.GuestAccelerators,
	}
	for _, d := range in.Disks {
		if d.Type == "SCRATCH" {
			size := cmp.Or(gce.Value(d.InitializeParams).DiskSizeGb, d.DiskSizeGb)
			props.LocalSsds = append(props.LocalSsds, gce.ReservedDisk{Interface: d.Interface, DiskSizeGb: size})
		}
	}
	if spec, err = props.Spec(); err == nil {
		spec.Policy, err = onePolicy(in.ResourcePolicies)
	}
	// A template may have been stored under wider limits, and each use would copy these.
	return spec, cmp.Or(err, gce.CheckText("scheduling.locationHint", spec.LocationHint),
		gce.CheckText("minCpuPlatform", spec.MinCPUPlatform), gce.CheckText("resourcePolicies", spec.Policy))
}

const (
	ownerPattern = `(?:projects/([^/]+)/(?:zones/[^/]+/)?reservations/)?`
	blockPattern = `(?:/reservationBlocks/([^/]+)(?:/reservationSubBlocks/([^/]+))?)?`
)

var targetPattern = regexp.MustCompile(`^` + ownerPattern + `([^/]+)` + blockPattern + `$`)

// namesReservations reports whether an affinity of this consumeReservationType takes a key and values.
func namesReservations(kind string) bool {
	return slices.Contains([]string{"SPECIFIC_RESERVATION", "SPECIFIC_THEN_ANY_RESERVATION", "SPECIFIC_THEN_NO_RESERVATION"}, kind)
}

func (c *call) readAffinity(in gce.ReservationAffinity) (model.Affinity, error) {
	const field, key = "reservationAffinity", gce.ReservationNameKey
	kind := cmp.Or(in.ConsumeReservationType, "ANY_RESERVATION")
	specific := namesReservations(kind)
	a := model.Affinity{
		Automatic: slices.Contains([]string{"ANY_RESERVATION", "ANY_RESERVATION_THEN_FAIL", "SPECIFIC_THEN_ANY_RESERVATION"}, kind),
		OnDemand:  kind != "SPECIFIC_RESERVATION" && kind != "ANY_RESERVATION_THEN_FAIL",
	}
	switch {
	case !specific && len(in.Values) > 0:
		return a, problem.Invalid(field+".values", in.Values[0], "A reservation can be named only with SPECIFIC_RESERVATION.")
	case specific && in.Key != key && "compute."+in.Key != key:
		return a, problem.Invalid(field+".key", in.Key, "Must be %s.", key)
	case specific && (len(in.Values) == 0 || len(in.Values) > maxTargets):
		return a, problem.Invalid(field+".values", len(in.Values), "Name from 1 to %d reservations.", maxTargets)
	}
	for _, value := range in.Values {
		m := targetPattern.FindStringSubmatch(gce.PathOf(value))
		if m == nil {
			const cause = "Write [projects/OWNER/reservations/]NAME[/reservationBlocks/BLOCK[/reservationSubBlocks/SUB_BLOCK]]."
			return a, problem.Invalid(field+".values", value, cause)
		}
		target := model.Target{Project: cmp.Or(m[1], c.Project.ID), Reservation: m[2], Block: m[3], SubBlock: m[4]}
		if owner := c.World.Global.Project(target.Project); owner != nil {
			target.Project = owner.ID
		}
		a.Targets = append(a.Targets, target)
	}
	return a, nil
}
