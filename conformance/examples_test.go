package conformance

import (
	"os"
	"testing"
)

func TestExamples(t *testing.T) {
	t.Parallel()
	for command, want := range map[string]string{
		"../examples/gcloud.sh":         "train-block-0001-subblock-0001 18 1 DEGRADED",
		"python ../examples/reserve.py": "train-block-0001-subblock-0002 18 HEALTHY",
		"example.test -test.v":          "--- PASS",
	} {
		t.Run(command, func(t *testing.T) { serve(t, "--sandbox").with(plainGcloud).run(command).says(want) })
	}
	t.Run("terraform", func(t *testing.T) {
		s := serve(t, "--sandbox").terraform("7.11.0")
		s.must(os.CopyFS(s.dir, os.DirFS("../examples/terraform")))
		s.run("terraform init && terraform apply -auto-approve").says(`status = "READY"`)
	})
}
