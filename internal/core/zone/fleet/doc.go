// Package fleet owns a zone's hardware: its layout, health, maintenance and pools' settings.
package fleet
