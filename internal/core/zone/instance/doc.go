// Package instance owns who runs on which host.
package instance
