package compute

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/view"
	"github.com/berth/berth/internal/wire/gce"
)

var instances = collection[gce.Instance]{
	name: "instances", kind: "instanceList", aggregateKind: "instanceAggregatedList",
	entries: zonal((*zone.State).Instances, (*call).instance),
}

func getInstance(c *call) (*gce.Instance, error) {
	in, err := c.State.Instance(c.Project.ID, c.name())
	if err != nil {
		return nil, err
	}
	return c.instance(c.State, in), nil
}

func insertInstance(c *call) (*gce.Operation, error) {
	body, err := readBody[gce.Instance](c, "resource")
	if err != nil {
		return nil, err
	}
	if err := c.checkZone(body.Zone); err != nil {
		return nil, err
	}
	if image := c.query.Get("sourceMachineImage"); image != "" {
		return nil, problem.Invalid("sourceMachineImage", image, "Berth has no machine images.")
	}
	if body, err = c.overTemplate("sourceInstanceTemplate", c.query.Get("sourceInstanceTemplate"), body); err != nil {
		return nil, err
	}
	launch, err := c.readLaunch("resource", *body)
	if err != nil {
		return nil, err
	}
	return change(c, "insert", "instances", body.Name, func(tx *zone.Tx) (*model.Instance, error) {
		return tx.CreateInstance(c.Project.ID, body.Name, body.Description, launch)
	})
}

func deleteInstance(c *call) (*gce.Operation, error) {
	return c.changeInstance("delete", (*zone.Tx).DeleteInstance)
}

func stopInstance(c *call) (*gce.Operation, error) {
	return c.changeInstance("stop", (*zone.Tx).StopInstance)
}

func suspendInstance(c *call) (*gce.Operation, error) {
	return c.changeInstance("suspend", (*zone.Tx).SuspendInstance)
}

func startInstance(c *call) (*gce.Operation, error) {
	return c.changeInstance("start", func(tx *zone.Tx, project, name string) (*model.Instance, error) {
		return tx.StartInstance(project, name, c.Service())
	})
}

func resumeInstance(c *call) (*gce.Operation, error) {
	return c.changeInstance("resume", func(tx *zone.Tx, project, name string) (*model.Instance, error) {
		return tx.ResumeInstance(project, name, c.Service())
	})
}

func protectInstance(c *call) (*gce.Operation, error) {
	text := cmp.Or(c.query.Get("deletionProtection"), "true")
	protected, err := strconv.ParseBool(text)
	if err != nil {
		return nil, problem.Invalid("deletionProtection", text, "Must be true or false.")
	}
	return c.changeInstance("setDeletionProtection", func(tx *zone.Tx, project, name string) (*model.Instance, error) {
		return tx.ProtectInstance(project, name, protected)
	})
}

func (c *call) changeInstance(opType string, decide func(tx *zone.Tx, project, name string) (*model.Instance, error)) (*gce.Operation, error) {
	return change(c, opType, "instances", c.name(), func(tx *zone.Tx) (*model.Instance, error) { return decide(tx, c.Project.ID, c.name()) })
}

type decodedGuest struct {
	document json.RawMessage
	instance *gce.Instance
}

// guest returns the instance that a document describes. Its own fields, and those of its
// disks, interfaces and accelerators, may be changed. What lies deeper is shared.
func (c *call) guest(document json.RawMessage) *gce.Instance {
	if c.lastGuest.instance == nil || !bytes.Equal(document, c.lastGuest.document) {
		c.lastGuest = decodedGuest{document, new(gce.Instance)}
		c.decodeStored(document, c.lastGuest.instance)
	}
	out := *c.lastGuest.instance
	out.Disks = slices.Clone(out.Disks)
	out.NetworkInterfaces = slices.Clone(out.NetworkInterfaces)
	out.GuestAccelerators = slices.Clone(out.GuestAccelerators)
	c.renderSteps += stepsPerDevice * int64(len(out.Disks)+len(out.NetworkInterfaces))
	return &out
}

// What rendering costs, in a filter's steps.
const (
	stepsPerDevice = 32
	bytesPerStep   = 2
)

// decodeStored reads a document that was written from the same wire type, as the call's version has it.
func (c *call) decodeStored(document json.RawMessage, into any) {
	_ = json.Unmarshal(document, into) // it fails only if there is no document
	c.Restrict(into)
	c.renderSteps += int64(len(document) / bytesPerStep)
}

