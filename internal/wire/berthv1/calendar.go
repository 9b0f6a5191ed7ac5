package berthv1

// Booking is capacity held by a reservation, or by an instance outside any.
type Booking struct {
	Project     string `json:"project"`
	Zone        string `json:"zone"`
	Name        string `json:"name"`
	Kind        string `json:"kind" enum:"reservation instance"`
	MachineType string `json:"machineType"`
	Count       int    `json:"count"`
	Stage       string `json:"stage" enum:"planned named started"`
	Dense       bool   `json:"dense"`
	// BookedBy is the member who made it. It is absent for one that is the whole project's.
	BookedBy  string `json:"bookedBy,omitempty"`
	StartTime string `json:"startTime"`
	// EndTime is absent if the booking is open-ended.
	EndTime string  `json:"endTime,omitempty"`
	Plan    []Share `json:"plan"`
	// Short is how many hosts failures and closures have taken from it, or may by its start.
	Short int `json:"short,omitempty"`
	// Touched is how many of its hosts a maintenance touches, or may.
	Touched int `json:"touched,omitempty"`
	// Delivery is there for a reservation that has started, in a zone that has a sync. DeliveryCause says why it is not DELIVERED.
	Delivery      string `json:"delivery,omitempty" enum:"DELIVERED OCCUPIED UNENFORCED"`
	DeliveryCause string `json:"deliveryCause,omitempty"`
	// Risk says why it may not be whole when it is needed.
	Risk string `json:"risk,omitempty"`
	// HeldUntil is the end that its scheduler was last known to have. It is absent if that holds nothing, or has no end.
	HeldUntil string `json:"heldUntil,omitempty"`
	// SlicesPerHost is present for a booking of slices, and says how many make a host. Its counts are then of slices.
	SlicesPerHost int `json:"slicesPerHost,omitempty"`
	// Loosened is true while healing has a dense booking in more sub-blocks than it was promised.
	Loosened bool `json:"loosened,omitempty"`
	// LendNotice is present while its idle hosts are lent, and LentGPUs counts those that borrowers have now.
	LendNotice string `json:"lendNotice,omitempty"`
	LentGPUs   int    `json:"lentGpus,omitempty"`
	// ReleaseTime is when it is ended as a no-show, unless it is used or kept. It is present once its owner has been warned.
	ReleaseTime string `json:"releaseTime,omitempty"`
}

// Share is a booking's part of one sub-block.
type Share struct {
	SubBlock string `json:"subBlock"`
	Count    int    `json:"count"`
	// Hosts is a list with ranges. It is absent until the hosts have names.
	Hosts string `json:"hosts,omitempty"`
}

// BookingQuery narrows the list of bookings.
type BookingQuery struct {
	Zone    string `json:"zone,omitempty"`
	Project string `json:"project,omitempty"`
	AtRisk  bool   `json:"atRisk,omitempty"`
}

// Extension moves the end of a booking, to a time or by a duration.
type Extension struct {
	EndTime string `json:"endTime,omitempty"`
	By      string `json:"by,omitempty"`
}

// Shrinking gives back all but some of a booking's hosts.
type Shrinking struct {
	Count  int    `json:"count"`
	Reason string `json:"reason,omitempty"`
}

// Ending gives back all that is left of a booking.
type Ending struct {
	// Reason is audited, and told to whoever booked it.
	Reason string `json:"reason,omitempty"`
}

// Lending opens idle hosts to preemptible work, or takes them back.
type Lending struct {
	// Notice is how long borrowers have to leave. It is 5m unless given.
	Notice string `json:"notice,omitempty"`
	Stop   bool   `json:"stop,omitempty"`
}

// Keeping is an owner's word that an idle reservation is still wanted.
type Keeping struct {
	// For is how long its idle time is not counted.
	For string `json:"for,omitempty"`
}

