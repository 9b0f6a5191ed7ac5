package operator

import (
	"net/url"
	"strings"

	"github.com/berth/berth/internal/api/compute"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/state/control"
	"github.com/berth/berth/internal/wire/berthv1"
)

// read is a GET of either API.
type read struct {
	pattern    string
	permission string
	orElse     []string
}

func everyRead() (all []read) {
	for _, rt := range Routes() {
		if rt.Verb == get {
			all = append(all, read{Prefix + rt.Path, rt.Permission, rt.OrElse})
		}
	}
	for _, rt := range compute.Routes() {
		if rt.Verb == get {
			all = append(all, read{"/compute/{version}/" + rt.Path, rt.Permission, nil})
		}
	}
	return all
}

func mayRead(c *call, in *berthv1.ReadQuery) (berthv1.ReadPermission, error) {
	path, _, _ := strings.Cut(in.Path, "?")
	for _, rd := range everyRead() {
		names, matches := matchPath(rd.pattern, path)
		if !matches {
			continue
		}
		target := model.Target{
			Project: names["{project}"], Reservation: names["{reservation}"], Block: names["{block}"], SubBlock: names["{subBlock}"],
		}
		allowed := c.WouldAllow(control.Call{Permission: rd.permission, OrElse: rd.orElse, Zone: names["{zone}"], Target: target})
		return berthv1.ReadPermission{Permission: rd.permission, Allowed: allowed}, nil
	}
	return berthv1.ReadPermission{}, problem.Invalid("path", in.Path, "Berth serves no GET at this path.")
}

// matchPath returns what an escaped path has for each of a pattern's wildcards.
func matchPath(pattern, path string) (names map[string]string, matches bool) {
	if strings.Count(pattern, "/") != strings.Count(path, "/") {
		return nil, false
	}
	names = map[string]string{}
	steps := strings.Split(path, "/")
	for i, wanted := range strings.Split(pattern, "/") {
		step, err := url.PathUnescape(steps[i])
		if err != nil || step != wanted && !strings.HasPrefix(wanted, "{") {
			return nil, false
		}
		names[wanted] = step
	}
	return names, true
}
