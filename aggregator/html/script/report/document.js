// The parts of the report document (docs/report-format.md) that the page reads, after
// excerpt.c has shortened it. A list that was cut has KEY_omitted beside it.

/**
 * @typedef {number | null} Figure  null is "not measured"
 * @typedef {[number, number]} Interval
 * @typedef {{function?: string | null, file?: string | null, line?: Figure}} Place
 * @typedef {{rank_count: number, rank_list: string}} RankSet
 * @typedef {{count: Figure, seconds: Figure, bytes_sent: Figure, bytes_received: Figure,
 *     sampled?: object | null}} Usage
 * @typedef {{min_bytes: number, max_bytes: Figure, count: number}} SizeBin
 * @typedef {{parallel: Figure, load_balance: Figure, communication: Figure}} Efficiency
 * @typedef {{rank: number, host: string, compute_seconds: number}} Load
 * @typedef {[number, number, number] | null} Spread  least, mean and most
 *
 * @typedef {Usage & {name: string, family: string, max_seconds: Figure, basis: string | null,
 *     sizes?: SizeBin[]}} Call
 * @typedef {Usage & Place & {call: string, inlined_into?: Place[]}} Site
 * @typedef {{call: string, frames: Place[], count: Figure, seconds: Figure}} Stack
 * @typedef {Usage & {name: string | null, size: number, made_by: string | null}} Communicator
 * @typedef {{path: string, visits: number, seconds: number, total_seconds: number}} Region
 * @typedef {RankSet & {name: string, sampled: number, efficiency: Efficiency | null}} Executable
 * @typedef {Place & {kind: string, call: string, seconds: number, inferred_seconds?: number,
 *     caused_by: number[]}} Wait
 * @typedef {Place & RankSet & {name: string, min_seconds: Figure, max_seconds: Figure,
 *     peers: RankSet | null}} OpenCall
 * @typedef {{rank: number, host: string, sampled: boolean, cpus?: string | null,
 *     numa_nodes?: string | null}} Rank
 *
 * @typedef {{function: string, share: number}} Relative
 * @typedef {Place & {self_share: number, callers?: Relative[], callees?: Relative[],
 *     spread?: {min: number, max: number, max_rank: number} | null}} Hotspot
 * @typedef {Place & {self_share: number, source: string | null}} HotLine
 * @typedef {{names: string[], nodes: [number, number, number, number][]}} CallTree
 * @typedef {{ranks: number, samples: number, lost_samples: number, event: string, hz: number,
 *     lines: HotLine[], tree: CallTree | null,
 *     binaries?: {path: string, self_share: number}[]}} CpuProfile
 *
 * @typedef {{label: string, unit: string, scope: string, formula: string, value: Figure,
 *     min: Figure, max: Figure, scaled: boolean, estimate: boolean,
 *     not_measured: string | null}} Metric
 * @typedef {{processor: string, nodes: number, ranks: number, not_measured: string | null,
 *     shared: boolean, metrics: Metric[]}} NodeType
 * @typedef {{count: number, ranks: number[]}} Group
 *
 * @typedef {object} Placement
 * @property {string | null} not_measured
 * @property {number} ranks
 * @property {Group} sharing_core
 * @property {Group} unbound
 * @property {Group} spanning_numa
 * @property {Figure} allocated_cores
 * @property {Figure} idle_cores
 * @property {Figure} max_threads
 * @property {{mean_bytes: Figure, max_bytes: Figure, max_rank: Figure} | null} peak_memory
 * @property {{host: string, used_bytes: number, limit_bytes: Figure} | null} fullest_node
 *
 * @typedef {object} Run
 * @property {number} number
 * @property {number} ranks
 * @property {Figure} seconds
 * @property {Figure} paused_seconds
 * @property {Figure} rank_seconds
 * @property {Figure} mpi_seconds
 * @property {Figure} mpi_share
 * @property {{library: string} | null} mpi
 * @property {Efficiency | null} efficiency
 * @property {number[]} sampled_ranks
 * @property {{looks: number, spec?: string | null} | null} sampling
 * @property {RankSet | null} missing_ranks
 * @property {RankSet | null} unfinished_ranks
 * @property {{what: string, because: string}[]} not_measured
 * @property {string[]} [binaries_without_debug_info]
 * @property {Load[]} [least_loaded]
 * @property {Load[]} [most_loaded]
 * @property {Call[]} [calls]
 * @property {Site[]} [sites]
 * @property {Stack[]} [stacks]
 * @property {Communicator[]} [communicators]
 * @property {Region[]} [regions]
 * @property {Executable[]} [executables]
 * @property {{from: string, to: string}[]} [executable_traffic]
 * @property {Wait[]} [waits]
 * @property {OpenCall[]} [open_calls]
 * @property {{host: string}[]} [node_loads]
 * @property {Rank[]} [per_rank]
 * @property {{ranks_per_bin: number, seconds_per_column: number,
 *     mpi_percent: Figure[][]} | null} [activity]
 * @property {{ranks_per_bin: number, compute_seconds: Spread[],
 *     mpi_seconds: Spread[]} | null} [rank_bins]
 * @property {{ranks_per_bin: number, cells: [number, number, number, number][]} | null} [matrix]
 * @property {Hotspot[]} [hotspots]
 * @property {CpuProfile | null} [cpu_profile]
 * @property {{not_measured: string | null, node_types: NodeType[]} | null} [counters]
 * @property {Placement | null} [placement]
 * @property {{ranks: number, events: number, gaps: number,
 *     both_ends_sampled: Figure} | null} [trace]
 *
 * @typedef {{number: number, step: string | null, program: string | null, ranks: number,
 *     complete: boolean}} RunOutline
 * @typedef {{runs: Run[], outlines: RunOutline[]}} Excerpt  both costliest first
 */

/**
 * @param {object | null | undefined} owner
 * @param {string} key
 * @returns {{value: Figure, interval: Interval | null}}
 */
export function estimateOf(owner, key) {
    const members = /** @type {Record<string, any>} */ (owner ?? {});
    return {value: members[key] ?? null, interval: members[`${key}_ci95`] ?? null};
}

/**
 * How many entries were cut from a list.
 * @param {object} owner
 * @param {string} key
 */
export function omitted(owner, key) {
    return estimateOf(owner, `${key}_omitted`).value ?? 0;
}

/** @param {Run} run */
export function sampledCount(run) {
    return run.sampled_ranks.length + omitted(run, "sampled_ranks");
}

/**
 * Why something was not measured: the report's own reason if it gives one.
 * @param {Run} run
 * @param {RegExp} what
 * @param {string} otherwise
 */
export function reasonFor(run, what, otherwise) {
    return run.not_measured.find((entry) => what.test(entry.what))?.because ?? otherwise;
}

/**
 * Why there is nothing of what only sampled ranks record.
 * @param {Run} run
 * @param {string} otherwise  the reason if ranks were sampled
 */
export function reasonForNoSample(run, otherwise) {
    return reasonFor(run, /^(MPI|Call sites, bytes and peers)$/, otherwise);
}

/**
 * Why there is nothing of what every rank records.
 * @param {Run} run
 * @param {string} otherwise
 */
export function reasonForNoMpi(run, otherwise) {
    return reasonFor(run, /^MPI$|MPI time/, otherwise);
}