// instance gives back what the caller sent, with what Google would have filled in.
// Terraform crashes without metadata and scheduling.
func (c *call) instance(z *zone.State, in *model.Instance) *gce.Instance {
	out := c.guest(z.GuestOf(in))
	out.Hostname = cmp.Or(in.Hostname, out.Hostname)
	inZone := func(path string) string { return c.projectLink("zones/" + z.Name + path) }
	fingerprint := base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint64(nil, record.DerivedID(in.ID, "fingerprint")))

	out.Kind, out.Id, out.Name, out.Description, out.Status = "compute#instance", id(in.ID), in.Name, in.Description, string(in.Status)
	out.Zone, out.SelfLink, out.MachineType = inZone(""), inZone("/instances/"+in.Name), inZone("/machineTypes/"+in.Spec.MachineType)
	out.CreationTimestamp, out.LastStartTimestamp = gce.Timestamp(in.Created), gce.Timestamp(in.LastStart)
	out.LastStopTimestamp, out.LastSuspendedTimestamp = gce.Timestamp(in.LastStop), gce.Timestamp(in.LastSuspend)
	out.DeletionProtection, out.StartRestricted, out.Fingerprint, out.LabelFingerprint = &in.Protected, new(false), fingerprint, fingerprint
	out.Metadata = &gce.Metadata{Kind: "compute#metadata", Fingerprint: fingerprint, Items: gce.Value(out.Metadata).Items}
	out.Tags = &gce.Tags{Fingerprint: fingerprint, Items: gce.Value(out.Tags).Items}
	out.ReservationAffinity = cmp.Or(out.ReservationAffinity, &gce.ReservationAffinity{ConsumeReservationType: "ANY_RESERVATION"})
	out.Scheduling = scheduling(in, gce.Value(out.Scheduling))
	for i := range out.GuestAccelerators {
		out.GuestAccelerators[i].AcceleratorType = inZone("/acceleratorTypes/" + in.Spec.GPU)
	}
	for i := range out.Disks {
		d, name := &out.Disks[i], in.Name
		d.Kind, d.Index, d.Type, d.Mode = "compute#attachedDisk", &i, cmp.Or(d.Type, "PERSISTENT"), cmp.Or(d.Mode, "READ_WRITE")
		d.DeviceName = cmp.Or(d.DeviceName, fmt.Sprintf("persistent-disk-%d", i))
		if i > 0 {
			name += "-" + strconv.Itoa(i)
		}
		if d.Type == "PERSISTENT" {
			d.Source = inZone("/disks/" + gce.NameOf(cmp.Or(d.Source, gce.Value(d.InitializeParams).DiskName, name)))
		}
	}
	for i := range out.NetworkInterfaces {
		nic := &out.NetworkInterfaces[i]
		nic.Kind, nic.Name = "compute#networkInterface", "nic"+strconv.Itoa(i)
		if network := gce.PathOf(nic.Network); strings.HasPrefix(network, "projects/") {
			nic.Network = c.Link(network)
		} else {
			nic.Network = c.projectLink("global/networks/" + cmp.Or(gce.NameOf(network), "default"))
		}
		if subnetwork := gce.PathOf(nic.Subnetwork); strings.HasPrefix(subnetwork, "projects/") {
			nic.Subnetwork = c.Link(subnetwork)
		}
	}
	out.ResourceStatus = &gce.ResourceStatus{}
	if in.Status == model.Running {
		c.placement(out, z, in)
	}
	return out
}

func scheduling(in *model.Instance, s gce.Scheduling) *gce.Scheduling {
	onMaintenance := "MIGRATE"
	if in.Spec.GPUs > 0 || in.Model != "" {
		onMaintenance = "TERMINATE"
	}
	s.OnHostMaintenance = cmp.Or(s.OnHostMaintenance, onMaintenance)
	s.AutomaticRestart, s.Preemptible = cmp.Or(s.AutomaticRestart, new(in.Model != model.Spot)), cmp.Or(s.Preemptible, new(in.Model == model.Spot))
	s.ProvisioningModel = cmp.Or(s.ProvisioningModel, "STANDARD")
	return &s
}

// placement fills in where a running instance is, and what it consumes.
func (c *call) placement(out *gce.Instance, z *zone.State, in *model.Instance) {
	sb, status := z.SubBlockOf(in.Host), out.ResourceStatus
	host := sb.Host(in.Host)
	if host.Fault != nil {
		out.Status = "REPAIRING"
	}
	at := &gce.ResourceStatusPhysicalHostTopology{
		Cluster: sb.Cluster, Block: c.topologyID(z, "block", sb.Block),
		Subblock: c.topologyID(z, "subBlock", sb.Name), Host: c.topologyID(z, "host", in.Host),
	}
	status.PhysicalHostTopology, status.PhysicalHost = at, "/"+at.Block+"/"+at.Subblock+"/"+at.Host
	status.UpcomingMaintenance = upcomingMaintenance(view.UpcomingOn(sb, host, z.TenureEnd(in)))
	if end := gce.Timestamp(in.EndsAt); end != "" {
		status.Scheduling = &gce.ResourceStatusScheduling{TerminationTimestamp: end}
	}
	if r, share := z.Consumed(in); r != nil {
		status.ReservationConsumptionInfo = &gce.ResourceStatusReservationConsumptionInfo{
			ConsumedReservation:      c.Link(z.Path(r.Project, "reservations", r.Name)),
			ConsumedReservationBlock: c.Link(sharePath(z, r, share, false)), ConsumedReservationSubBlock: c.Link(sharePath(z, r, share, true)),
		}
	}
	c.Restrict(status)
}
