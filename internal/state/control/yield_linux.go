package control

import "syscall"

// giveWay offers this thread's core to any other that waits for it. A read that arrives with a write
// is often queued on the same core, where it would sit out the whole write. Call it with no lock held.
func giveWay() { _, _, _ = syscall.Syscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) }
