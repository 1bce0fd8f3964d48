#include "sampler/collector/glance.h"

#include <glob.h>

#include "policies/quantity.h"
#include "sampler/collector/late_modules.h"
#include "sampler/collector/node_folder.h"
#include "sampler/collector/watch_state.h"

/* A line is a GVariant in its text form, which escapes any bytes. */
#define LINE_TYPE "(ayitiiaybbbdddayiayayt)"
#define LINE_FORMAT "(^ayitii^aybbbddd^ayi^ay^ayt)"
#define LAST_LINE "mpiprof-collector: done"

#define SURVEYS 4
#define STALE_NS (5 * NS_PER_SECOND) /* the collector has been killed */

struct subject {
    char *folder;
    struct rank_view *view;
    struct progress progress; /* the collector's, carried on */
    uint64_t first_surveyed_at;
};

static void free_subject(void *pointer)
{
    struct subject *subject = pointer;
    rank_view_close(subject->view);
    g_free(subject->folder);
    g_free(subject);
}

static struct watch_state *copy_state(const struct subject *subject)
{
    return watch_state_copy(&(struct probe_node){.folder = subject->folder}, subject->view);
}

static void add_subjects(GPtrArray *subjects, const char *job_scratch)
{
    g_autofree char *folder = node_folder_here(job_scratch);
    g_autoptr(GPtrArray) ids = node_folder_list(folder, RANK_FILE_PREFIX);
    for (unsigned i = 0; i < ids->len; i++) {
        g_autofree char *path = node_folder_path(folder, RANK_FILE_PREFIX, ids->pdata[i]);
        struct rank_view *view = rank_file_has_ended(path) ? NULL : rank_view_open(path, NULL);
        if (view == NULL)
            continue;
        struct subject *subject = g_new0(struct subject, 1);
        subject->view = view;
        subject->folder = g_strdup(folder);
        g_autofree struct watch_state *seen = copy_state(subject);
        subject->progress = seen->progress;
        subject->first_surveyed_at = clock_monotonic_ns();
        progress_survey(&subject->progress, view, subject->first_surveyed_at);
        g_ptr_array_add(subjects, subject);
    }
}

static void observe(const GPtrArray *subjects)
{
    for (int survey = 0; survey < SURVEYS; survey++) {
        g_usleep(GLANCE_SECONDS * G_USEC_PER_SEC / SURVEYS);
        for (unsigned i = 0; i < subjects->len; i++) {
            struct subject *subject = subjects->pdata[i];
            rank_view_refresh(subject->view);
            progress_survey(&subject->progress, subject->view, clock_monotonic_ns());
        }
    }
}

static double fraction(struct share share)
{
    return share.looked_ns == 0 ? -1 : MIN(1, (double)share.inside_ns / (double)share.looked_ns);
}

static struct bundle_open_call longest_open_call(const struct subject *subject)
{
    struct bundle_open_call longest = {.peer = PEER_NONE}, open;
    bool found = false;
    for (uint32_t lane = 0; lane < subject->progress.lane_count; lane++) {
        if (!progress_describe(&subject->progress, subject->view, lane, &open))
            continue;
        if (!found || (open.call != NULL && (longest.call == NULL || open.for_ns > longest.for_ns)))
            longest = open;
        found = true;
    }
    return longest;
}

static struct bundle_open_call commonest_call(const struct looks *looks)
{
    uint32_t commonest = 0;
    for (uint32_t id = 1; id < CALL_ID_LIMIT; id++) {
        if (looks->call_ns[id] > (commonest == 0 ? 0 : looks->call_ns[commonest]))
            commonest = id;
    }
    return (struct bundle_open_call){.call = call_info(commonest), .peer = PEER_NONE};
}

static void print_subject(const struct subject *subject, FILE *out)
{
    const struct rank_header *header = subject->view->header;
    const struct progress *progress = &subject->progress;
    if (header->state == RANK_STARTED || rank_view_has_ended(subject->view))
        return;
    late_modules_restore(&(struct probe_node){.folder = subject->folder}, subject->view);
    bool moved = progress->moved_at > subject->first_surveyed_at;
    g_autofree struct watch_state *seen = copy_state(subject);
    struct bundle_open_call open =
        moved ? commonest_call(&seen->looks) : longest_open_call(subject);
    bool is_watched = seen->alive_at + STALE_NS > progress->surveyed_at;
    double lately = is_watched ? fraction(looks_lately(&seen->looks)) : -1;
    if (!moved && !open.polling && header->paused_since == 0)
        lately = open.call != NULL;
    const struct bundle_module *module = open.where.module;
    g_autofree char *executable = g_strndup(header->executable, sizeof header->executable);
    g_autoptr(GVariant) line = g_variant_ref_sink(g_variant_new(
        LINE_FORMAT, g_get_host_name(), header->pid, header->world_key, header->rank, header->size,
        executable, header->state != RANK_RUNNING, header->paused_since != 0, open.polling, lately,
        is_watched ? fraction(seen->looks.all) : -1,
        moved ? 0 : (double)(progress->surveyed_at - progress->moved_at) / (double)NS_PER_SECOND,
        open.call != NULL ? open.call->name : "", open.peer, module != NULL ? module->path : "",
        module != NULL ? module->build_id : "", open.where.offset));
    g_autofree char *text = g_variant_print(line, FALSE);
    fprintf(out, "%s\n", text);
}

void glance_print(const char *pattern, FILE *out)
{
    g_autoptr(GPtrArray) subjects = g_ptr_array_new_with_free_func(free_subject);
    glob_t folders = {0};
    glob(pattern, GLOB_ONLYDIR, NULL, &folders);
    for (size_t i = 0; i < folders.gl_pathc; i++)
        add_subjects(subjects, folders.gl_pathv[i]);
    globfree(&folders);
    if (subjects->len > 0)
        observe(subjects);
    for (unsigned i = 0; i < subjects->len; i++)
        print_subject(subjects->pdata[i], out);
    fputs(LAST_LINE "\n", out);
}

struct glance *glance_parse(const char *line)
{
    g_autoptr(GVariant) value = g_variant_parse(G_VARIANT_TYPE(LINE_TYPE), line, NULL, NULL, NULL);
    if (value == NULL)
        return NULL;
    struct glance *glance = g_new(struct glance, 1);
    g_variant_get(value, LINE_FORMAT, &glance->host, &glance->pid, &glance->world_key,
                  &glance->rank, &glance->size, &glance->executable, &glance->finalizing,
                  &glance->paused, &glance->polling, &glance->share_now, &glance->share_overall,
                  &glance->idle_seconds, &glance->call, &glance->peer, &glance->module,
                  &glance->build_id, &glance->offset);
    return glance;
}

void glance_free(void *pointer)
{
    struct glance *glance = pointer;
    g_free(glance->host);
    g_free(glance->executable);
    g_free(glance->call);
    g_free(glance->module);
    g_free(glance->build_id);
    g_free(glance);
}

gboolean glance_is_last_line(const char *line)
{
    return g_str_equal(line, LAST_LINE);
}
