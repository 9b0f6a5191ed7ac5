package conformance

import (
	"strings"
	"testing"
)

func TestGcloudMeetsTheWaitlistReviewAndBudgets(t *testing.T) {
	s := sandbox(t)
	const (
		calendar = " --machine-type=" + a4x + " --reservation-mode=CALENDAR --planning-status=SUBMITTED --auto-delete-auto-created-reservations" +
			" --deployment-type=DENSE --require-specific-reservation --start-time=2027-01-05T00:00:00Z --end-time=2027-01-10T00:00:00Z"
		read = " --format='value(status.procurementStatus,specificSkuProperties.totalCount,timeWindow.startTime,timeWindow.endTime)'"
	)
	s.run("berth projects create " + project + " && berth projects set-quota " + project + " --review-above=18")
	s.refuses("reservations create r --vm-count=19 --machine-type="+a4x, "Ask with a future reservation")
	s.run("berth projects set-quota " + project + " --monthly-gpu-hours=50000")
	s.refuses("reservations create r --vm-count=1 --machine-type="+a4x, "cannot have an open-ended booking")
	s.gcloud("future-reservations create hog --reservation-name=hog --total-count=72" + calendar)
	s.gcloud("future-reservations describe hog" + read).says("^PENDING_APPROVAL 72")
	s.run("berth requests approve hog")

	s.run("berth compute future-reservations create next --total-count=18 --waitlist --latest-start-time=2027-01-08" + calendar)
	s.gcloud("future-reservations describe next" + read).says("^PENDING_APPROVAL 18")
	s.run("berth clock set 2027-01-07")
	s.refuses("reservations update hog --vm-count=54", "berth bookings")
	s.run("berth bookings shrink hog --count=54")
	s.gcloud("future-reservations list" + read).
		is("FULFILLED 54 2027-01-05T00:00:00Z 2027-01-10T00:00:00Z FULFILLED 18 2027-01-07T00:00:00Z 2027-01-12T00:00:00Z")
	later := strings.NewReplacer("01-05", "01-15", "01-10", "01-31").Replace(calendar)
	s.refuses("future-reservations create dear --reservation-name=dear --total-count=18"+later, "GPU-hours left for January 2027")
}
