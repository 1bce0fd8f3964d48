#include "aggregator/hotspots/function_starts.h"

#include <dwarf.h>
#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

/* .eh_frame_hdr, in the one encoding that linkers write. */
struct unwind_index {
    uint8_t version, frame_encoding, count_encoding, table_encoding;
    int32_t frame;
    uint32_t count;
    struct {
        int32_t start, entry;
    } table[];
};

static void read_index(Elf *elf, const GElf_Phdr *segment, GArray *starts)
{
    Elf_Data *data = elf_getdata_rawchunk(elf, segment->p_offset, segment->p_filesz, ELF_T_BYTE);
    if (data == NULL || data->d_size < sizeof(struct unwind_index))
        return;
    const struct unwind_index *index = data->d_buf;
    if (index->version != 1 || (index->frame_encoding & 0x07) != DW_EH_PE_udata4 ||
        index->count_encoding != DW_EH_PE_udata4 ||
        index->table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        index->count > (data->d_size - sizeof *index) / sizeof index->table[0])
        return;
    for (uint32_t i = 0; i < index->count; i++) {
        uint64_t start = segment->p_vaddr + index->table[i].start;
        g_array_append_val(starts, start);
    }
}

GArray *function_starts_read(const char *path)
{
    GArray *starts = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return starts;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment) != NULL; i++)
        if (segment.p_type == PT_GNU_EH_FRAME)
            read_index(elf, &segment, starts);
    elf_end(elf);
    close(descriptor);
    return starts;
}

uint64_t function_starts_find(const GArray *starts, uint64_t address)
{
    guint low = 0, high = starts->len;
    while (low < high) {
        guint middle = (low + high) / 2;
        if (g_array_index(starts, uint64_t, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? g_array_index(starts, uint64_t, low - 1) : 0;
}