// Effect is what a decision books, and what it moves to make room.
type Effect struct {
	Booking Booking `json:"booking"`
	Moves   []Move  `json:"moves"`
	// Warnings is what it means for running work, and for the project's budget.
	Warnings []string `json:"warnings,omitempty"`
	// Cost is what it adds to the bill at today's price. It is negative for time given back.
	Cost float64 `json:"cost,omitempty"`
	// WaitingRequest is set if an extension waits for an operator, and names the request to approve.
	WaitingRequest string `json:"waitingRequest,omitempty"`
	// SyncInterval is the most that passes until a sync tells its scheduler. It is absent unless one holds the booking, and is well.
	SyncInterval string `json:"syncInterval,omitempty"`
}

// Move is a booking that has not started, put in other sub-blocks. Its promise is unchanged.
type Move struct {
	Project string  `json:"project"`
	Name    string  `json:"name"`
	From    []Share `json:"from"`
	To      []Share `json:"to"`
}

// RequestQuery narrows the list of requests.
type RequestQuery struct {
	Zone    string `json:"zone,omitempty"`
	Project string `json:"project,omitempty"`
	Name    string `json:"name,omitempty"`
	// Waiting keeps only those that need a decision.
	Waiting bool `json:"waiting,omitempty"`
}

// OwnRequestQuery narrows the list of one project's requests.
type OwnRequestQuery struct {
	Zone string `json:"zone,omitempty"`
	Name string `json:"name,omitempty"`
}

// Request is a future reservation, with what Google's form of it has no field for.
type Request struct {
	Project     string `json:"project"`
	Zone        string `json:"zone"`
	Name        string `json:"name"`
	Status      string `json:"status"`
	MachineType string `json:"machineType"`
	Count       int    `json:"count"`
	Dense       bool   `json:"dense"`
	StartTime   string `json:"startTime"`
	EndTime     string `json:"endTime"`
	// OpenEnded is true without auto-delete: the hosts stay booked after the end.
	OpenEnded bool `json:"openEnded"`
	// DeleteTime is when its hosts are given up, which may be after the end.
	DeleteTime  string `json:"deleteTime,omitempty"`
	Reservation string `json:"reservation,omitempty"`
	// Reason is the one given for the latest decision.
	Reason  string `json:"reason,omitempty"`
	History []Step `json:"history"`
	// BookedBy is the member who made it, and Asker the one who last submitted or amended it.
	BookedBy string `json:"bookedBy,omitempty"`
	Asker    string `json:"asker,omitempty"`
	// LatestStartTime and Waitlist are what it will settle for, until it is granted.
	LatestStartTime string `json:"latestStartTime,omitempty"`
	Waitlist        bool   `json:"waitlist,omitempty"`
	// WaitlistPlace is present while it lacks only room, and counts from 1 in its pool.
	WaitlistPlace int `json:"waitlistPlace,omitempty"`
	// LikelyStartTime is the earliest start that the calendar now has for it. A list gives it for the first 20 that wait.
	LikelyStartTime string `json:"likelyStartTime,omitempty"`
	// Series names the one that it is a date of. With SeriesRule, deciding on it decides on the whole series.
	Series     string `json:"series,omitempty"`
	SeriesRule string `json:"seriesRule,omitempty"`
	// Extends names the running reservation that it asks to keep until its end.
	Extends string `json:"extends,omitempty"`
	// Fits is present for a waiting request, with either Effect or Refusal. Only an operator sees it.
	Fits    *bool   `json:"fits,omitempty"`
	Effect  *Effect `json:"effect,omitempty"`
	Refusal string  `json:"refusal,omitempty"`
	// Quote is what approving it would add. Only an operator sees it.
	Quote *Quote `json:"quote,omitempty"`
}

// Step is one entry in a request's life cycle.
type Step struct {
	Time   string `json:"time"`
	Status string `json:"status"`
	Note   string `json:"note,omitempty"`
	// Amendment is the outcome of the one that this step decided, if it decided one.
	Amendment string `json:"amendment,omitempty" enum:"AMENDMENT_APPROVED AMENDMENT_DECLINED"`
}

