/* The text of source lines. */
#ifndef MPIPROF_SOURCE_TEXT_H
#define MPIPROF_SOURCE_TEXT_H

/* The start of that line without its indentation; g_free() it. NULL if the file cannot be read, or
 * was changed after `binary` was written, when the line may be another. */
char *source_text(const char *file, unsigned line, const char *binary);

#endif
