package console

import (
	"net/http"
	"strconv"

	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/view"
	"github.com/berth/berth/internal/wire/gce"
)

func createReservation(c *call) error {
	f := &form{
		Title: "Create a reservation", Submit: "Create", Back: c.projectURL(""),
		Base: "berth compute reservations create --project=" + c.Project.ID,
		Fields: append(c.identityFields(),
			&field{
				Name: "count", Label: "Number of instances", Kind: "number", Required: true,
				Flag: "--vm-count", Values: value("1"),
				apiNames: []string{"count"}, kinds: noRoom,
			},
			&field{
				Name: "delete", Label: "Auto-delete time (UTC)", Kind: "datetime-local",
				Flag:     "--delete-at-time",
				apiNames: []string{"deleteAtTime"},
				Hint:     "Without one it needs its hosts for ever, which a booked calendar may refuse.",
			},
			descriptionField(""), denseField(false), specificField(false), c.consumersField(nil)),
	}
	return c.run(f, func(s *sender) error {
		s.To = c.ifReadable("compute.reservations.get", reservationURL(c.Project.ID, f.text("zone"), f.text("name")))
		return s.post(c.compute(f.text("zone"), "reservations"), gce.Reservation{
			Name: f.text("name"), Description: f.text("description"), DeleteAtTime: gce.UTC(f.time("delete")), ShareSettings: f.sharing(),
			DeploymentType: f.deployment(), SpecificReservationRequired: new(f.on("specific")),
			SpecificReservation: &gce.AllocationSpecificSKUReservation{Count: new(gce.Int64(f.count())), InstanceProperties: f.machine()},
		})
	})
}

// editReservation runs a form about the call's reservation. build fills the form in, and returns the call that it stands for.
func (c *call) editReservation(title, verb string, build func(*form, *model.Reservation) func() (method, suffix string, body any)) error {
	r, err := c.State.Reservation(c.Project.ID, c.Target.Reservation)
	if err != nil {
		return err
	}
	f := &form{
		Title: title + " " + r.Name, Submit: "Save", Back: reservationURL(r.Project, c.Zone, r.Name),
		Base: c.command("compute reservations "+verb, r.Name), Version: view.ReservationVersion(c.State, r),
	}
	request := build(f, r)
	return c.run(f, func(s *sender) error {
		method, suffix, body := request()
		if method == http.MethodDelete {
			s.To = c.projectURL("reservations")
		}
		return s.send(method, c.compute(c.Zone, "reservations", r.Name)+suffix, body)
	})
}

func resizeReservation(c *call) error {
	return c.editReservation("Resize", "update", func(f *form, r *model.Reservation) func() (string, string, any) {
		f.Fields = []*field{{
			Name: "count", Label: "Number of instances", Kind: "number", Required: true,
			Flag: "--vm-count", Values: value(strconv.Itoa(r.Count)),
			apiNames: []string{"specificSkuCount"}, kinds: noRoom,
		}}
		return func() (string, string, any) {
			return http.MethodPost, "/resize", gce.ReservationsResizeRequest{SpecificSkuCount: new(gce.Int64(f.count()))}
		}
	})
}

func editAutoDelete(c *call) error {
	return c.editReservation("Auto-delete of", "update", func(f *form, r *model.Reservation) func() (string, string, any) {
		f.Fields = []*field{{
			Name: "delete", Label: "Auto-delete time (UTC)", Kind: "datetime-local", Flag: "--delete-at-time", Off: "--disable-auto-delete",
			Values: timeValue(c.State.BookingOf(r).Window.End), apiNames: []string{"deleteAtTime"}, kinds: noRoom, Hint: "Clear it to turn auto-delete off.",
		}}
		return func() (string, string, any) {
			return http.MethodPatch, "?paths=deleteAtTime", gce.Reservation{DeleteAtTime: gce.UTC(f.time("delete"))}
		}
	})
}

func editConsumers(c *call) error {
	return c.editReservation("Consumer projects of", "update", func(f *form, r *model.Reservation) func() (string, string, any) {
		f.Intro = "The instances of a project that you remove stop consuming the reservation, and may be stopped."
		f.Fields = []*field{c.consumersField(r.Sharing.Consumers)}
		f.Fields[0].Off = "--share-setting=local"
		return func() (string, string, any) {
			return http.MethodPatch, "?paths=shareSettings", gce.Reservation{ShareSettings: f.sharing()}
		}
	})
}

func editServices(c *call) error {
	return c.editReservation("Service sharing of", "update", func(f *form, r *model.Reservation) func() (string, string, any) {
		f.Fields = []*field{{
			Name: "policy", Label: "Managed services", Kind: "select", Required: true,
			Flag:     "--reservation-sharing-policy",
			apiNames: []string{"serviceShareType"},
			Values:   value(either(r.ServiceSharing, "ALLOW_ALL", "DISALLOW_ALL")),
			Options:  []option{{"ALLOW_ALL", "Share the reservation"}, {"DISALLOW_ALL", "Do not share the reservation"}},
		}}
		return func() (string, string, any) {
			policy := &gce.AllocationReservationSharingPolicy{ServiceShareType: f.text("policy")}
			return http.MethodPatch, "?paths=reservationSharingPolicy", gce.Reservation{ReservationSharingPolicy: policy}
		}
	})
}

func deleteReservation(c *call) error {
	return c.editReservation("Delete", "delete", func(f *form, _ *model.Reservation) func() (string, string, any) {
		f.Intro = "Its hosts go back on sale at once, and may not be there to reserve again."
		f.Submit = "Delete"
		f.Danger = true
		return func() (string, string, any) { return http.MethodDelete, "", nil }
	})
}
