// Package audit checks a zone against its guarantees, and its ledger against the zone.
// It shares no code with the decisions that it checks.
package audit
