# mpiprof's site policy. An edit applies to the next job; check it with `mpiprof policy check FILE`.
# As it stands, only jobs that ask with --mpiprof are profiled.
version: 1

# A folder that all nodes see, with mode 1777. Without it, results go to ~/mpiprof, where the sweep
# and `mpiprof site` do not look.
#store: /shared/mpiprof

# Node-local, and in memory.
scratch: /run/mpiprof

# For jobs that ask for nothing. "adaptive" profiles every MPI job.
default: "off"
