# Nothing is profiled unless its user adds --mpiprof. A good first policy.
version: 1

store: /shared/mpiprof    # every node writes here: STORE/USER/JOBID
scratch: /run/mpiprof     # node-local tmpfs

default: "off"

# Names that users can give in place of a SPEC: srun --mpiprof=deep ./app
profiles:
  deep: full,trace,backtrace
  light: adaptive,hz=0,counters=off

# No option of a user's goes past these.
limits:
  max_sampled_ranks: 4096
  max_trace_per_rank: 256MiB
  max_scratch_per_node: 512MiB

mail:
  when: requested         # only for --mpiprof=...,mail
  command: /usr/sbin/sendmail

retention: 90d
