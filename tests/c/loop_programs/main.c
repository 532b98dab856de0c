// Calls Clang's and Thalweg's builds of each program on equal memory, and compares all that they leave.
//
// For each program, the input has a count of words and then those: a count of calls, and the calls as
// calls.py writes them. For each program and count of threads, a line of output has what went wrong, a bar,
// and the number of kernels that ran. The linker sends the calls of thalweg_guest_run to counted_run.
#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, GUARD = 16 * PAGE, MOST = 64, MOST_SECONDS = 60 };

typedef void Function(long* numbers, void** arrays, double* reals, long* wholes);
extern Function *const clang_functions[], *const thalweg_functions[];
extern const int sets_errno;
void thalweg_warm_up(int count, float* scratch);

static long kernels_run;

// More words than it takes, so that they pass through whatever its parameters are.
#define WORDS long a, long b, long c, long d, long e, long f, long g, long h, long i, long j
int real_run(WORDS) __asm__("__real_" RUN) __attribute__((weak));
int counted_run(WORDS) __asm__("__wrap_" RUN);
int counted_run(WORDS) {
    const int ran = real_run(a, b, c, d, e, f, g, h, i, j);
    kernels_run += ran;
    return ran;
}

static uint64_t next(uint64_t* state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return *state ^ (*state >> 29);
}

typedef struct {
    long kind, size, count;
    char *data, *pages;
    size_t bytes;  // of the pages
} Buffer;

static void fill(const Buffer* buffer, uint64_t* state, int has_specials) {
    static const double reals[] = {0.0,      -0.0,      0.0,   -0.0,  1,      -1,     NAN,
                                   INFINITY, -INFINITY, 1e300, 1e-40, 5e-324, FLT_MAX};
    for (long i = 0; i < buffer->count; i++) {
        uint64_t bits = next(state);
        const int is_special = has_specials && (bits >> 61) == 0;
        if (buffer->kind == 'f') {
            const double real =
                is_special ? reals[bits % (sizeof reals / sizeof *reals)] : (int64_t)bits * 0x1p-63;
            if (buffer->size == 4) ((float*)buffer->data)[i] = real;
            if (buffer->size == 8) ((double*)buffer->data)[i] = real;
            continue;
        }
        if (is_special) bits = (bits & 1 ? 1ul << (8 * buffer->size - 1) : 0) - (bits >> 1 & 1);
        if (!is_special && (bits >> 62) == 1) bits = bits % 16 - 4;
        if (buffer->kind == 'b') bits &= 1;
        memcpy(buffer->data + i * buffer->size, &bits, buffer->size);
    }
}

