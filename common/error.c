#include "common/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

int error_set(struct error *error, const char *format, ...)
{
    if (error == NULL)
        return -1;
    int saved_errno = errno;
    struct error filled;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(filled.text, sizeof filled.text, format, arguments);
    va_end(arguments);
    *error = filled;
    errno = saved_errno;
    return -1;
}
