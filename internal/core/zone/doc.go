// Package zone joins the layers of a zone's rules: it begins a decision, runs its timers and lists its reactors.
//
// The layers are its folders. Each imports only those before it: state, limits, calendar, instance,
// reservation, request, launch, waitlist, fleet, idle and work.
package zone
