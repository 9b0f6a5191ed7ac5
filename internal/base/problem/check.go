package problem

import (
	"regexp"
	"unicode/utf8"
)

const namePattern = `[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?`

var validName = regexp.MustCompile("^" + namePattern + "$")

// CheckName refuses a resource name that breaks Google's rule.
func CheckName(field, name string) error {
	if !validName.MatchString(name) {
		return Invalid(field, name, "Must be a match of regex '(?:%s)'", namePattern)
	}
	return nil
}

// CheckDescription refuses a description longer than Google allows.
func CheckDescription(field, text string) error {
	const most = 2048
	if utf8.RuneCountInString(text) > most {
		return Invalid(field, text, "Must be at most %d characters long.", most)
	}
	return nil
}

// CheckRange refuses a number outside [least, most].
func CheckRange(field string, n, least, most int) error {
	switch {
	case n < least:
		return Invalid(field, n, "Must be greater than or equal to %d", least)
	case n > most:
		return Invalid(field, n, "Must be less than or equal to %d", most)
	}
	return nil
}
