/* What a mail says, and its MIME form. */
#ifndef MPIPROF_MAIL_LETTER_H
#define MPIPROF_MAIL_LETTER_H

#include <glib.h>
#include <jansson.h>

#include "common/job_record.h"
#include "policies/policy.h"

/* Start with {0}. Every member is owned, and freed by letter_clear(). */
struct letter {
    char *subject; /* one line of UTF-8 */
    char *text, *html;
    char *attachment, *attachment_name; /* a page, or NULL */
};

void letter_clear(struct letter *letter);

/* A subject line from any bytes. `efficiency` may be NAN and `finding` NULL. */
char *letter_subject(const char *what, const char *name, const char *state, double efficiency,
                     const char *finding);

/* One job's report. report.html is attached if it has at most `max_attachment` bytes. */
void letter_for_job(struct letter *letter, const char *results, const struct job_record *record,
                    json_t *report, uint64_t max_attachment);

/* The address that a user's mail comes from. */
char *letter_sender(const struct mail_policy *mail, const char *user);

/* The whole message, with Unix line ends. The addresses have passed mail_address_is_valid(). */
GBytes *letter_as_message(const struct letter *letter, const char *from, char *const *recipients);

#endif
