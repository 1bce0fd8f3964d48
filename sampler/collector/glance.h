/* `mpiprof-collector glance PATTERN`: what the ranks of this node are doing now, a line each.
 * It only reads, and needs no running collector, though it then knows no shares and no history. */
#ifndef MPIPROF_GLANCE_H
#define MPIPROF_GLANCE_H

#include <glib.h>
#include <stdio.h>

#define GLANCE_SECONDS 1

/* A rank between MPI_Init and its end. The call is that of the thread that has been in one for
 * longest; a rank that moves on gives the call that it has most often been seen in. */
struct glance {
    char *host;
    gint32 pid;
    guint64 world_key;
    gint32 rank, size;
    char *executable;
    gboolean finalizing, paused, polling;
    double share_now, share_overall; /* in MPI; negative if unknown */
    double idle_seconds;             /* at least; 0 if it moved */
    char *call;                      /* "" outside MPI */
    gint32 peer;
    char *module, *build_id; /* of the call's site, or outside MPI of the last one's */
    guint64 offset;
};

/* Glances at the ranks in this host's folder in each job scratch folder that matches the glob, then
 * prints a line that says so. */
void glance_print(const char *pattern, FILE *out);

/* Returns NULL for any other line. Free it with glance_free(). */
struct glance *glance_parse(const char *line);
void glance_free(void *glance);

/* Whether this is the line that ends a node's answer. */
gboolean glance_is_last_line(const char *line);

#endif
