/* Tells when files last changed. A hit in the compile cache asks that of a thousand headers. */
#include "engine.h"
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    int64_t changed, modified, size; /* in nanoseconds, and bytes */
    uint64_t inode;
} Stamp;

static int64_t nanoseconds(struct timespec time) {
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

/* Walking a long path costs more than the rest, so files that follow one another in a folder share that. */
static void read_stamps(const char *path, size_t count, Stamp *stamps) {
    char folder[PATH_MAX] = "";
    int opened = AT_FDCWD;
    for (size_t i = 0; i < count; i++, path += strlen(path) + 1) {
        const char *slash = strrchr(path, '/');
        size_t length = slash && slash - path < PATH_MAX - 1 ? (size_t)(slash + 1 - path) : 0;
        if (strncmp(folder, path, length) != 0 || folder[length]) {
            if (opened >= 0)
                close(opened);
            memcpy(folder, path, length);
            folder[length] = '\0';
            opened = length ? open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC) : AT_FDCWD;
        }
        struct stat found;
        stamps[i] =
            fstatat(opened, path + length, &found, 0) == 0
                ? (Stamp){nanoseconds(found.st_ctim), nanoseconds(found.st_mtim), found.st_size, found.st_ino}
                : (Stamp){.size = -1};
    }
    if (opened >= 0)
        close(opened);
}

PyObject *file_stamps(PyObject *Py_UNUSED(module), PyObject *paths) {
    char *text;
    Py_ssize_t size, count = 0;
    if (PyBytes_AsStringAndSize(paths, &text, &size) < 0)
        return NULL;
    for (const char *at = text; (at = memchr(at, 0, (size_t)(text + size - at))); at++)
        count++;
    PyObject *stamps = PyBytes_FromStringAndSize(NULL, count * (Py_ssize_t)sizeof(Stamp));
    if (stamps) {
        PyThreadState *thread = PyEval_SaveThread();
        read_stamps(text, (size_t)count, (Stamp *)PyBytes_AS_STRING(stamps));
        PyEval_RestoreThread(thread);
    }
    return stamps;
}
