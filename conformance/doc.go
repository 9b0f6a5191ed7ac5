// Package conformance drives the berth binary with real, unmodified clients. Run it
// with ./run, which leaves those clients no network but loopback.
package conformance
