package conformance

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
)

const (
	here          = " --zone=" + zone
	degraded      = " example-res2 --block-name=example-res2-block-0001" + here
	oneOfIts      = degraded + " --sub-block-name=example-res2-block-0001-subblock-0001"
	instances     = "instances list --format='value(name)' "
	shape         = "specificReservation.instanceProperties"
	aWeekBySummer = " --duration-range=min=7d,max=9d --start-time-range=from=2027-01-02,to=2027-06-01"
)

var reads = []string{
	"reservations list",
	"reservations list --project=research",
	"reservations list --format=json",
	"reservations list --format=yaml --zones=" + zone,
	"reservations list --format='json(name,specificReservation.count,zone.basename())'",
	"reservations list --format='yaml(name,resourceStatus.healthInfo)'",
	"reservations list --format='table[no-heading](name,zone,specificReservation.assuredCount)'",
	"reservations list --format='table(name:label=RESERVATION,specificReservation.instanceProperties.machineType,deleteAtTime:sort=1)'",
	"reservations list --format='csv(name,specificReservation.inUseCount,description,specificReservationRequired)'",
	"reservations list --format='csv[no-heading](name,selfLink.basename())' --sort-by=~name",
	"reservations list --format='value[separator=\",\"](name,status)' --limit=2",
	"reservations list --filter='specificReservation.count>18'",
	"reservations list --filter='resourceStatus.healthInfo.healthStatus=DEGRADED OR name:tune'",
	"reservations list --filter='-description:*'",
	"reservations list --filter='zone:us-central1 AND NOT name~res[12]$'",
	"reservations list --filter='name=nothing' --format=json",
	"reservations describe example-res1" + here,
	"reservations describe example-res2 --format=json" + here,
	"reservations describe shared-h200 --project=research --zone=europe-west1-b",
	"reservations describe fine-tune --format='value(" + shape + ".guestAccelerators[0].acceleratorType," + shape + ".localSsds[].diskSizeGb)'" + here,
	"reservations get-iam-policy example-res1" + here,
	"reservations blocks list example-res2" + here,
	"reservations blocks list scaling-run --project=research --format=json" + here,
	"reservations blocks describe" + degraded,
	"reservations blocks describe" + degraded + " --full-view=BLOCK_VIEW_FULL --format=json",
	"reservations sub-blocks list" + degraded,
	"reservations sub-blocks list" + degraded + " --filter='healthInfo.degradedHostCount>=2' --format='table(name,count,inUseCount,healthInfo.healthStatus)'",
	"reservations sub-blocks describe" + oneOfIts,
	"future-reservations list",
	"future-reservations list --project=inference --format=json",
	"future-reservations list --filter='status.procurementStatus=(APPROVED,DRAFTING)' --sort-by=timeWindow.startTime",
	"future-reservations list --filter='timeWindow.startTime<2027-01-20' --format='value(name,zone)'",
	"future-reservations describe example-draft-request --zone=europe-west1-b",
	"advice calendar-mode --region=us-central1 --machine-type=" + a4x + " --vm-count=144" + aWeekBySummer,
	"instances list",
	instances + "--filter='status!=RUNNING'",
	instances + "--filter='name:(dev train-0*)' --sort-by=~name --limit=4",
	instances + "--filter='machineType:a4x zone=us-central1-a name~2$'",
	"instances describe train-03" + here,
	"operations list --zones=" + zone + " --filter='operationType=performMaintenance'",
	"operations list --filter='operationType=insert AND targetLink:futureReservations' --sort-by=name --format=json",
	"zones list",
	"zones describe " + zone,
	"machine-types list --zones=" + zone + " --filter='name:a3-*'",
	"machine-types list --filter='guestCpus>=200' --sort-by=zone,name --format='csv(name,zone,guestCpus)'",
	"machine-types describe " + a4x + here,
}

func TestBerthPrintsWhatGcloudDoes(t *testing.T) {
	t.Parallel()
	demo := serve(t, "--demo", "--clock=2027-01-01")
	demo.run("berth clock advance 15d && berth maintenance schedule --block=pod1 --start=+1d --end=+2d" + here)
	for _, args := range reads {
		t.Run(args, func(t *testing.T) {
			t.Parallel()
			s := &session{t: t, url: demo.url, env: demo.env}
			theirs, ours := s.gcloud(args).stdout, s.run("berth compute "+args).stdout
			if strings.TrimSpace(theirs) == "" {
				t.Fatal("gcloud printed nothing, so there is nothing to compare")
			}
			if diff := cmp.Diff(parsed(theirs), parsed(ours)); diff != "" {
				t.Errorf("(-gcloud +berth):\n%s", diff)
			}
		})
	}
}

// parsed reads JSON and YAML as data. Tables and CSV must match to the letter.
func parsed(text string) []any {
	var docs []any
	for doc := range strings.SplitSeq(text, "---\n") {
		var v any
		if err := yaml.Unmarshal([]byte(doc), &v); err != nil {
			return []any{text}
		}
		if _, plain := v.(string); plain {
			return []any{text}
		}
		docs = append(docs, v)
	}
	return docs
}
