package auth

import (
	"encoding/json"
	"strings"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/core/iam"
)

const (
	emailClaim    = "email"
	verifiedClaim = "email_verified"
)

// claims is what an ID token or UserInfo says of a user, by the claims' names.
type claims map[string]json.RawMessage

func (c claims) has(name string) bool { return c[name] != nil && string(c[name]) != "null" }

// isTrue also reads a boolean that comes as a string, as Amazon Cognito's does.
func (c claims) isTrue(name string) bool {
	return strings.EqualFold(strings.Trim(string(c[name]), `"`), "true")
}

// member returns whom the email address names, or "" if there is no good one.
func (c claims) member() string {
	var email string
	if json.Unmarshal(c[emailClaim], &email) != nil {
		return ""
	}
	member, _ := iam.ParsePrincipal("user:" + email)
	return member
}

// withholds reports whether the issuer says that a claim has a value which it has left out.
func (c claims) withholds(name string) bool {
	var elsewhere claims
	_ = json.Unmarshal(c["_claim_names"], &elsewhere) // most tokens have none
	return elsewhere.has(name) || name == "groups" && c.isTrue("hasgroups")
}

// fillFrom takes from UserInfo what the ID token lacks.
func (c claims) fillFrom(info claims) {
	if !c.has(emailClaim) {
		c[emailClaim], c[verifiedClaim] = info[emailClaim], nil
	}
	for name, value := range info {
		// That one address is verified says nothing of another.
		if !c.has(name) && (name != verifiedClaim || c.member() == info.member()) {
			c[name] = value
		}
	}
}

func refusef(format string, args ...any) error {
	return problem.New(problem.KindUnauthenticated, "The ID token was refused: "+format+".", args...)
}

// caller returns whom the claims stand for.
func (o *OIDC) caller(c claims) (iam.Caller, error) {
	member := c.member()
	switch {
	case member == "", c.has(verifiedClaim) && !c.isTrue(verifiedClaim):
		return iam.Caller{}, refusef("it has no verified email address")
	case !c.has(verifiedClaim) && !o.AssumeEmailVerified:
		return iam.Caller{}, refusef("it does not say that the email address is verified. " +
			"If the issuer never sends email_verified, and users cannot choose their own address there, " +
			"an operator can start the server with --oidc-assume-email-verified")
	}
	groups, err := c.groups(o.GroupsClaim)
	if err != nil {
		return iam.Caller{}, err
	}
	caller := iam.Caller{Member: member}
	for _, group := range groups {
		caller.Groups = append(caller.Groups, "group:"+group)
	}
	return caller, nil
}

// groups reads a list of names, or one name. It fetches none from the address that a token may give for them.
func (c claims) groups(claim string) (names []string, err error) {
	var one string
	switch {
	case claim == "":
		return nil, nil
	case !c.has(claim) && c.withholds(claim):
		return nil, refusef("the issuer left out the claim %q, as Entra does for a member of too many groups. "+
			"An operator can have it send only the groups that are assigned to Berth, or do without groups with --oidc-groups-claim=''", claim)
	case !c.has(claim):
		return nil, nil
	case json.Unmarshal(c[claim], &one) == nil:
		return []string{one}, nil
	case json.Unmarshal(c[claim], &names) != nil:
		return nil, refusef("its claim %q is not a list of names. An operator can choose another with --oidc-groups-claim", claim)
	}
	return names, nil
}
