/* Hands a message to a sendmail-compatible command. */
#ifndef MPIPROF_MAIL_DELIVERY_H
#define MPIPROF_MAIL_DELIVERY_H

#include <glib.h>

#include "policies/policy.h"

#define DELIVERY_TIMEOUT_SECONDS 60

/* Runs `command -i RECIPIENT...`, with no shell, on `message`, and removes the files `marks` if it
 * succeeds. A process of its own does both, and keeps the caller's locks until then: so killing the
 * caller can neither repeat a mail nor cut one short. Both lists end with NULL. */
int delivery_send(const struct text_list *command, char *const *recipients, GBytes *message,
                  char *const *marks, unsigned timeout_seconds, struct error *error);

#endif
