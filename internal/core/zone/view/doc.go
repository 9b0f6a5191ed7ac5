// Package view owns what is read from a zone's state and never stored in it: a reservation's counts and
// health, maintenance, the ledger's entries and the events that webhooks are told of.
package view
