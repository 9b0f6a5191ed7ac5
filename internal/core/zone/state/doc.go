// Package state owns what a zone stores, what is derived from that, and the reads that all layers share.
//
// A State never changes. A decision is a function over a Tx, which works on a private
// copy and reports what it changed. If a decision fails, the Tx is dropped.
package state
