/* Reads "NAME CODE" lines and fails unless libpfm gives each name that perf_event code. Exits with
 * 77 if libpfm does not know the PMU that LIBPFM_FORCE_PMU names. */
#include <perfmon/pfmlib_perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int knows_pmu(const char *name)
{
    for (int pmu = 0; name != NULL && pmu < 4096; pmu++) {
        pfm_pmu_info_t info = {.size = sizeof info};
        if (pfm_get_pmu_info(pmu, &info) == PFM_SUCCESS && strcmp(info.name, name) == 0)
            return info.is_present;
    }
    return 0;
}

int main(void)
{
    const char *pmu = getenv("LIBPFM_FORCE_PMU");
    if (pfm_initialize() != PFM_SUCCESS || !knows_pmu(pmu))
        return 77;
    char name[512], code[64];
    int checked = 0, wrong = 0;
    for (; scanf("%511s %63s", name, code) == 2; checked++) {
        struct perf_event_attr attributes = {.size = sizeof attributes};
        pfm_perf_encode_arg_t request = {.attr = &attributes, .size = sizeof request};
        int status = pfm_get_os_event_encoding(name, PFM_PLM3, PFM_OS_PERF_EVENT, &request);
        if (status == PFM_SUCCESS && attributes.config == strtoull(code, NULL, 16))
            continue;
        printf("%s %s: want %s, got %#llx (%s)\n", pmu, name, code,
               (unsigned long long)attributes.config, pfm_strerror(status));
        wrong++;
    }
    return wrong > 0 || checked == 0;
}
