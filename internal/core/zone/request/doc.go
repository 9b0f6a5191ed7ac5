// Package request owns future reservations with their review, amendments, extensions and series,
// and the commands that change a booking together with its request.
package request
