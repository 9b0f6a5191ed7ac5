package berthv1

// Contacts is the addresses that get a project's notices, or the operators'.
type Contacts struct {
	Addresses []string `json:"addresses"`
	// Sending says whether the server has an SMTP server. The server sets it.
	Sending bool `json:"sending,omitempty"`
}

// NoticePreference says whether the caller gets one kind of notice.
type NoticePreference struct {
	Kind        string `json:"kind"`
	Enabled     bool   `json:"enabled"`
	Audience    string `json:"audience" enum:"TEAMS OPERATORS"`
	Description string `json:"description"`
}

// PreferenceChange turns some kinds on, and then some off. The word all stands for every kind.
type PreferenceChange struct {
	On  []string `json:"on,omitempty"`
	Off []string `json:"off,omitempty"`
}

// TestNotice asks for a test message.
type TestNotice struct {
	Address string `json:"address"`
}

// NoticeDelivery is a notice that has not been sent. Its times are on the real clock.
type NoticeDelivery struct {
	ID         string `json:"id"`
	Address    string `json:"address"`
	Kind       string `json:"kind"`
	Subject    string `json:"subject"`
	CreateTime string `json:"createTime"`
	Attempts   int    `json:"attempts"`
	// NextTime is the earliest that it is tried. It is absent once it has been given up.
	NextTime string `json:"nextTime,omitempty"`
	Failure  string `json:"failure,omitempty"`
}

// CalendarFeed is a project's private iCalendar feed.
type CalendarFeed struct {
	CreateTime string `json:"createTime"`
	// Path follows the server's URL. It holds the secret, and is shown once, when the feed is created.
	Path string `json:"path,omitempty"`
}
