// Package bench holds Berth's benchmarks. Each reports a ratio between two things
// measured in the same run, or a server's memory, and fails if that misses its target.
// docs/reference/performance.md has the current figures.
package bench
