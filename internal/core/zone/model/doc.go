// Package model owns the records that a zone stores, and what each can say of itself.
// A record never changes once it is stored, and neither do its JSON tags or its kind.
package model
