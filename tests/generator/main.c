/* generate-job [OPTION...] RESULTS: writes the bundles of a made-up job of any size. */
#include <glib.h>
#include <stdlib.h>

#include "common/log.h"
#include "tests/generator/synthetic_job.h"

extern const char __executable_start[];

static int load_named(const char *name)
{
    static const char *const names[] = {[LOAD_EVEN] = "even",
                                        [LOAD_ONE_SLOW] = "one-slow",
                                        [LOAD_SLOW_NODE] = "slow-node",
                                        [LOAD_HALVES] = "halves",
                                        [LOAD_SKEWED] = "skewed"};
    int load = G_N_ELEMENTS(names) - 1;
    while (load >= 0 && !g_str_equal(names[load], name))
        load--;
    return load;
}

int main(int argc, char **argv)
{
    struct synthetic_job job = synthetic_job_defaults;
    const char *load = "even";
    gboolean hung = FALSE;
    const GOptionEntry options[] = {
        {"ranks", 'n', 0, G_OPTION_ARG_INT, &job.ranks, "1000", "N"},
        {"ranks-per-node", 0, 0, G_OPTION_ARG_INT, &job.ranks_per_node, "128", "N"},
        {"runs", 0, 0, G_OPTION_ARG_INT, &job.runs, "1", "N"},
        {"plan", 'p', 0, G_OPTION_ARG_STRING, &job.plan, "adaptive", "PLAN"},
        {"seed", 0, 0, G_OPTION_ARG_INT, &job.seed, "1", "N"},
        {"load", 0, 0, G_OPTION_ARG_STRING, &load, "even, one-slow, slow-node, halves, skewed",
         "NAME"},
        {"looks", 0, 0, G_OPTION_ARG_INT, &job.looks, "400, at each rank", "N"},
        {"coupler-ranks", 0, 0, G_OPTION_ARG_INT, &job.coupler_ranks, "0", "N"},
        {"hung", 0, 0, G_OPTION_ARG_NONE, &hung, "The job was killed in a collective", NULL},
        {NULL},
    };
    g_autoptr(GOptionContext) context = g_option_context_new("RESULTS");
    g_option_context_add_main_entries(context, options, NULL);
    if (!g_option_context_parse(context, &argc, &argv, NULL) || argc != 2 || load_named(load) < 0 ||
        (int)job.ranks <= (int)job.coupler_ranks || (int)job.ranks_per_node < 1) {
        log_error("bad arguments: see --help");
        return EXIT_FAILURE;
    }
    job.load = (enum synthetic_load)load_named(load);
    job.hung = hung;

    /* The call sites lie in this program, so that the report has real symbols to look up. */
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    job.executable = self;
    job.first_site = (uintptr_t)synthetic_job_write - (uintptr_t)__executable_start + 1;
    job.site_spacing = 32;
    job.started_realtime_ns = (uint64_t)g_get_real_time() * 1000;

    struct error error;
    if (synthetic_job_write(&job, argv[1], NULL, &error) == 0)
        return EXIT_SUCCESS;
    log_error("%s", error.text);
    return EXIT_FAILURE;
}
