// Package waitlist owns the line. It reads what has changed, and lets in whoever has waited longest and now fits.
package waitlist
