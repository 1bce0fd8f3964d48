/* The doctor's notes, and the checks that fill them. */
#ifndef MPIPROF_SITE_CHECKUP_H
#define MPIPROF_SITE_CHECKUP_H

#include <glib.h>

#include "policies/policy.h"

struct checkup {
    GString *out;
    const char *topic; /* of the checks under way */
    unsigned faults, warnings;
};

/* A fault keeps jobs from being profiled or puts them at risk; a warning costs a feature. */
void checkup_ok(struct checkup *checkup, const char *format, ...) G_GNUC_PRINTF(2, 3);
void checkup_warn(struct checkup *checkup, const char *format, ...) G_GNUC_PRINTF(2, 3);
void checkup_fault(struct checkup *checkup, const char *format, ...) G_GNUC_PRINTF(2, 3);
void checkup_mend(struct checkup *checkup, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Whether every user may read `path`. If not, it notes the fault. */
bool checkup_open_to_all(struct checkup *checkup, const char *path);

/* Runs a program from PATH, with a time limit. Gives its output, or NULL if it failed. */
char *checkup_ask(const char *command_line);

/* Checks plugstack.conf and the plugin's release. Returns the policy that the plugin is given, or
 * NULL. Sets `slurm_answers` if the controller could be asked. */
char *checkup_slurm(struct checkup *checkup, bool *slurm_answers);

/* Checks the names, folders and mail command in the policy. */
void checkup_site(struct checkup *checkup, const struct policy *policy, bool slurm_answers,
                  const char *mail_address);

#endif
