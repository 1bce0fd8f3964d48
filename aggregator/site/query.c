#include "aggregator/site/query.h"

#include <math.h>

#include "policies/quantity.h"

int query_parse_time(const char *text, bool end_of_day, double *seconds, struct error *error)
{
    bool is_day = g_regex_match_simple("^\\d{4}-\\d\\d-\\d\\d$", text, G_REGEX_RAW, 0);
    g_autofree char *whole =
        g_strconcat(text, is_day ? end_of_day ? "T23:59:59" : "T00:00:00" : "", NULL);
    g_autoptr(GTimeZone) zone = g_time_zone_new_local();
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(whole, zone);
    uint64_t age;
    if (time != NULL)
        *seconds = (double)g_date_time_to_unix(time);
    else if (quantity_duration(text, &age, NULL) == 0 && g_ascii_isalpha(text[strlen(text) - 1]))
        *seconds = floor((double)g_get_real_time() / G_USEC_PER_SEC - (double)age / NS_PER_SECOND);
    else
        return error_set(error, "'%s' is not a date such as 2026-03-01, or an age such as 30d",
                         text);
    return 0;
}

bool query_takes(const struct job_query *query, const struct job_summary *job)
{
    return (isnan(query->since) || job->started >= query->since) &&
           (isnan(query->until) || job->started <= query->until) &&
           (query->account == NULL || g_ascii_strcasecmp(query->account, job->account) == 0);
}
