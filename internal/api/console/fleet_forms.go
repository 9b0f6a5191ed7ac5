package console

import (
	"fmt"

	"github.com/berth/berth/internal/base/hostlist"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/shell"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/gce"
)

// changeHealth fails or repairs the host that the URL names or, with none, the rack's interconnect.
func changeHealth(c *call, sb *model.SubBlock) error {
	verb, host := gce.NameOf(c.r.URL.Path), c.r.URL.Query().Get("host")
	state := either(verb == "fail", "failed", "repaired")
	body, what, argument := berthv1.HealthChange{Hosts: []string{host}}, host, shell.Join(host)
	if host == "" {
		body = berthv1.HealthChange{SubBlocks: []string{sb.Name}}
		what = "the interconnect of " + sb.Name
		argument = "--sub-block=" + shell.Join(sb.Name)
	} else if sb.Host(host) == nil {
		return problem.New(problem.KindNotFound, "The sub-block has no such host.")
	}
	f := &form{
		Title:  "Mark " + what + " as " + state,
		Submit: "Mark as " + state,
		Back:   rackURL(c.Zone, sb.Pool, "", sb.Name),
		Base:   fmt.Sprintf("berth fleet %s %s --zone=%s", verb, argument, c.Zone),
	}
	if verb == "fail" {
		f.Danger, f.Intro = true, "It stops being sold at once, and bookings are healed or planned anew."
		f.Fields = []*field{reasonField("")}
	}
	return c.run(f, func(s *sender) error {
		body.Reason = f.text("reason")
		return s.post(operator("zones", c.Zone, verb), body)
	})
}

// repairRack repairs every host of a rack, and its interconnect.
func repairRack(c *call, sb *model.SubBlock) error {
	var names []string
	for _, h := range sb.Hosts {
		names = append(names, h.Name)
	}
	hosts := hostlist.Compress(names)
	f := &form{
		Title: "Repair all of " + sb.Name, Submit: "Mark all as repaired", Back: rackURL(c.Zone, sb.Pool, "", sb.Name),
		Intro: "Every host and the interconnect count as healthy, and what monitoring has said of them is dismissed.",
		Base:  fmt.Sprintf("berth fleet repair %s --sub-block=%s --zone=%s", shell.Join(hosts), shell.Join(sb.Name), c.Zone),
	}
	return c.run(f, func(s *sender) error {
		return s.post(operator("zones", c.Zone, "repair"), berthv1.HealthChange{Hosts: value(hosts), SubBlocks: value(sb.Name)})
	})
}

func changeService(c *call) error {
	host, verb, back := c.r.URL.Query().Get("host"), "drain", poolURL(c.Zone, c.pool())
	if sb := c.State.SubBlockOf(host); sb != nil {
		back = rackURL(c.Zone, sb.Pool, "", sb.Name)
		if sb.Host(host).ServiceState != model.InService {
			verb = "resume"
		}
	}
	f := &form{
		Title: "Drain, retire or resume hosts", Submit: "Apply", Asks: true, Back: back, Base: "berth fleet --zone=" + c.Zone,
		Fields: []*field{
			{Name: "verb", Label: "What to do", Kind: "select", Required: true, Flag: "NAME", Values: value(verb), Options: []option{
				{"drain", "Drain: hand them out no more, and leave them with their holders"},
				{"retire", "Retire: take them out of use, and from their holders"},
				{"resume", "Resume: return them to service"},
			}},
			{Name: "hosts", Label: "Hosts", Required: true, Flag: "NAME", Values: value(host), apiNames: []string{"host"}, Hint: hostsHint},
		},
	}
	return c.run(f, func(s *sender) error {
		named, _ := hostlist.Expand(f.text("hosts")) // the API says what is wrong with a list
		s.sayf("%s: %s, %s.", sentence(f.text("verb")), plural(len(named), "host"), problem.Clip(f.text("hosts")))
		return s.post(operator("zones", c.Zone, f.text("verb")), berthv1.Hosts{Hosts: value(f.text("hosts"))})
	})
}

const hostsHint = "Names, or a list with ranges such as gb[001-018,040]."

func forgetSync(c *call) error {
	name := c.r.URL.Query().Get("name")
	f := &form{
		Title: "Forget the " + name + " sync", Submit: "Forget", Danger: true, Back: "/fleet",
		Intro: "Berth forgets all the work that it reported. If it is still running, it comes back with its next pass.",
		Base:  "berth sync forget " + shell.Join(name) + " --zone=" + c.Zone,
	}
	return c.run(f, func(s *sender) error { return s.delete(operator("zones", c.Zone, "syncs", name)) })
}