// One end lies against memory that cannot be touched.
static void allocate(Buffer* buffer, int is_at_end) {
    const size_t bytes = buffer->count * buffer->size;
    buffer->bytes = (bytes + PAGE - 1) / PAGE * PAGE;
    buffer->pages =
        (char*)mmap(0, buffer->bytes + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + GUARD;
    mmap(buffer->pages, buffer->bytes, PROT_READ | PROT_WRITE,
         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_POPULATE, -1, 0);
    buffer->data = buffer->pages + (is_at_end ? buffer->bytes - bytes : 0);
}

static void release(const Buffer* buffer) {
    munmap(buffer->pages - GUARD, buffer->bytes + 2 * GUARD);
}

// A place after `own`, or one that is far out of bounds.
static long forward(long own, long count, uint64_t bits) {
    const long place = own + 1 + (bits >> 8) % (bits & 128 ? 4 : count);
    return place < count && bits % 8 != 0 ? place : bits & 16 ? -1 : -30000;
}

// The contents are those of model.py's Guide, by their first letters.
static long guide_entry(char content, long own, long count, long limit, long last, uint64_t bits) {
    const long any = (bits >> 8) % limit;
    if (content == 'd') return (last + (bits >> 8) % 3) % limit;
    if (content == 'f') return forward(own, count, bits);
    if (content == 'h' || (content == 'l' && own > count * 0.7))
        return bits % 4 != 0 ? any : bits & 16 ? -1 : -30000;
    if (content == 's') return own + 1 == count ? limit : bits % 8 != 0 ? last : limit * own / count;
    if (content == 'c') return (last + (bits >> 8) % (bits % 4 != 0 ? 6 : 40)) % (limit + 1);
    return bits % 8 == 0 ? 0 : bits % 8 == 1 ? limit - 1 : any;
}

// Returns where its words end.
static const long* make_guide(Buffer* guide, const long* word, void** arrays, uint64_t* state) {
    *guide = (Buffer){word[0], word[1], word[2]};
    const long content = word[3], limit = word[4], target = word[5], target_size = word[6];
    allocate(guide, next(state) >> 62 != 0);
    for (long i = 0, entry = 0; i < guide->count; i++) {
        char* const place = guide->data + i * guide->size;
        entry = guide_entry(content, i, guide->count, limit, entry, next(state) >> 8);
        if (target >= 0) {
            char** words = (char**)place;
            for (int link = 0; link < 2 && content == 'n'; link++) {
                const long other = forward(i, guide->count, next(state) >> 8);
                *words++ = other < 0 ? NULL : guide->data + other * guide->size;
            }
            *words = entry < 0 ? NULL : (char*)arrays[target] + entry * target_size;
        } else if (guide->kind != 'f') {
            memcpy(place, &entry, guide->size);
        } else if (guide->size == 4) {
            *(float*)place = entry + (entry < 0 ? 0 : 0.25f);
        } else {
            *(double*)place = entry + (entry < 0 ? 0 : 0.75);
        }
    }
    return word + 7;
}

typedef struct {
    Buffer buffers[MOST];
    long buffer_count;
    double reals[MOST];
    long wholes[MOST];
    int error;
} Outcome;

// Returns where the call's words end.
static const long* call(Function* function, const long* word, Outcome* outcome) {
    uint64_t state = *word++;
    const int has_specials = *word++;
    long* const numbers = (long*)word + 1;
    word += *word + 1;
    *outcome = (Outcome){.buffer_count = *word++};
    for (Buffer* buffer = outcome->buffers; buffer < outcome->buffers + outcome->buffer_count;
         buffer++, word += 3) {
        *buffer = (Buffer){word[0], word[1], word[2]};
        allocate(buffer, next(&state) >> 62 != 0);
        fill(buffer, &state, has_specials);
    }
    void* arrays[MOST];
    const long array_count = *word++;
    for (long i = 0; i < array_count; i++) {
        const Buffer* const buffer = &outcome->buffers[*word++];
        char* const start = buffer->data + *word++ * buffer->size;
        const long rows = *word++;
        char** const table = rows >= 0 ? malloc(rows * sizeof(char*) + 1) : NULL;
        for (long row = 0; row < rows; row++) table[row] = start + *word++ * buffer->size;
        arrays[i] = rows >= 0 ? (void*)table : start;
    }
    Buffer guides[MOST];
    const long guide_count = *word++;
    for (long i = 0; i < guide_count; i++) {
        word = make_guide(&guides[i], word, arrays, &state);
        arrays[array_count + i] = guides[i].data;
    }
    errno = EEXIST;
    function(numbers, arrays, outcome->reals, outcome->wholes);
    outcome->error = errno;
    for (long i = 0; i < guide_count; i++) release(&guides[i]);
    return word;
}

static double real_at(const char* place, long size) {
    return size == 4 ? *(const float*)place : *(const double*)place;
}

// All of the pages are compared, since a stray write may land beside the data.
static int differ(const char* name, const Buffer* a, const Buffer* b) {
    if (memcmp(a->pages, b->pages, a->bytes) == 0) return 0;
    for (size_t at = 0; at < a->bytes; at += a->size) {
        const char *const x = a->pages + at, *const y = b->pages + at;
        if (memcmp(x, y, a->size) == 0) continue;
        if (a->kind == 'f' && isnan(real_at(x, a->size)) && isnan(real_at(y, a->size))) continue;
        uint64_t bits[2] = {0};
        memcpy(&bits[0], x, a->size);
        memcpy(&bits[1], y, a->size);
        printf("%s[%td] has the bits %lx, and %lx under Clang; ", name, (x - a->data) / a->size, bits[0],
               bits[1]);
        return 1;
    }
    return 0;
}

static int compare(Outcome* ours, Outcome* clangs) {
    int faults = 0;
    for (long i = 0; i < ours->buffer_count; i++) {
        char name[32];
        snprintf(name, sizeof name, "buffer %ld", i);
        faults += differ(name, &ours->buffers[i], &clangs->buffers[i]);
        release(&ours->buffers[i]);
        release(&clangs->buffers[i]);
    }
#define LIVE(kind, values) &(Buffer){kind, 8, MOST, (char*)values, (char*)values, sizeof values}
    faults += differ("reals", LIVE('f', ours->reals), LIVE('f', clangs->reals));
    faults += differ("wholes", LIVE('i', ours->wholes), LIVE('i', clangs->wholes));
    if (sets_errno && ours->error != clangs->error)
        faults += printf("errno is %d, and %d under Clang; ", ours->error, clangs->error);
    return faults;
}

static void test(long program, const long* word) {
    static Outcome ours, clangs;
    static float scratch[4096];
    alarm(MOST_SECONDS);
    thalweg_warm_up(sizeof scratch / sizeof *scratch, scratch);
    kernels_run = 0;
    for (long i = 0, count = *word++; i < count; i++) {
        call(clang_functions[program], word, &clangs);
        word = call(thalweg_functions[program], word, &ours);
        if (compare(&ours, &clangs)) {
            printf("in call %ld", i);
            break;
        }
    }
    printf("|%ld", kernels_run);
    fflush(stdout);
}

int main(int count, char** thread_counts) {
    long length = 0;
    for (long program = 0; scanf("%ld", &length) == 1; program++) {
        long* const words = malloc(length * sizeof(long));
        for (long i = 0; i < length; i++) scanf("%ld", &words[i]);
        for (int i = 1; i < count; i++) {
            if (fork() == 0) {
                setenv("OMP_NUM_THREADS", thread_counts[i], 1);
                test(program, words);
                _exit(0);
            }
            int status = 0;
            wait(&status);
            if (status != 0) printf("%s|0", WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exits");
            printf("\n");
            fflush(stdout);
        }
        free(words);
    }
}
