# Who in Slurm stands for each project. Map all projects that share a reservation in the same way.
team-a:
  accounts: [physics, biology]
team-b:
  accounts: [chemistry]
