package conformance

// workCluster is a real scheduler that runs work. Each of its hosts has 8 GPUs. Its methods end the test if they fail.
type workCluster interface {
	// SyncArgs returns what follows "berth sync", less the zone, and SyncEnv what that command needs in its environment.
	SyncArgs() []string
	SyncEnv() []string
	// Intrude submits, for someone who is in no project, endless work that wants the whole of one host. It need not start.
	Intrude(host string) (id string)
	// Finish ends that work, whether it runs, waits or has gone.
	Finish(id string)
	// Running returns the host of each such piece of work that runs, by its id.
	Running() map[string]string
	// Usable submits, as a reservation's holder, work that wants the whole of each host, and takes
	// it away again. It returns the hosts on which that started.
	Usable(project, reservation string, hosts []string) []string
	// Break has a host fail as the scheduler sees it, and Mend undoes that.
	Break(host string)
	Mend(host string)
	// Restart stops and starts the scheduler's own daemon, and waits until that answers.
	Restart()
}
