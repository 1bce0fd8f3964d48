#include "aggregator/store/as_owner.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "aggregator/store/leave_root.h"

/* A turn that takes longer than PROMPT_US makes room for another. */
#define PROMPT_TURNS 4
#define PROMPT_US G_TIME_SPAN_SECOND
#define MAX_TURNS 32
#define LOOK_MS 200
#define MAX_ANSWER_BYTES (1 << 30)

/* The child sends this, and then `length` bytes of answer. */
struct reply {
    int result;
    struct error error;
    size_t length;
};

struct turn {
    struct owner *owner;
    pid_t child;
    int pipe;
    gint64 started;
    GByteArray *received;
};

struct turns {
    const struct owner_work *work;
    struct turn items[MAX_TURNS];
    size_t count;
};

bool owner_of(const char *folder, uid_t *uid)
{
    struct stat status;
    if (lstat(folder, &status) < 0 || !S_ISDIR(status.st_mode))
        return false;
    *uid = status.st_uid;
    return status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

static void owner_destroy(void *data)
{
    struct owner *owner = data;
    g_ptr_array_unref(owner->folders);
    g_bytes_unref(owner->answer);
    g_free(owner);
}

GPtrArray *owners_of(char *const *folders)
{
    GPtrArray *owners = g_ptr_array_new_with_free_func(owner_destroy);
    g_autoptr(GHashTable) by_uid = g_hash_table_new(NULL, NULL);
    for (uid_t uid; *folders != NULL; folders++) {
        if (!owner_of(*folders, &uid))
            continue;
        struct owner *owner = g_hash_table_lookup(by_uid, GUINT_TO_POINTER(uid));
        if (owner == NULL) {
            owner = g_new0(struct owner, 1);
            owner->uid = uid;
            owner->folders = g_ptr_array_new_with_free_func(g_free);
            g_ptr_array_add(owners, owner);
            g_hash_table_insert(by_uid, GUINT_TO_POINTER(uid), owner);
        }
        g_ptr_array_add(owner->folders, g_strdup(*folders));
    }
    return owners;
}

static _Noreturn void run_child(const struct turns *turns, const struct owner *owner, int pipe)
{
    for (size_t i = 0; i < turns->count; i++)
        close(turns->items[i].pipe);
    if (geteuid() == 0 && owner->uid != 0)
        setsid(); /* away from root's terminal */
    signal(SIGALRM, SIG_DFL);
    alarm(turns->work->limit_seconds);
    struct reply reply = {0};
    GString *answer = g_string_new(NULL);
    reply.result = leave_root_for(owner->uid, &reply.error);
    if (reply.result == 0)
        reply.result = turns->work->run(owner, turns->work->data, answer, &reply.error);
    reply.length = answer->len;
    FILE *file = fdopen(pipe, "w");
    fwrite(&reply, sizeof reply, 1, file);
    fwrite(answer->str, 1, answer->len, file);
    _exit(fclose(file) == 0 ? 0 : 1);
}

static void start_turn(struct turns *turns, struct owner *owner)
{
    int ends[2] = {-1, -1};
    g_clear_pointer(&owner->answer, g_bytes_unref);
    owner->outcome = OWNER_FAILED;
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child == 0) {
        close(ends[0]);
        run_child(turns, owner, ends[1]);
    }
    if (child < 0) {
        error_set(&owner->error, "cannot start a process for %s: %m",
                  (char *)owner->folders->pdata[0]);
        close(ends[0]);
    } else {
        turns->items[turns->count++] =
            (struct turn){owner, child, ends[0], g_get_monotonic_time(), g_byte_array_new()};
    }
    close(ends[1]);
}

/* Answers may be large. On the heap, they would make each later fork slow. */
struct private_copy {
    size_t size;
    char bytes[];
};

static void unmap_copy(void *copy)
{
    munmap(copy, ((struct private_copy *)copy)->size);
}

static GBytes *copy_privately(const void *bytes, size_t length)
{
    const size_t size = sizeof(struct private_copy) + length;
    struct private_copy *copy =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (copy == MAP_FAILED)
        return g_bytes_new(bytes, length);
    madvise(copy, size, MADV_DONTFORK);
    copy->size = size;
    return g_bytes_new_with_free_func(memcpy(copy->bytes, bytes, length), length, unmap_copy, copy);
}

/* The pipe need not close: the child may leave a mailer behind. */
static bool take_whole_reply(struct turn *turn)
{
    const GByteArray *received = turn->received;
    struct reply reply;
    if (received->len < sizeof reply)
        return false;
    memcpy(&reply, received->data, sizeof reply);
    if (received->len - sizeof reply != reply.length)
        return false;
    turn->owner->outcome = reply.result < 0 ? OWNER_FAILED : OWNER_DONE;
    error_set(&turn->owner->error, "%.*s", (int)sizeof reply.error.text, reply.error.text);
    turn->owner->answer = copy_privately(received->data + sizeof reply, reply.length);
    return true;
}

static bool receive(struct turn *turn)
{
    guint8 block[65536];
    ssize_t got = read(turn->pipe, block, sizeof block);
    if (got > 0)
        g_byte_array_append(turn->received, block, (guint)got);
    return got > 0 && turn->received->len < MAX_ANSWER_BYTES;
}

static bool is_stopped(pid_t child)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)child, &info, WSTOPPED | WNOHANG) == 0 && info.si_pid != 0;
}

/* Returns whether the turn is over. */
static bool advance(struct turn *turn, bool has_input, const struct owner_work *work)
{
    const char *folder = turn->owner->folders->pdata[0];
    if (has_input ? !receive(turn) : is_stopped(turn->child)) {
        error_set(&turn->owner->error, "the work on %s was stopped or killed, or took over %u s",
                  folder, work->limit_seconds);
        kill(turn->child, SIGKILL);
        /* One that hangs in a stalled file system cannot be waited for. */
        waitpid(turn->child, NULL, WNOHANG);
        return true;
    }
    if (take_whole_reply(turn)) {
        kill(turn->child, SIGKILL);
        waitpid(turn->child, NULL, 0);
        return true;
    }
    if (g_get_monotonic_time() - turn->started <= work->wait_seconds * G_TIME_SPAN_SECOND)
        return false;
    turn->owner->outcome = OWNER_SLOW;
    error_set(&turn->owner->error, "the work on %s takes over %u s", folder, work->wait_seconds);
    return true;
}

static void advance_all(struct turns *turns)
{
    struct pollfd pipes[MAX_TURNS];
    for (size_t i = 0; i < turns->count; i++)
        pipes[i] = (struct pollfd){turns->items[i].pipe, POLLIN, 0};
    poll(pipes, turns->count, LOOK_MS);
    for (size_t i = turns->count; i-- > 0;) {
        struct turn *turn = &turns->items[i];
        if (!advance(turn, pipes[i].revents != 0, turns->work))
            continue;
        close(turn->pipe);
        g_byte_array_unref(turn->received);
        *turn = turns->items[--turns->count];
    }
}

static bool has_room(const struct turns *turns)
{
    size_t prompt = 0;
    for (size_t i = 0; i < turns->count; i++)
        prompt += g_get_monotonic_time() - turns->items[i].started < PROMPT_US;
    return prompt < PROMPT_TURNS && turns->count < MAX_TURNS;
}

void as_owners(GPtrArray *owners, const struct owner_work *work)
{
    struct turns turns = {.work = work};
    for (guint next = 0; next < owners->len || turns.count > 0;) {
        if (next < owners->len && has_room(&turns))
            start_turn(&turns, owners->pdata[next++]);
        else
            advance_all(&turns);
    }
}
