#include "aggregator/mail/letter.h"

#include <glib/gstdio.h>
#include <gmime/gmime.h>
#include <inttypes.h>
#include <math.h>

#include "aggregator/html/html.h"
#include "aggregator/json.h"
#include "aggregator/render/format.h"
#include "aggregator/render/render.h"
#include "common/results.h"

void letter_clear(struct letter *letter)
{
    g_free(letter->subject);
    g_free(letter->text);
    g_free(letter->html);
    g_free(letter->attachment_name);
    g_free(letter->attachment);
    *letter = (struct letter){0};
}

char *letter_subject(const char *what, const char *name, const char *state, double efficiency,
                     const char *finding)
{
    g_autofree char *result = isnan(efficiency) ? g_strdup("efficiency not measured")
                                                : g_strdup_printf("%s parallel efficiency",
                                                                  format_share(efficiency).text);
    GString *subject = g_string_new(NULL);
    text_line(subject, "[mpiprof] %s (%s) %s: %s%s%s", what, name, state, result,
              finding != NULL ? ". " : "", finding != NULL ? finding : "");
    /* In a header, "=?" would start an encoded word, which can stand for any characters. */
    for (char *mark = subject->str; (mark = strstr(mark, "=?")) != NULL;)
        mark[1] = '_';
    return g_strchomp(g_string_free(subject, FALSE));
}

static char *subject_for(const struct job_record *record, json_t *report)
{
    const json_t *run = report_main_run(report);
    g_autofree char *what =
        record->id != 0 ? g_strdup_printf("Job %" PRIu64, record->id) : g_strdup("Run");
    bool is_judged = !json_is_null(json_object_get(run, "core_hours_lost"));
    return letter_subject(
        what, record->name, record->state,
        is_judged ? json_get_number(json_object_get(run, "efficiency"), "parallel") : NAN,
        json_get_text(json_array_get(json_object_get(run, "findings"), 0), "title"));
}

static void attach_page(struct letter *letter, const char *results, uint64_t max_attachment)
{
    g_autofree char *path = g_build_filename(results, RESULTS_PAGE, NULL);
    g_autofree char *folder = g_path_get_basename(results);
    GStatBuf status;
    if (g_stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_size > max_attachment ||
        !g_file_get_contents(path, &letter->attachment, NULL, NULL))
        return;
    letter->attachment_name =
        g_strdup_printf("mpiprof-%s.html", g_strcanon(folder, G_CSET_a_2_z G_CSET_DIGITS ".", '_'));
}

void letter_for_job(struct letter *letter, const char *results, const struct job_record *record,
                    json_t *report, uint64_t max_attachment)
{
    attach_page(letter, results, max_attachment);
    letter->subject = subject_for(record, report);
    g_autofree char *readable_path = g_utf8_make_valid(results, -1);
    letter->html = html_report_mail(report, readable_path);
    GString *text = g_string_new(NULL);
    render_summary(report, text);
    g_string_append_c(text, '\n');
    text_line(text, "The full report is %sin %s/" RESULTS_PAGE,
              letter->attachment != NULL ? "attached, and " : "", results);
    letter->text = g_string_free(text, FALSE);
}

char *letter_sender(const struct mail_policy *mail, const char *user)
{
    char address[MAIL_ADDRESS_SIZE];
    policy_expand(mail->from != NULL ? mail->from : "%u", &(struct job_facts){.user = user},
                  address, sizeof address);
    const char *name = mail_address_is_valid(address) ? address : "mpiprof";
    return strchr(name, '@') != NULL ? g_strdup(name)
                                     : g_strconcat(name, "@", g_get_host_name(), NULL);
}

/* Takes over the reference to `part`. */
static void add_part(GMimeMultipart *whole, void *part)
{
    g_mime_multipart_add(whole, GMIME_OBJECT(part));
    g_object_unref(part);
}

static GMimeTextPart *text_part(const char *subtype, const char *text)
{
    GMimeTextPart *part = g_mime_text_part_new_with_subtype(subtype);
    GMimeStream *stream = g_mime_stream_mem_new_with_buffer(text, strlen(text));
    GMimeDataWrapper *content =
        g_mime_data_wrapper_new_with_stream(stream, GMIME_CONTENT_ENCODING_DEFAULT);
    g_mime_part_set_content(GMIME_PART(part), content);
    g_mime_text_part_set_charset(part, "utf-8");
    g_mime_part_set_content_encoding(GMIME_PART(part), GMIME_CONTENT_ENCODING_QUOTEDPRINTABLE);
    g_object_unref(content);
    g_object_unref(stream);
    return part;
}

static GMimeMultipart *body_for(const struct letter *letter)
{
    GMimeMultipart *forms = g_mime_multipart_new_with_subtype("alternative");
    add_part(forms, text_part("plain", letter->text));
    add_part(forms, text_part("html", letter->html));
    if (letter->attachment == NULL)
        return forms;
    GMimePart *page = GMIME_PART(text_part("html", letter->attachment));
    g_mime_part_set_content_encoding(page, GMIME_CONTENT_ENCODING_BASE64);
    g_mime_part_set_filename(page, letter->attachment_name);
    GMimeMultipart *mixed = g_mime_multipart_new_with_subtype("mixed");
    add_part(mixed, forms);
    add_part(mixed, page);
    return mixed;
}

GBytes *letter_as_message(const struct letter *letter, const char *from, char *const *recipients)
{
    g_mime_init();
    GMimeMessage *message = g_mime_message_new(TRUE);
    g_mime_message_add_mailbox(message, GMIME_ADDRESS_TYPE_FROM, "mpiprof", from);
    for (; *recipients != NULL; recipients++)
        g_mime_message_add_mailbox(message, GMIME_ADDRESS_TYPE_TO, NULL, *recipients);
    g_mime_message_set_subject(message, letter->subject, "utf-8");
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_mime_message_set_date(message, now);
    g_autofree char *id = g_mime_utils_generate_message_id(g_get_host_name());
    g_mime_message_set_message_id(message, id);
    /* So that no vacation notice answers it. */
    g_mime_object_set_header(GMIME_OBJECT(message), "Auto-Submitted", "auto-generated", NULL);
    GMimeMultipart *body = body_for(letter);
    g_mime_message_set_mime_part(message, GMIME_OBJECT(body));
    char *text = g_mime_object_to_string(GMIME_OBJECT(message), NULL);
    g_object_unref(body);
    g_object_unref(message);
    return g_bytes_new_take(text, strlen(text));
}
