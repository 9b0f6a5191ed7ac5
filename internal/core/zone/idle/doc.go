// Package idle owns the reminders of running reservations, and the release of those that stay unused.
package idle
