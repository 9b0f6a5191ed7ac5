package catalog

import (
	"bytes"
	"encoding/json"
	"testing"
)

// A file that is accepted can be sent to the server as JSON, and means the same there.
func FuzzParse(f *testing.F) {
	const twoTypes = `machineTypes:
- {name: a, cpus: 8, memoryGb: 0.5, gpu: g, gpus: 4, localSsds: 1, localSsdGb: 375}
- {name: b, cpus: 1, memoryGb: 1, attachableGpus: {g: [1, 2]}}`
	f.Add([]byte(twoTypes))
	f.Add([]byte(`{"machineTypes": [{"name": "a", "cpus": 1, "memoryGb": .nan}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		types, err := Parse(data)
		if err != nil {
			return
		}
		sent, errSent := json.Marshal(map[string]any{"machineTypes": types})
		back, errBack := Parse(sent)
		if again, _ := json.Marshal(map[string]any{"machineTypes": back}); errSent != nil || errBack != nil || !bytes.Equal(sent, again) {
			t.Errorf("%s reads back as %s: %v, %v", sent, again, errSent, errBack)
		}
	})
}
