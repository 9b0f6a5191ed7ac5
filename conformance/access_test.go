package conformance

import (
	"strings"
	"testing"
)

func TestGcloudWithATokenAndRoles(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	s := serve(t, "--data="+data, "--fleet=../examples/fleet.csv").with("CLOUDSDK_COMPUTE_ZONE=" + zone)
	s.with("BERTH_TOKEN=" + squeeze(s.run("cat "+data+"/operator.token").stdout)).asBerthEnvSays()
	s.run("berth projects create " + project)
	s.gcloud(create + "r --vm-count=1")
	s.gcloud("reservations add-iam-policy-binding r --member=user:dev@example.com --role=roles/compute.viewer").says("user:dev@example.com")
	s.gcloud("reservations get-iam-policy r").says("members: - user:dev@example.com role: roles/compute.viewer etag: ")
	s.with("CLOUDSDK_AUTH_ACCESS_TOKEN=" + strings.TrimSpace(s.run("berth tokens create user:dev@example.com").stdout))
	s.gcloud("reservations describe r").says("name: r")
	s.refuses("reservations update r --vm-count=2", "Required 'compute.reservations.resize' permission")
}
