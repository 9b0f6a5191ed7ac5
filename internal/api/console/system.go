package console

import (
	"net/http"

	"github.com/berth/berth/internal/api/auth"
	"github.com/berth/berth/internal/state/store"
	"github.com/berth/berth/internal/wire/berthv1"
)

func listAudit(c *call) error {
	search, refused := c.r.FormValue("filter"), c.r.FormValue("refused")
	before := c.r.FormValue("before")
	query := store.AuditQuery{Target: search, RefusedOnly: refused != "", Before: before, Limit: rowsPerPage + 1}
	events, err := c.Audit(c.r.Context(), query)
	if err != nil {
		return err
	}
	t := newTable("Audit log", "No events match. The filter looks in each event's target.", "Time", "Actor", "Method", "Target", "Outcome", "Detail")
	t.Filter, t.Keep = &search, map[string]string{"refused": refused}
	pages := &pager{
		Text:     "Newest first. 'berth audit --format=json' shows each record before and after.",
		Previous: either(before != "", c.with("before", ""), ""),
	}
	if len(events) > rowsPerPage {
		events = events[:rowsPerPage]
		pages.Next = c.with("before", events[rowsPerPage-1].ID)
	}
	for _, e := range events {
		var changed []string
		for _, change := range e.Diff.Changes {
			changed = append(changed, either(change.Before == nil, "+", either(change.After == nil, "−", ""))+change.Kind+" "+change.Key)
		}
		outcome := badge(either(e.Refusal == "", "DONE", "REFUSED"))
		t.add(text(when(e.At)), text(e.Actor), text(e.Method), text(e.Target), outcome, text(e.Refusal+few(changed)))
	}
	return c.show(page{
		Title: "Audit log", Sections: []section{{Table: t, Pager: pages}},
		Tabs: []tab{
			{link{"Everything", c.with("refused", "", "before", "")}, refused == ""},
			{link{"Refused", c.with("refused", "1", "before", "")}, refused != ""},
		},
	})
}

func moveClock(c *call) error {
	f := &form{
		Title: "Move the clock", Intro: "Everything that falls due runs in order. The clock never runs backwards.",
		Submit: "Advance", Base: "berth clock advance",
		Back: auth.LocalPath(c.r.FormValue("next")),
		Fields: []*field{{
			Name: "by", Label: "Advance by", Kind: "text", Required: true,
			Flag: "NAME", Values: value("1d"),
			apiNames: []string{"advance", "time"},
			Hint:     "Such as 30m, 12h or 7d.",
		}},
	}
	return c.run(f, func(do change) error {
		return do(http.MethodPost, "/berth/v1/clock", berthv1.ClockMove{Advance: f.text("by")})
	})
}
