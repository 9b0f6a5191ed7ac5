package gres

import "testing"

func TestANodesGPUs(t *testing.T) {
	type gpus struct {
		kind  string
		count int
	}
	for list, want := range map[string]gpus{
		"(null)":                          {},
		"gpu":                             {"", 1},
		"gpu:8":                           {"", 8},
		"gpu:h100":                        {"h100", 1},
		"gpu:3090:4":                      {"3090", 4},
		"gpu:no_consume:4":                {"", 4},
		"gpu:h100:no_consume:4":           {"h100", 4},
		"gpu:h100:8(S:0,2-3),shard:64":    {"h100", 8},
		"gpu:h100:4(S:0),gpu:h100:4(S:1)": {"h100", 8},
		"gpu:h100:4,gpu:a100:2":           {"", 6},
	} {
		if kind, count, err := OfNode(list); err != nil || (gpus{kind, count}) != want {
			t.Errorf("%s has %d of %q (%v), want %v", list, count, kind, err, want)
		}
	}
	for _, list := range []string{"gpu:", "gpu:-1", "gpu:h100:many", "gpu:99999"} {
		if _, count, err := OfNode(list); err == nil {
			t.Errorf("%s is read as %d GPUs", list, count)
		}
	}
}
