package console

import (
	"net/url"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

func giveBooking(c *call, r *model.Reservation) error {
	f, path := c.bookingForm(r, "give")
	f.Asks = true
	f.Intro = "It has " + machines(r.Count, r.Machine.MachineType) + ". Only idle ones can be given, and the receiver pays for them."
	to, reason := &field{Name: "to", Label: "To the project", Required: true, Flag: "--to"}, reasonField("Both projects are told.")
	for _, p := range c.World.Global.VisibleProjects(c.Caller) {
		if p != c.Project && (p.Organization == c.Project.Organization || c.IsOperator()) {
			to.Options = append(to.Options, option{p.ID, p.Organization})
		}
	}
	reason.Required = c.IsOperator()
	f.Fields = []*field{
		to,
		{Name: "count", Label: "Number to give", Kind: "number", Required: true, Flag: "--count", Values: numberValue(&r.Count), kinds: noRoom},
		c.timeField("from", "From", "--from", 0).optional("Empty is now, or the booking's start."),
		c.timeField("until", "Until", "--until", 0).optional("They come back then. Empty is for good."),
		reason,
	}
	f.prefill(c.r.URL.Query())
	return c.run(f, func(s *sender) error {
		if f.count() == 0 {
			return problem.Invalid("count", 0, "It must be at least 1.")
		}
		s.To = c.projectURL("")
		return c.handOver(s, path, berthv1.Gift{
			To: f.text("to"), Count: f.count(), From: gce.UTC(f.time("from")), Until: gce.UTC(f.time("until")), Reason: f.text("reason"),
		})
	})
}

// handOver makes a call that gives hosts or takes them, and says what comes of it.
func (c *call) handOver(s *sender, path string, body any) error {
	var h berthv1.Handover
	if err := s.exchange(path, body, &h); err != nil {
		return err
	}
	if h.Offer != nil {
		s.sayf("It is an offer to project %s. Nothing changes until one of its members accepts.", h.Offer.To)
		return nil
	}
	got := h.Received
	s.sayf("Project %s has %s as %s, %s.", got.Project, got.Size, got.Name, c.spanOfAPI(got.StartTime, got.EndTime))
	if h.Back != nil {
		s.sayf("They come back at %s.", c.stamp(h.Back.StartTime))
	}
	s.warnings = h.Warnings
	s.sayQuote()
	return nil
}

func withdrawOffer(c *call, r *model.Reservation) error {
	f, _ := c.bookingForm(r, "withdraw")
	f.Title, f.Version = "Withdraw the offer of "+r.Name, ""
	return c.run(f, func(s *sender) error { return s.delete(c.ownPath(c.Zone, "bookings", r.Name, "offer")) })
}

// answerOffer does what the URL's last step says.
func answerOffer(c *call) error {
	verb, offer := gce.NameOf(c.r.URL.Path), c.r.URL.Query().Get("name")
	from, name, found := strings.Cut(offer, "/")
	if !found {
		return problem.New(problem.KindNotFound, "There is no such offer.")
	}
	f := &form{
		Title: sentence(verb) + " " + offer, Submit: sentence(verb), Asks: verb == "accept",
		Back: c.projectURL(""), Base: c.command("bookings "+verb, offer),
	}
	return c.run(f, func(s *sender) error {
		path := c.ownPath(c.Zone, "offers", from, name, verb)
		if !f.Asks {
			return s.post(path, nil)
		}
		if res := c.State.ReservationByKey(offer); res != nil && res.Offer != nil && res.Offer.To == c.Project.ID {
			// What is agreed to must not be swapped for another offer meanwhile.
			w := c.State.OfferWindow(res, c.Now)
			from := either(w.Start > c.Now, c.when(w.Start), "now")
			until := either(w.End == timeline.Forever, "", " until "+c.when(w.End))
			s.details = []section{{Text: "The offer is of " + machines(res.Offer.Count, res.Machine.MachineType) + ", from " + from + until + "."}}
		}
		return c.handOver(s, path, nil)
	})
}

// offerSections lists the offers that the project has made or been made, if there are any.
func (c *call) offerSections() ([]section, error) {
	if !c.Can(listsRequests) {
		return nil, nil
	}
	offers, err := fetchList[berthv1.Offer](c, operator("projects", c.Project.ID, "offers"), nil)
	t := newTable("Offers", "", "From", "To", "Machines", "When", "Reason", "Actions")
	for _, o := range offers {
		answer := func(verb string) link {
			return c.offer(createsRequests, sentence(verb), c.projectURL("zones/"+o.Zone+"/offers/"+verb+"?name="+url.QueryEscape(o.From)))
		}
		actions, z := choices(answer("accept"), answer("decline")), c.World.Zone(o.Zone)
		if o.To != c.Project.ID {
			actions = cell{}
			if res := z.ReservationByKey(o.From); res != nil {
				actions = choices(c.offerOnBooking(z, res, true, endsBookings, "Withdraw", "withdraw-offer"))
			}
		}
		t.add(text(o.From), text(o.To), text(machines(o.Count, o.MachineType)), text(sentence(c.spanOfAPI(o.StartTime, o.EndTime))), text(o.Reason), actions)
	}
	return either(offers == nil, nil, []section{c.pagedTable("Offers", "offers", t)}), err
}
