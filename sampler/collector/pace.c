#include "sampler/collector/pace.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "common/log.h"
#include "policies/quantity.h"

#define FULL_RATE_NS (30 * NS_PER_SECOND)
#define LONGEST_INTERVAL_NS (NS_PER_SECOND / 2)
#define SLICE_NS 100000
#define REMEMBERED_LOOKS 50 /* the first few are dear, and must not set the pace */
#define REMEMBERED_NS 2e9
#define FIRST_STANDSTILL_NS 20000
#define LONGEST_STANDSTILL_NS 100000

/* Together under 0.5% of a core; the looks also get what the probes leave. Moving from core to core
 * spreads the load, but a job whose ranks wait for one another still feels the sum, so the budget
 * grows only on large nodes, and only so far. */
#define LOOKS_BUDGET 0.002
#define PROBES_BUDGET 0.0025
#define CORES_FOR_ONE_BUDGET 8.0
#define MOST_BUDGETS 3

/* The kernel's struct sched_attr, which older C libraries lack and newer ones define. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
};

/* On a busy core a waking thread otherwise waits until the rank yields, which it does inside MPI.
 * From Linux 6.12 on, a short slice lets it in at once. Older kernels ignore the slice. */
static void ask_for_prompt_wakeups(void)
{
    struct scheduling wish = {.size = sizeof wish,
                              .policy = SCHED_OTHER,
                              .nice = getpriority(PRIO_PROCESS, 0),
                              .runtime = SLICE_NS};
    if (syscall(SYS_sched_setattr, 0, &wish, 0) != 0)
        log_debug("cannot ask for a short time slice: %m");
    prctl(PR_SET_TIMERSLACK, 1);
}

/* The kernel narrows any wish to the job's cpuset, and refuses one that lies outside it. */
static void choose_cores(struct pace *pace, const char *list)
{
    struct cpu_set wish = cpu_set_parse(list);
    pace->allowed = cpu_set_unbind();
    pace->cores = cpu_set_bind(&wish) ? cpu_set_of_thread(0) : pace->allowed;
    pace->core_count = cpu_set_count(&pace->cores);
}

/* The thread is not left pinned: it stays on that core only while the kernel finds no idle one. */
static void move_to_next_core(struct pace *pace)
{
    if (pace->core_count < 2)
        return;
    pace->core = cpu_set_next(&pace->cores, pace->core);
    if (pace->core < 0)
        pace->core = cpu_set_next(&pace->cores, -1);
    struct cpu_set one = {0};
    cpu_set_add(&one, pace->core);
    cpu_set_bind(&one);
    cpu_set_bind(&pace->cores);
}

uint64_t pace_cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * NS_PER_SECOND + (uint64_t)used.tv_nsec;
}

void pace_start(struct pace *pace, const char *cores)
{
    *pace = (struct pace){
        .look_at = UINT64_MAX, .looks_hz = 1, .standstill_ns = FIRST_STANDSTILL_NS, .core = -1};
    choose_cores(pace, cores);
    ask_for_prompt_wakeups();
    pace->reviewed_cpu_ns = pace_cpu_ns();
}

static double budgets(const struct pace *pace)
{
    return CLAMP(pace->core_count / CORES_FOR_ONE_BUDGET, 1, MOST_BUDGETS);
}

uint64_t pace_interval_ns(const struct pace *pace, uint64_t now)
{
    double full_rate = (double)NS_PER_SECOND / pace->looks_hz;
    double by_age = full_rate * (double)(now - pace->fresh_at) / (double)FULL_RATE_NS;
    by_age /= pace->is_touring ? pace->core_count : 1;
    double spare = MAX(0, pace_probe_budget(pace) - pace->other_share);
    double by_cost = pace->look_cost_ns / (LOOKS_BUDGET * budgets(pace) + spare);
    return (uint64_t)MAX(MAX(full_rate, by_cost), MIN(by_age, (double)LONGEST_INTERVAL_NS));
}

/* The jitter keeps the looks from falling in step with the program's iterations. */
static void draw_look(struct pace *pace, uint64_t now)
{
    pace->weight_ns = pace_interval_ns(pace, now);
    pace->look_at = now + (uint64_t)((double)pace->weight_ns * g_random_double_range(0.5, 1.5));
}

void pace_refresh(struct pace *pace, uint32_t looks_hz, uint64_t now)
{
    pace->looks_hz = MAX(pace->looks_hz, looks_hz);
    pace->fresh_at = now;
    if (pace->look_at > now + 2 * pace_interval_ns(pace, now))
        draw_look(pace, now);
}

struct look pace_take_look(struct pace *pace, uint64_t now)
{
    struct look look = {now, pace->weight_ns, now - pace->look_at};
    pace->looks++;
    /* A longer wait was spent behind a rank that went on running. */
    if (look.lateness_ns < LONGEST_STANDSTILL_NS)
        pace->standstill_ns += ((double)look.lateness_ns - pace->standstill_ns) / 8;
    draw_look(pace, now);
    return look;
}

void pace_tour(struct pace *pace, bool is_touring)
{
    pace->is_touring = is_touring;
    if (is_touring)
        move_to_next_core(pace);
}

bool pace_visits(const struct pace *pace, int core)
{
    return cpu_set_has(&pace->cores, core);
}

void pace_review(struct pace *pace, uint64_t other_cpu_ns, uint64_t elapsed_ns)
{
    pace->other_share = (REMEMBERED_NS * pace->other_share + (double)other_cpu_ns) /
                        (REMEMBERED_NS + (double)elapsed_ns);
    uint64_t cpu_ns = pace_cpu_ns(), used = cpu_ns - pace->reviewed_cpu_ns;
    pace->look_cost_ns =
        (REMEMBERED_LOOKS * pace->look_cost_ns + (double)(used - MIN(other_cpu_ns, used))) /
        (double)(REMEMBERED_LOOKS + pace->looks);
    pace->reviewed_cpu_ns = cpu_ns;
    pace->looks = 0;
    if (!pace->is_touring)
        move_to_next_core(pace);
}

double pace_probe_budget(const struct pace *pace)
{
    return PROBES_BUDGET * budgets(pace);
}
