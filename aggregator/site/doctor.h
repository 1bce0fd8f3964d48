/* `mpiprof doctor`: is this installation sound? */
#ifndef MPIPROF_SITE_DOCTOR_H
#define MPIPROF_SITE_DOCTOR_H

#include <glib.h>

#include "policies/policy.h"

/* Appends one entry for each check, with the mend where there is one, and returns the number of
 * faults. `policy_path` may be NULL. With a `mail_address`, a test message is sent to it. */
unsigned doctor_examine(const char *policy_path, const char *mail_address, GString *out);

#endif
