package cli

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/berth/berth/internal/core/iam"
	"github.com/berth/berth/internal/wire/berthv1"
	"github.com/berth/berth/internal/wire/client"
)

// policy is a policy as both APIs and a policy file spell it.
type policy struct {
	Bindings []berthv1.Binding `json:"bindings,omitempty"`
	Etag     string            `json:"etag,omitempty"`
	Version  int               `json:"version,omitempty"`
}

// policyCall reads a resource's policy or, given a new one, replaces it.
type policyCall func(a *app, args []string, replacement *policy) (policy, error)

// berthPolicy reaches the policy of something in a collection of /berth/v1 or, with no collection, the installation's.
func berthPolicy(collection string) policyCall {
	return func(a *app, args []string, replacement *policy) (p policy, err error) {
		path := operator("policy")
		if collection != "" {
			path = operator(collection, args[0], "policy")
		}
		if replacement == nil {
			err = a.do(http.MethodGet, path, nil, &p)
		} else {
			err = a.do(http.MethodPut, path, berthv1.Policy{Bindings: replacement.Bindings, Etag: replacement.Etag}, &p)
		}
		return p, err
	}
}

// policyCommands returns gcloud's four commands for a policy. argument and example are empty, or start with a space.
func (a *app) policyCommands(parent, argument, example string, call policyCall) []*command {
	role := "roles/compute.viewer"
	if argument == "" {
		role = "roles/berth.operator"
	}
	show := func(p policy, err error) error {
		if err != nil {
			return err
		}
		return a.printOne(p)
	}
	binding := func(verb, short string, edit func(p *policy, role, member string) error) *command {
		var member, name string
		cmd := a.command(verb+"-iam-policy-binding"+argument, short, fmt.Sprintf("%s %s-iam-policy-binding%s --member=user:dev@example.com --role=%s", parent, verb, example, role), func(args []string) error {
			member, err := iam.ParseMember(member)
			if err != nil {
				return usagef("--member must be user:EMAIL, serviceAccount:EMAIL or group:NAME")
			}
			return show(a.editPolicy(call, args, func(p *policy) error { return edit(p, "roles/"+strings.TrimPrefix(name, "roles/"), member) }))
		}).changes()
		cmd.Flags().StringVar(&member, "member", "", "user:EMAIL, serviceAccount:EMAIL or group:NAME")
		cmd.Flags().StringVar(&name, "role", "", "the role, such as "+role)
		_ = cmd.RegisterFlagCompletionFunc("role", a.completeFrom("name", fixed("/berth/v1/roles")))
		return cmd.requires("member", "role")
	}
	return []*command{
		a.command("get-iam-policy"+argument, "Show the role bindings", parent+" get-iam-policy"+example, func(args []string) error { return show(call(a, args, nil)) }),
		a.command("set-iam-policy"+argument+" FILE", "Replace the role bindings with those in a JSON or YAML file", parent+" set-iam-policy"+example+" examples/policy.yaml", func(args []string) error {
			p, err := readPolicy(args[len(args)-1])
			if err != nil {
				return err
			}
			return show(call(a, args, &p))
		}).changes(),
		binding("add", "Give a member a role", addBinding),
		binding("remove", "Take a role from a member", removeBinding),
	}
}

// editPolicy reads, edits and writes, and starts again if someone else wrote in between.
func (a *app) editPolicy(call policyCall, args []string, edit func(*policy) error) (p policy, err error) {
	for range 20 {
		if p, err = call(a, args, nil); err != nil {
			return p, err
		}
		if err := edit(&p); err != nil {
			return p, err
		}
		if p, err = call(a, args, &p); client.StatusOf(err) != http.StatusConflict {
			break
		}
	}
	return p, err
}

func addBinding(p *policy, role, member string) error {
	p.Bindings = append(p.Bindings, berthv1.Binding{Role: role, Members: []string{member}})
	return nil
}

func removeBinding(p *policy, role, member string) error {
	for i, b := range p.Bindings {
		if at := slices.Index(b.Members, member); b.Role == role && at >= 0 {
			p.Bindings[i].Members = slices.Delete(b.Members, at, at+1)
			return nil
		}
	}
	return fmt.Errorf("the policy does not give %s the role %s", member, role)
}

func readPolicy(path string) (p policy, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return p, err
	}
	dec := yaml.NewDecoder(bytes.NewReader(data))
	dec.KnownFields(true) // a condition that was dropped would widen the binding
	if err := dec.Decode(&p); err != nil {
		return p, errors.Join(fmt.Errorf("%s is not a policy of bindings, etag and version", path), err)
	}
	return p, nil
}
