#include "common/calls.h"

#include <string.h>

#include "common/rank_file.h"
#include "generated/call_ids.h"

_Static_assert(CALL_COUNT <= CALL_ID_LIMIT, "raise CALL_ID_LIMIT and RANK_FILE_VERSION");

static const struct call_info infos[CALL_COUNT] = {
#include "generated/call_infos.h"
};

const struct call_info *call_info(uint32_t id)
{
    return id == CALL_NONE || id >= CALL_COUNT ? NULL : &infos[id];
}

uint32_t call_id_of(const char *name)
{
    for (uint32_t id = 1; id < CALL_COUNT; id++) {
        if (strcmp(infos[id].name, name) == 0)
            return id;
    }
    return CALL_NONE;
}

uint32_t calls_checksum(void)
{
    return CALLS_CHECKSUM;
}
