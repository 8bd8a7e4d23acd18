/* For LD_PRELOAD. Under rclpy's events executor, rmw_fastrtps counts a new subscription's unread
 * messages and only then starts to listen. This pauses in between, as a busy host now and then
 * does, so that a latched message is sure to arrive unnoticed. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#define GET_UNREAD_COUNT "_ZNK8eprosima7fastdds3dds10DataReader16get_unread_countEb"

static unsigned long (*original)(void *, bool);

static int find_original(struct dl_phdr_info *library, size_t size, void *path) {
    if (strstr(library->dlpi_name, "libfastrtps")) *(const char **)path = library->dlpi_name;
    return 0;
}

unsigned long get_unread_count(void *reader, bool mark_as_read) __asm__(GET_UNREAD_COUNT);
unsigned long get_unread_count(void *reader, bool mark_as_read) {
    if (!original) {
        const char *path = NULL;
        dl_iterate_phdr(find_original, &path);
        original = dlsym(dlopen(path, RTLD_NOLOAD | RTLD_LAZY), GET_UNREAD_COUNT);
    }
    unsigned long count = original(reader, mark_as_read);
    if (gettid() == getpid()) usleep(100000);
    return count;
}
