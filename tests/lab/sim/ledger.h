/* The memory ledger that the simulated libcuda and NVML share.
 *
 * A process with a context has a file ledger/<uuid>.<pid> beside the libraries, which holds an Entry. It counts while
 * it is locked, so the kernel frees a process's memory when that ends, however it ends.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

typedef struct { unsigned long long pid, bytes, busy_percent; } Entry;
typedef struct { unsigned count, busy_percent; unsigned long long bytes; double busy_s; Entry entries[64]; } Ledger;

static double age_of(int file)
{
    struct statx about;
    struct timespec now;
    if (statx(file, "", AT_EMPTY_PATH, STATX_BTIME, &about) || !(about.stx_mask & STATX_BTIME))
        return 3600;
    clock_gettime(CLOCK_REALTIME, &now);
    return (now.tv_sec - about.stx_btime.tv_sec) + (now.tv_nsec - (double)about.stx_btime.tv_nsec) / 1e9;
}

static void read_ledger(const char *folder, const char *uuid, Ledger *ledger)
{
    ledger->count = ledger->busy_percent = ledger->bytes = 0;
    ledger->busy_s = 0;
    DIR *listing = opendir(folder);
    for (struct dirent *file; listing && (file = readdir(listing)) && ledger->count < 64;) {
        int entry = strncmp(file->d_name, uuid, strlen(uuid)) ? -1 : openat(dirfd(listing), file->d_name, O_RDONLY);
        Entry *next = &ledger->entries[ledger->count];
        if (entry < 0)
            continue;
        if (!flock(entry, LOCK_SH | LOCK_NB))
            unlinkat(dirfd(listing), file->d_name, 0);
        else if (read(entry, next, sizeof *next) == sizeof *next) {
            ledger->count++, ledger->bytes += next->bytes, ledger->busy_percent += next->busy_percent;
            ledger->busy_s = next->busy_percent ? age_of(entry) : ledger->busy_s;
        }
        close(entry);
    }
    if (listing)
        closedir(listing);
}
