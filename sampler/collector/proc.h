/* Reading the small files of /proc and /sys. */
#ifndef MPIPROF_PROC_H
#define MPIPROF_PROC_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/rank_file.h"

struct proc_text {
    char text[8192];
};

/* Reads the start of the file that `format` names, with one read() and no allocation. */
bool proc_read(struct proc_text *into, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* What follows `name` and a colon at the start of a line, up to the end of the text; or "". */
const char *proc_value(const struct proc_text *text, const char *name);

/* That as a number, or 0. */
uint64_t proc_field(const struct proc_text *text, const char *name);

/* As proc(5) numbers them. */
enum proc_stat_field {
    STAT_MINOR_FAULTS = 10,
    STAT_CHILDRENS_MAJOR_FAULTS = 13,
    STAT_PROCESSOR = 39,
};

/* A field of the text of /proc/PID/stat, or -1. */
int64_t proc_stat_field(const struct proc_text *stat, enum proc_stat_field field);

/* A process's thread ids (pid_t), none if it is gone. g_array_unref() them. */
GArray *proc_threads(pid_t pid);

/* The CPU time of all its threads, those that ended too; 0 if it is gone. */
uint64_t proc_cpu_ns(pid_t pid);

enum proc_identity {
    PROC_IS_RANK,
    PROC_IS_ANOTHER, /* the rank called exec, or its id is of another PID namespace */
    PROC_IS_HIDDEN,  /* it has ended, or may not be inspected */
};

/* What the rank's process id stands for here. */
enum proc_identity proc_identify(const struct rank_header *header);

#endif
