/* Log lines of the commands and the collector. They go to stderr until log_open() says otherwise.
 */
#ifndef MPIPROF_LOG_H
#define MPIPROF_LOG_H

enum log_level {
    LOG_LEVEL_DEBUG,
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_ERROR,
};

/* Reads "debug", "info", "warning", "error" in any case, or 0 to 3. Returns -1 for other text. */
int log_level_parse(const char *text, enum log_level *level);

/* Lines below `level` are dropped. The default is LOG_LEVEL_INFO. */
void log_set_level(enum log_level level);

/* Appends later lines, with time and process id, to `path`, which must be absent, the caller's or
 * root's. Returns -1 with errno on failure. */
int log_open(const char *path);

/* Writes one line with one write(). Control characters become '?'. "%m" works; errno is kept. */
void log_line(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define log_debug(...) log_line(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) log_line(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_line(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_line(LOG_LEVEL_ERROR, __VA_ARGS__)

#endif
