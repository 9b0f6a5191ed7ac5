// Package reservation owns reserving, the one way each to change a count, change an end and end, and sharing and loans.
package reservation
