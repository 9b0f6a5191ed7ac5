// Package bit counts conditions, for sums and orderings.
package bit

// Of returns 1 if the condition holds, and otherwise 0.
func Of(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// Sign returns 1 if the condition holds, and otherwise -1.
func Sign(condition bool) int { return 2*Of(condition) - 1 }

// First orders two things so that one of which a condition holds comes first.
func First(holdsOfA, holdsOfB bool) int { return Of(holdsOfB) - Of(holdsOfA) }
