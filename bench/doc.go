// Package bench holds Berth's benchmarks. Each reports a ratio between two things
// measured in the same run, and fails if the ratio misses its target.
// docs/performance.md has the current figures.
package bench
