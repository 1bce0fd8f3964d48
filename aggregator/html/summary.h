/* What report.html and the mail begin with: the job, the verdict and the findings, as plain
 * markup that needs no script. */
#ifndef MPIPROF_HTML_SUMMARY_H
#define MPIPROF_HTML_SUMMARY_H

#include <glib.h>
#include <jansson.h>

/* "melt (job 42)", as far as the report knows them. It is users' text. The caller frees it. */
char *job_title(json_t *report);

/* `word`, quoted only if a shell needs it, for a command that the reader is to paste. The caller
 * frees it. */
char *shell_word(const char *word);

/* `job` names the job in the commands that are suggested; NULL for its id. */
void html_append_summary(GString *page, json_t *report, const char *job);

#endif
