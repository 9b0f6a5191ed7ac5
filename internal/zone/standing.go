package zone

import "github.com/berth/berth/internal/problem"

// Standing is whether an operator lets a host be used.
type Standing string

// A drained host is not handed out, but stays with whoever has it by name. A retired
// one is taken from them too. It stays listed, so that an import does not bring it back.
const (
	InService Standing = ""
	Drained   Standing = "DRAINED"
	Retired   Standing = "RETIRED"
)

// SetStanding drains or retires hosts, or returns them to service. Only retiring may leave a booking short.
func (tx *Tx) SetStanding(hosts []string, standing Standing) (Harm, error) {
	if len(hosts) == 0 {
		return Harm{}, problem.Invalid("hosts", "", "Name at least one host.")
	}
	l := tx.relayout()
	for _, name := range hosts {
		sb, err := l.edits.ofHost(name)
		if err != nil {
			return Harm{}, err
		}
		h := sb.Host(name)
		if h.Standing, l.lost[name] = standing, standing == Retired; standing == Retired {
			h.Health = Health{}
		}
	}
	harm := l.apply()
	if standing == Drained && len(harm.Short) > 0 {
		_, project, name := harm.Short[0].Holder()
		return harm, problem.New(problem.KindState, "Draining would leave %s/%s, which starts at %s, short by %d. If the hosts must go anyway, retire them.",
			project, name, harm.Short[0].Window.Start, tx.Shortfall(harm.Short[0]))
	}
	return harm, nil
}