// Approval books a waiting request.
type Approval struct {
	// LoosenDense waives the promise of a dense shape.
	LoosenDense bool `json:"loosenDense,omitempty"`
}

// Declination refuses a waiting request.
type Declination struct {
	Reason string `json:"reason,omitempty"`
}

// Job is a number of instances that should run close together.
type Job struct {
	Count int `json:"count"`
}

// Pick is a sub-block in which to run some of a job.
type Pick struct {
	SubBlock string `json:"subBlock"`
	Count    int    `json:"count"`
	// Free is how many of its hosts are healthy and idle.
	Free int `json:"free"`
	// Reservation is the affinity value that targets the sub-block.
	Reservation string `json:"reservation"`
}

// WindowQuery asks when a booking would fit.
type WindowQuery struct {
	MachineType string `json:"machineType"`
	Count       int    `json:"count"`
	Duration    string `json:"duration"`
	Dense       bool   `json:"dense,omitempty"`
	NotBefore   string `json:"notBefore,omitempty"`
	// Project, if given, keeps the windows within its quota.
	Project string `json:"project,omitempty"`
	// Limit is 3 unless given.
	Limit int `json:"limit,omitempty"`
}

// Window is a span that can be booked.
type Window struct {
	StartTime string `json:"startTime"`
	EndTime   string `json:"endTime"`
}

// OutlookQuery asks for the free hosts of the coming days.
type OutlookQuery struct {
	Zone        string `json:"zone,omitempty"`
	MachineType string `json:"machineType,omitempty"`
	// Days is 56 unless given.
	Days int `json:"days,omitempty"`
	// Project counts the hosts that are open to it. Without one, they are those open to every project that can book there.
	Project string `json:"project,omitempty"`
}

// Outlook is a pool's free hosts, day by day in UTC.
type Outlook struct {
	Zone        string `json:"zone"`
	MachineType string `json:"machineType"`
	GPU         string `json:"gpu,omitempty"`
	Hosts       int    `json:"hosts"`
	FirstDay    string `json:"firstDay"`
	// Free holds, for each day, the fewest hosts for sale at any instant of it.
	Free            []int   `json:"free"`
	PricePerGPUHour float64 `json:"pricePerGpuHour,omitempty"`
	// Slices holds each size that the pool sells.
	Slices []SliceOutlook `json:"slices,omitempty"`
}

// SliceOutlook is how many slices of one size the free hosts and the free GPUs of sliced hosts have room for, day by day.
type SliceOutlook struct {
	MachineType string `json:"machineType"`
	GPUs        int    `json:"gpus"`
	// Total is how many the whole pool would make.
	Total int   `json:"total"`
	Free  []int `json:"free"`
}

// Clock is the time that the rules see.
type Clock struct {
	Time    string `json:"time"`
	Sandbox bool   `json:"sandbox"`
	// Stopped is true if it moves only when told.
	Stopped bool `json:"stopped"`
}

// ClockMove has either a time or a duration to advance by.
type ClockMove struct {
	Time    string `json:"time,omitempty"`
	Advance string `json:"advance,omitempty"`
}

// CheckResult lists the breaches of the guarantees. It is empty when they hold.
type CheckResult struct {
	Breaches []string `json:"breaches"`
}

// SharedReservation is another project's reservation, as one that it is shared with may see it.
type SharedReservation struct {
	Owner       string `json:"owner"`
	Zone        string `json:"zone"`
	Name        string `json:"name"`
	MachineType string `json:"machineType"`
	Count       int    `json:"count"`
	// Available is how many more instances it has room for now.
	Available int    `json:"available"`
	StartTime string `json:"startTime"`
	EndTime   string `json:"endTime,omitempty"`
}

// HostReport is a holder's word that one of its hosts is faulty.
type HostReport struct {
	// Host is its id, or its name in the scheduler.
	Host   string `json:"host"`
	Reason string `json:"reason,omitempty"`
}
