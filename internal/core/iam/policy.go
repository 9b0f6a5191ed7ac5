package iam

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/problem"
)

// MaxMembers is the most members in one policy, counted once for each role they hold.
const MaxMembers = 1500

// Caller is who is asking.
type Caller struct {
	// Member is "user:EMAIL" or "serviceAccount:EMAIL".
	Member string
	// Groups holds members of the form "group:NAME".
	Groups []string
	// Operator is true for the operator token, which no policy limits.
	Operator bool
	// Unix is true for someone who is known only by their Unix user. The installation's own policy gives them nothing.
	Unix bool
}

var (
	// TheOperator is the holder of the operator token.
	TheOperator = Caller{Member: "operator", Operator: true}
	// System is Berth itself.
	System = Caller{Member: "system", Operator: true}
)

// Name returns the member without its type.
func (c Caller) Name() string { return c.Member[strings.IndexByte(c.Member, ':')+1:] }

// NameOf returns a member without its type. It is empty for one that has none, such as the operator's token.
func NameOf(member string) string {
	_, name, _ := strings.Cut(member, ":")
	return name
}

// maxMemberLength is checked apart from the patterns: counted repeats of these classes take 20 ms to compile.
const maxMemberLength = 320

var (
	// A byte that is no UTF-8 matches as U+FFFD.
	emailPattern = regexp.MustCompile(`^[^\s@:\p{C}\x{FFFD}]+@[^\s@:\p{C}\x{FFFD}]+$`)
	groupPattern = regexp.MustCompile(`^[^\p{C}\x{FFFD}]+$`)
)

// ParsePrincipal checks a member that can hold a token, and returns it as it is stored.
func ParsePrincipal(member string) (string, error) {
	kind, email, _ := strings.Cut(member, ":")
	if kind != "user" && kind != "serviceAccount" || len(member) > maxMemberLength || !emailPattern.MatchString(email) {
		return "", problem.Invalid("member", member, "Write user:EMAIL or serviceAccount:EMAIL.")
	}
	// Only ASCII is folded: Unicode folding would make different addresses one.
	return kind + ":" + strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, email), nil
}

// ParseMember is ParsePrincipal that also takes a group.
func ParseMember(member string) (string, error) {
	if group, ok := strings.CutPrefix(member, "group:"); ok && len(member) <= maxMemberLength && groupPattern.MatchString(group) {
		return member, nil
	}
	principal, err := ParsePrincipal(member)
	if err != nil {
		return "", problem.Invalid("member", member, "Write user:EMAIL, serviceAccount:EMAIL or group:NAME.")
	}
	return principal, nil
}

// Binding gives members a role.
type Binding struct {
	Role    string   `json:"role"`
	Members []string `json:"members"`
}

// Policy is the bindings on one resource. The zero value grants nothing.
type Policy struct {
	Bindings []Binding `json:"bindings,omitempty"`
	// Revision makes the etag change even when a policy returns to an earlier form.
	Revision int `json:"revision,omitempty"`
}

// Roles finds a role by name, or returns nil.
type Roles func(name string) *Role

// Etag identifies this version of the policy.
func (p Policy) Etag() string {
	sum := sha256.Sum256(fmt.Append(nil, p))
	return base64.StdEncoding.EncodeToString(sum[:9])
}

// Names reports whether the policy gives the caller any role.
func (p Policy) Names(c Caller) bool {
	return slices.ContainsFunc(p.Bindings, func(b Binding) bool { return b.binds(c) })
}

func (b Binding) binds(c Caller) bool {
	bound := func(member string) bool {
		_, ok := slices.BinarySearch(b.Members, member)
		return ok
	}
	return bound(c.Member) || slices.ContainsFunc(c.Groups, bound)
}

// Grants reports whether the policy gives the caller a permission.
func (p Policy) Grants(c Caller, permission string, roles Roles) bool {
	return slices.ContainsFunc(p.Bindings, func(b Binding) bool { return b.binds(c) && roles(b.Role).Has(permission) })
}

// Replace returns the policy with new bindings, merged and sorted. An etag, if given,
// must be the policy's own. Global says whether the policy is the installation's.
func (p Policy) Replace(bindings []Binding, etag string, roles Roles, global bool) (Policy, error) {
	if etag != "" && etag != p.Etag() {
		const why = "There were concurrent policy changes: the etag is no longer the policy's. " +
			"Read the policy again, and repeat the change."
		return p, problem.New(problem.KindConflict, why)
	}
	members, total := map[string][]string{}, 0
	for _, b := range bindings {
		role := roles(b.Role)
		switch total += len(b.Members); {
		case total > MaxMembers:
			return p, problem.Invalid("policy.bindings", total, "A policy holds at most %d members.", MaxMembers)
		case role == nil:
			return p, problem.Invalid("policy.bindings.role", b.Role, "There is no such role.")
		case !global && slices.ContainsFunc(role.Permissions, IsGlobal):
			return p, problem.Invalid("policy.bindings.role", b.Role, "It acts on the whole installation. Grant it with 'berth iam add-iam-policy-binding'.")
		}
		for _, m := range b.Members {
			member, err := ParseMember(m)
			if err != nil {
				return p, problem.Within("policy.bindings", err)
			}
			members[b.Role] = append(members[b.Role], member)
		}
	}
	next := Policy{Revision: p.Revision + 1}
	for _, role := range slices.Sorted(maps.Keys(members)) {
		next.Bindings = append(next.Bindings, Binding{role, slices.Compact(slices.Sorted(slices.Values(members[role])))})
	}
	return next, nil
}

// DefaultUnixDomain is that of Unix users' members, where no other is set. No mail is sent to it.
const DefaultUnixDomain = "unix"

// UnixMember returns the member that a Unix user is. A name that is an address, as a directory may give, stays as it is.
func UnixMember(user, domain string) (string, error) {
	if !strings.Contains(user, "@") {
		user += "@" + cmp.Or(domain, DefaultUnixDomain)
	}
	return ParsePrincipal("user:" + user)
}
