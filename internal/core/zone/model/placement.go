package model

// Level is a part of the topology that a policy keeps hosts within.
type Level string

// The levels, from the narrowest.
const (
	OneSubBlock Level = "SUBBLOCK"
	OneBlock    Level = "BLOCK"
	OneCluster  Level = "CLUSTER"
	Anywhere    Level = ""
)

// Levels lists them from the narrowest.
var Levels = []Level{OneSubBlock, OneBlock, OneCluster, Anywhere}

// Of returns the name of the sub-block, block or cluster that a sub-block is part of.
func (l Level) Of(sb *SubBlock) string {
	switch l {
	case OneSubBlock:
		return sb.Name
	case OneBlock:
		return sb.Block
	case OneCluster:
		return sb.Cluster
	}
	return ""
}

// Noun returns the level as a sentence has it.
func (l Level) Noun() string {
	return map[Level]string{OneSubBlock: "sub-block", OneBlock: "block", OneCluster: "cluster", Anywhere: "zone"}[l]
}

// Placement is the terms of a resource policy that keeps hosts together. Whatever names the policy keeps a copy.
type Placement struct {
	Policy string `json:"policy"`
	// Within is a promise. With Anywhere, hosts are only as close as room allows.
	Within Level `json:"within,omitempty"`
	// MostInstances and MostGPUs, unless zero, bound what runs together.
	MostInstances int `json:"mostInstances,omitempty"`
	MostGPUs      int `json:"mostGpus,omitempty"`
	// PerGroup has the terms hold for each instance group by itself.
	PerGroup bool `json:"perGroup,omitempty"`
}

// IsStrict reports whether the placement, which may be nil, promises a distance.
func (p *Placement) IsStrict() bool { return p != nil && p.Within != Anywhere }

// Area is where hosts must all lie: in one sub-block, block or cluster, and with a name in that very one. The zero value is anywhere.
type Area struct {
	Within Level  `json:"within,omitempty"`
	Name   string `json:"name,omitempty"`
}
