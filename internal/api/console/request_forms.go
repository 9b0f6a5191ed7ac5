package console

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/catalog"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/view"
	"github.com/berth/berth/internal/wire/gce"
)

// fit says whether a request would fit, and offers the earliest windows that would.
type fit struct {
	Verdict cell
	Why     string
	Windows []option
}

func (c *call) requestFields(d model.Draft) []*field {
	return []*field{
		{
			Name: "count", Label: "Number of instances", Kind: "number", Required: true,
			Flag: "--total-count", Values: value(strconv.Itoa(d.Count)),
			apiNames: []string{"totalCount"}, kinds: noRoom,
		},
		{
			Name: "start", Label: "Start (UTC)", Kind: "datetime-local", Required: true,
			Flag: "--start-time", Values: timeValue(d.Window.Start),
			apiNames: []string{"startTime"},
		},
		{
			Name: "end", Label: "End (UTC)", Kind: "datetime-local", Required: true,
			Flag: "--end-time", Values: timeValue(d.Window.End),
			apiNames: []string{"endTime"},
		},
		descriptionField(d.Description),
		{
			Name: "auto", Label: "Delete the reservation at the end", Kind: "checkbox",
			Values: checked(d.AutoDelete),
			Hint:   "Otherwise the booking is open-ended.",
			Flag:   "--auto-delete-auto-created-reservations", Off: "--no-auto-delete-auto-created-reservations",
		},
		denseField(d.Deployment == model.Dense), specificField(d.SpecificOnly), c.consumersField(d.Sharing.Consumers),
	}
}

func (f *form) requestBody() *gce.FutureReservation {
	return &gce.FutureReservation{
		Name:                              f.text("name"),
		Description:                       f.text("description"),
		ShareSettings:                     f.sharing(),
		PlanningStatus:                    either(f.on("submit"), "SUBMITTED", ""),
		DeploymentType:                    f.deployment(),
		SpecificReservationRequired:       new(f.on("specific")),
		AutoDeleteAutoCreatedReservations: new(f.on("auto")),
		TimeWindow:                        &gce.FutureReservationTimeWindow{StartTime: gce.UTC(f.time("start")), EndTime: gce.UTC(f.time("end"))},
		SpecificSkuProperties: &gce.FutureReservationSpecificSKUProperties{
			TotalCount:         new(gce.Int64(f.count())),
			InstanceProperties: f.machine(),
		},
	}
}

// check tries the form on a scratch copy of the zone if that is what was asked, and then
// returns errChecked or the refusal. old is the request that the form edits, or nil.
func (c *call) check(f *form, z *zone.State, old *model.Request) error {
	start, end, picked := strings.Cut(c.r.PostFormValue("window"), "/")
	if !picked && c.r.PostFormValue("check") == "" {
		return nil
	}
	if picked {
		f.field("start").Values, f.field("end").Values = value(start), value(end)
	}
	if z == nil {
		return problem.Invalid("zone", f.text("zone"), "Unknown zone.")
	}
	d := model.Draft{Options: model.Options{AutoDelete: f.on("auto")}}
	d.Count = f.count()
	d.Deployment = f.deployment()
	d.Window = timeline.Window{Start: f.time("start"), End: f.time("end")}
	var err error
	if old != nil {
		d.Full = old.Latest().Full
	} else if d.Full, err = c.World.Global.Catalog.Full(catalog.Spec{MachineType: f.text("type")}); err != nil {
		return err
	}
	if err := c.Require("compute.advice.calendarMode"); err != nil {
		return err
	}
	tx := c.Scratch(z)
	switch e := problem.As(c.Explain(c.r.Context(), tx.WouldFit(c.Project.ID, old, d))); {
	case e == nil:
		f.Fit = &fit{Verdict: badge("FITS"), Why: "There is room for it, as things stand. Nothing is held until it is approved."}
	case !e.InOperation():
		return e
	default:
		f.Fit = &fit{Verdict: badge("NO_ROOM"), Why: shortRefusal(e), Windows: c.windowsFor(tx, d)}
	}
	return errChecked
}

// windowsFor offers the earliest windows in which a draft would be granted. There are none if its quota never allows it.
func (c *call) windowsFor(tx *zone.Tx, d model.Draft) (offers []option) {
	search := zone.Search{
		Project: c.Project.ID, MachineType: d.Full.MachineType, Count: d.Count, Dense: d.Deployment == model.Dense, OpenEnded: !d.AutoDelete,
		Duration: d.Window.End.Sub(d.Window.Start), Starts: timeline.Window{Start: c.World.Global.Soonest(c.Now)}, Limit: 3,
	}
	_ = c.Search(c.r.Context(), func() error {
		windows, err := tx.FindWindows(c.r.Context(), search)
		for _, w := range windows {
			offers = append(offers, option{timeValue(w.Start)[0] + "/" + timeValue(w.End)[0], when(w.Start) + " to " + when(w.End)})
		}
		return err
	})
	return offers
}

