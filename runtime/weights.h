/* Maps an export's file of weights into memory. It follows runtime/standalone.h in the export's source. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The file must have this size and start with these bytes, which name every array and say where it lies. */
static const void* thalweg_map_weights(const char* path, const void* start, size_t start_size, size_t size,
                                       thalweg_failure* failure) {
    thalweg_error error = {"ValueError", "the file does not hold the weights of this export", "", 0, {0}, 0};
    struct stat status;
    void* memory = MAP_FAILED;
    const int file = open(path, O_RDONLY);
    int is_broken = file < 0 || fstat(file, &status) != 0;
    if (!is_broken && (size_t)status.st_size == size) {
        memory = mmap(0, size, PROT_READ, MAP_PRIVATE, file, 0);
        is_broken = memory == MAP_FAILED;
    }
    if (is_broken) error = (thalweg_error){"OSError", strerror(errno), "", 0, {0}, 0};
    if (file >= 0) close(file);
    if (memory != MAP_FAILED && memcmp(memory, start, start_size) == 0) return memory;
    if (memory != MAP_FAILED) munmap(memory, size);
    thalweg_report(&error, failure);
    return 0;
}
