#include "sampler/collector/counters/topology.h"

#include <glib.h>
#include <stdlib.h>

/* They take several files for each CPU or NUMA node. */
#if HWLOC_API_VERSION >= 0x00020800
#define UNUSED_PARTS (HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS | HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS)
#else
#define UNUSED_PARTS 0
#endif

hwloc_topology_t topology_load(const char *xml, struct error *error)
{
    /* The plugins find GPUs and PCI devices, and loading them is most of hwloc's start-up. */
    setenv("HWLOC_PLUGINS_PATH", "", 1);
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) < 0) {
        error_set(error, "hwloc does not start: %m");
        return NULL;
    }
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED | UNUSED_PARTS);
    /* That component runs on every CPU in turn, where it would displace a rank. */
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if ((xml != NULL && hwloc_topology_set_xml(topology, xml) < 0) ||
        hwloc_topology_load(topology) < 0) {
        error_set(error, "hwloc cannot load %s: %m", xml != NULL ? xml : "this machine's topology");
        hwloc_topology_destroy(topology);
        return NULL;
    }
    return topology;
}

static const char *info(hwloc_topology_t topology, const char *name)
{
    hwloc_obj_t object = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);
    const char *value = object != NULL ? hwloc_obj_get_info_by_name(object, name) : NULL;
    if (value == NULL)
        value = hwloc_obj_get_info_by_name(hwloc_get_root_obj(topology), name);
    return value != NULL ? value : "";
}

static unsigned info_number(hwloc_topology_t topology, const char *name)
{
    return strtoul(info(topology, name), NULL, 0);
}

struct processor topology_processor(hwloc_topology_t topology, const char *cpuinfo)
{
    if (cpuinfo != NULL)
        return processor_read(cpuinfo);
    struct processor processor = {0};
    g_strlcpy(processor.brand, info(topology, "CPUModel"), sizeof processor.brand);
    g_strstrip(processor.brand);
    processor.family = info_number(topology, "CPUFamilyNumber");
    if (processor.family != 0) {
        g_strlcpy(processor.vendor, info(topology, "CPUVendor"), sizeof processor.vendor);
        processor.model = info_number(topology, "CPUModelNumber");
        processor.stepping = info_number(topology, "CPUStepping");
        return processor;
    }

    processor.family = info_number(topology, "CPUImplementer");
    processor.model = info_number(topology, "CPUPart");
    if (processor.model != 0)
        g_strlcpy(processor.vendor, "arm", sizeof processor.vendor);
    return processor;
}