func (c *call) checkLabel() string {
	return either(c.Can("compute.advice.calendarMode"), "Check availability", "")
}

func createRequest(c *call) error {
	start := timeline.At(c.Now.Std().Truncate(timeline.Day).Add(2 * timeline.Day))
	usual := model.Draft{Options: model.Options{AutoDelete: true}}
	usual.Count = 1
	usual.Deployment = model.Dense
	usual.SpecificOnly = true
	usual.Window = timeline.Window{Start: start, End: start.Add(7 * timeline.Day)}
	f := &form{
		Title: "Create a request", Submit: "Create", Check: c.checkLabel(), Back: c.projectURL("future-reservations"),
		Base: "berth compute future-reservations create --project=" + c.Project.ID,
		Fields: slices.Concat(c.identityFields(), c.requestFields(usual), []*field{
			{
				Name: "submit", Label: "Submit it for approval now", Kind: "checkbox",
				Flag: "--planning-status=SUBMITTED", Values: checked(true),
				Hint: "Otherwise it is kept as a draft.",
			},
		}),
	}
	return c.run(f, func(do change) error {
		if err := c.check(f, c.World.Zone(f.text("zone")), nil); err != nil {
			return err
		}
		err := do(http.MethodPost, c.compute(f.text("zone"), "futureReservations"), f.requestBody())
		if err == nil {
			f.Back = requestURL(c.Project.ID, f.text("zone"), f.text("name"))
		}
		return err
	})
}

// requestForm starts a form about the call's request, and returns that one's path in the API.
func (c *call) requestForm(title, verb string) (*form, *model.Request, string, error) {
	r, err := c.request()
	if err != nil {
		return nil, nil, "", err
	}
	return &form{
		Title: title + " " + r.Name, Submit: title, Back: requestURL(r.Project, c.Zone, r.Name),
		Base: c.command("compute future-reservations "+verb, r.Name), Version: view.RequestVersion(r),
	}, r, c.compute(c.Zone, "futureReservations", r.Name), nil
}

// requestPaths gives the path in an update's mask for each field of the form.
var requestPaths = []struct{ field, path string }{
	{"count", "specificSkuProperties.totalCount"},
	{"start", "timeWindow.startTime"},
	{"end", "timeWindow.endTime"},
	{"auto", "autoDeleteAutoCreatedReservations"},
	{"dense", "deploymentType"},
	{"specific", "specificReservationRequired"},
	{"consumers", "shareSettings"},
}

func editRequest(c *call) error {
	f, r, path, err := c.requestForm("Edit", "update")
	if err != nil {
		return err
	}
	d := r.Draft()
	f.Submit = "Save"
	f.Check = c.checkLabel()
	f.Fields = c.requestFields(d)
	f.field("dense").Off = either(d.Deployment == model.Dense, "--deployment-type=FLEXIBLE", "")
	f.field("specific").Off = "--no-require-specific-reservation"
	f.field("consumers").Off = "--clear-share-settings"
	if r.Reservation != "" {
		f.Intro = "A change to the hosts, the window or the sharing is an amendment. The present promise stands until an operator approves it."
	}
	shown := map[string]string{}
	for _, field := range f.Fields {
		shown[field.Name] = strings.Join(field.Values, ",")
	}
	return c.run(f, func(do change) error {
		if err := c.check(f, c.State, r); err != nil {
			return err
		}
		// Only what was edited is sent, so that a time with a fraction of a second is not amended by being shown.
		mask := []string{"description"}
		for _, edit := range requestPaths {
			if strings.Join(f.field(edit.field).Values, ",") != shown[edit.field] {
				mask = append(mask, edit.path)
			}
		}
		return do(http.MethodPatch, path+"?updateMask="+strings.Join(mask, ","), f.requestBody())
	})
}

func submitRequest(c *call) error {
	f, _, path, err := c.requestForm("Submit", "update")
	if err != nil {
		return err
	}
	f.Intro = "It cannot be edited while it waits for an operator, and holds nothing until it is approved."
	f.Base += " --planning-status=SUBMITTED"
	return c.run(f, func(do change) error {
		return do(http.MethodPatch, path+"?updateMask=planningStatus", gce.FutureReservation{PlanningStatus: "SUBMITTED"})
	})
}

func cancelRequest(c *call) error {
	f, _, path, err := c.requestForm("Cancel", "cancel")
	if err != nil {
		return err
	}
	f.Intro = "Any hosts that it holds go back on sale. A cancelled request cannot be revived."
	f.Submit = "Cancel request"
	f.Danger = true
	return c.run(f, func(do change) error { return do(http.MethodPost, path+"/cancel", nil) })
}
