// Package limits owns the gate: the one list of rules that whatever adds hosts or time must pass, and what a decision costs.
package limits
