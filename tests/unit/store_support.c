#include "tests/unit/store_support.h"

#include <sys/wait.h>
#include <unistd.h>

char *store_top;
static GPtrArray *paths;

static void set_up(void)
{
    store_top = g_dir_make_tmp("mpiprof-store.XXXXXX", NULL);
    paths = g_ptr_array_new_with_free_func(g_free);
}

static void tear_down(void)
{
    path_remove(store_top, NULL);
    g_free(store_top);
    g_ptr_array_unref(paths);
}

TCase *store_case(const char *name)
{
    TCase *tests = tcase_create(name);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    return tests;
}

const char *store_path(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *name = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_ptr_array_add(paths, g_build_filename(store_top, name, NULL));
    return paths->pdata[paths->len - 1];
}

struct policy *store_policy(const char *more)
{
    g_autofree char *text = g_strdup_printf("version: 1\nstore: %s\n%s\n", store_top, more);
    return policy_from_text(text);
}

void store_put(const char *path, const char *text)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0700);
    ck_assert(g_file_set_contents(path, text, -1, NULL));
}

int store_race(int count, int (*work)(int i))
{
    int gate[2], sum = 0;
    ck_assert_int_eq(pipe(gate), 0);
    for (int i = 0; i < count; i++) {
        if (fork() == 0) {
            close(gate[1]);
            _exit(read(gate[0], &(char){0}, 1) == 0 ? work(i) : 100);
        }
    }
    close(gate[0]);
    close(gate[1]);
    for (int i = 0, status; i < count; i++) {
        ck_assert(wait(&status) > 0 && WIFEXITED(status));
        sum += WEXITSTATUS(status);
    }
    return sum;
}
