/* What all kernels share.
 *
 * The generator copies only the definitions that a model needs, so each stands in a paragraph of its own.
 * A name that ends in _T is written once and made for each element type: pair_up_T gives pair_up_i8 and pair_up_f32,
 * with every _T inside it replaced alike. _U is a second type. A #define of such a name only lets a compiler check the
 * file as it stands. */

#ifndef MEMPLAN_COMMON_H
#define MEMPLAN_COMMON_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define MEMPLAN_ALWAYS_INLINE
#define value_T value_i8
#define value_U value_i8

typedef int8_t value_i8;

typedef uint8_t value_u8;

typedef int16_t value_i16;

typedef int32_t value_i32;

typedef int64_t value_i64;

typedef float value_f32;

/* A tensor, row by row. A ring has room for only its latest rows. */
struct rows {
    const uint8_t *start;
    int32_t row_bytes;
    int32_t room;
};

static inline struct rows rows_at(const void *start, int32_t row_bytes, int32_t room)
{
    struct rows tensor;
    tensor.start = (const uint8_t *)start;
    tensor.row_bytes = row_bytes;
    tensor.room = room;
    return tensor;
}

static inline const value_T *row_of_T(struct rows tensor, int32_t row)
{
    const int32_t place = row < tensor.room ? row : row % tensor.room;
    return (const value_T *)(const void *)(tensor.start + (size_t)place * (size_t)tensor.row_bytes);
}

/* An innermost loop, which a kernel gets as an argument: a C function, or a routine in assembly. */
typedef void (*loop)(void *to, const void *from, const void *with, const void *more);

/* The compiler must add nothing to a routine, which saves its own registers: no canary, and no counter. */
#define ROUTINE(name)                                                                                              \
    static __attribute__((naked, noinline, no_instrument_function, MEMPLAN_NO_CANARY, MEMPLAN_NO_COUNTER)) void    \
    name(__attribute__((unused)) void *to, __attribute__((unused)) const void *from,                               \
         __attribute__((unused)) const void *with, __attribute__((unused)) const void *more)
#ifndef __SSP_ALL__
#define MEMPLAN_NO_CANARY
#elif __has_attribute(no_stack_protector)
#define MEMPLAN_NO_CANARY no_stack_protector
#else
#error "This compiler would put a stack protector into the assembly. Use -fstack-protector-strong."
#endif
#if __has_attribute(no_profile_instrument_function)
#define MEMPLAN_NO_COUNTER no_profile_instrument_function
#else
#define MEMPLAN_NO_COUNTER
#endif

/* A kernel that is worth a copy in each layer, where its settings and its loops are constants. */
#define INLINED static inline MEMPLAN_ALWAYS_INLINE

/* Before a short innermost loop. Clang unrolls such loops by itself. */
#define UNROLLED
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 8 && defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__)
#undef UNROLLED
#define UNROLLED _Pragma("GCC unroll 8")
#endif

static inline int32_t lesser(int32_t a, int32_t b)
{
    return a < b ? a : b;
}

static inline int32_t greater(int32_t a, int32_t b)
{
    return a > b ? a : b;
}

#endif
