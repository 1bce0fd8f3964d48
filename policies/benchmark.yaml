# Jobs on the benchmark partition are all measured in the same way, so that they can be compared.
# Elsewhere, profiling is on request.
version: 1

store: /shared/mpiprof
scratch: /run/mpiprof

# A key that starts with x- is ignored: a place for anchors.
x-benchmark: &benchmark
  partition: benchmark

rules:
  # Runs for a record must not carry even a profiler's cost.
  - match: {<<: *benchmark, name: "record-*"}
    use: "off"
    locked: true

  - match: {<<: *benchmark, max_tasks: 1024}
    use: full
    locked: true

  - match: *benchmark
    use: adaptive
    locked: true

default: "off"

# What `adaptive` means here. The first tier that holds the job's ranks applies.
adaptive:
  tiers:
    - {up_to: 256, sample: all}
    - {up_to: 8192, sample: 25%}
    - {sample: 2048}

# The ends often do the input and output.
always_sample: [0, last]

collector:
  look_rate: 200          # looks at each rank, a second
  cores: 0                # the core that this site keeps for system work

uncore: true              # memory bandwidth, for jobs that have their nodes alone

aggregate: sweep          # no work on a node once its job has ended

mail: always

retention:
  reports: forever
  raw: 90d
