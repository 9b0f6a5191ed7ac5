// Package work owns what syncs and monitors report of hosts, and the orders to clear work away.
package work
