# Every MPI job is profiled. Users hear of it only when there is something to mend, and can still
# ask for more, or for --mpiprof=off.
version: 1

store: /shared/mpiprof
scratch: /run/mpiprof
admin_group: hpc-support  # may read all results, and so use `mpiprof site`

profiles:
  deep: full,trace,backtrace

rules:                    # the first match wins
  # Never, not even on request.
  - match: {account: "restricted-*"}
    use: "off"
    locked: true

  # Debuggers and other profilers work best alone.
  - match: {executable: [gdb, valgrind, vtune, "AMDuProf*"]}
    use: "off"

  # Single-node jobs are many and alike: a part of them gives the picture.
  - match: {max_nodes: 1}
    use: adaptive
    fraction: 25%

default: adaptive,seed=job

limits:
  max_sampled_ranks: 4096
  max_trace_per_rank: 256MiB
  max_scratch_per_node: 512MiB

log:
  path: /var/log/mpiprof/%u.log   # written as the user, so the folder has mode 1777
  level: warning

mail:
  when: findings
  min_runtime: 10min
  send: sweep             # compute nodes need no mail system
  from: hpc-support@example.org
  to: "%u@example.org"
  domains: [example.org, "*.example.org"]

retention:
  reports: 365d
  raw: 30d                # bundles and traces
  max_store_size: 2TiB
