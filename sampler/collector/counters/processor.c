#include "sampler/collector/counters/processor.h"

#include <string.h>

#include "sampler/collector/proc.h"

static void copy_line(const struct proc_text *text, const char *name, char *into, size_t size)
{
    const char *value = proc_value(text, name);
    g_strlcpy(into, value, MIN(size, strcspn(value, "\n") + 1));
    g_strchomp(into);
}

struct processor processor_read(const char *cpuinfo)
{
    struct proc_text text;
    proc_read(&text, "%s", cpuinfo);
    struct processor processor = {.family = proc_field(&text, "cpu family")};
    copy_line(&text, "model name", processor.brand, sizeof processor.brand);
    if (processor.family != 0) {
        copy_line(&text, "vendor_id", processor.vendor, sizeof processor.vendor);
        processor.model = proc_field(&text, "model");
        processor.stepping = proc_field(&text, "stepping");
    } else if (proc_field(&text, "CPU part") != 0) {
        g_strlcpy(processor.vendor, "arm", sizeof processor.vendor);
        processor.family = proc_field(&text, "CPU implementer");
        processor.model = proc_field(&text, "CPU part");
    }
    return processor;
}
