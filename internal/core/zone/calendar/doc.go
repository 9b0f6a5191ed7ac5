// Package calendar owns bookings and carriers: granting, naming, extending, trimming and healing them, and the searches behind a refusal.
package calendar
