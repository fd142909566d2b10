// What the simulator's test programs share. A program is a list of cases; its argument names the
// one to run. It prints nothing on success, and exits with 1 at the first unmet expectation.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <vector>

#define EXPECT(condition, ...)                                                   \
    do {                                                                         \
        if (!(condition)) {                                                      \
            fprintf(stderr, "%s:%d: %s ", __FILE__, __LINE__, #condition);       \
            fprintf(stderr, " " __VA_ARGS__);                                    \
            fputc('\n', stderr);                                                 \
            _Exit(1);                                                            \
        }                                                                        \
    } while (0)

// For calls of HSA, HIP, rocBLAS and MIOpen, whose statuses are all 0 on success.
#define STATUS(call, expected)                                                   \
    do {                                                                         \
        int status_ = (int)(call);                                               \
        EXPECT(status_ == (int)(expected), "%s gave %#x", #call, status_);       \
    } while (0)
#define OK(call) STATUS(call, 0)

struct Case {
    const char *name;
    void (*run)();
};
#define CASE(name) Case{#name, name}

// What follows the case's name on the command line.
inline char **arguments;

inline int run_case(int argc, char **argv, std::initializer_list<Case> cases) {
    for (const Case &candidate : cases) {
        if (argc > 1 && strcmp(argv[1], candidate.name) == 0) {
            arguments = argv + 2;
            candidate.run();
            return 0;
        }
    }
    fprintf(stderr, "the first argument must be one of:\n");
    for (const Case &candidate : cases) fprintf(stderr, "  %s\n", candidate.name);
    return 2;
}

// The same sequence in every run.
inline uint32_t random_bits() {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return state >> 32;
}

// Whole numbers from -limit to limit. Small ones keep sums exact in any order, even in f16.
template <class T> std::vector<T> random_integers(size_t count, int limit) {
    std::vector<T> values(count);
    for (T &value : values) value = T((int)(random_bits() % (2 * limit + 1)) - limit);
    return values;
}

template <class T> std::vector<T> random_reals(size_t count, double low, double high) {
    std::vector<T> values(count);
    for (T &value : values) {
        double fraction = (random_bits() + random_bits() * 0x1p-32) * 0x1p-32;
        value = T(low + (high - low) * fraction);
    }
    return values;
}

template <class T> void expect_equal(const std::vector<T> &got, const std::vector<T> &expected,
                                     const char *what = "") {
    EXPECT(got.size() == expected.size(), "%s", what);
    for (size_t i = 0; i < got.size(); i++) {
        EXPECT(got[i] == expected[i], "%s: element %zu is %.17g, not %.17g", what, i,
               (double)got[i], (double)expected[i]);
    }
}
