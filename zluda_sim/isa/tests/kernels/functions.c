// Functions that are compiled both for the GPU and for the host, whose results must be the same.
//
// For the GPU each is two kernels: one with a value per lane, which uses the vector ALU, and one
// with a value per wave, which uses the scalar ALU where it can. For the host this is a program that
// reads rows of arguments, and writes each function's name and results.

typedef unsigned long u64;
typedef long i64;
typedef unsigned u32;
typedef int i32;
typedef unsigned short u16;
typedef short i16;
typedef _Float16 half;
typedef u16 u16x4 __attribute__((ext_vector_type(4)));
typedef i16 i16x4 __attribute__((ext_vector_type(4)));
typedef unsigned char u8x8 __attribute__((ext_vector_type(8)));
typedef half half2 __attribute__((ext_vector_type(2)));

struct Row { u64 a, b, c, result; };

#define AS(type, value) __builtin_bit_cast(type, value)
#define F(x) AS(float, (u32)(x))
#define D(x) AS(double, (u64)(x))
#define H(x) AS(half, (u16)(x))
#define H2(x) AS(half2, (u32)(x))
#define U16S(x) AS(u16x4, x)
#define I16S(x) AS(i16x4, x)
#define EACH(name, ...) __builtin_elementwise_##name(__VA_ARGS__)
#define PAIR(low, high) ((u32)(low) | (u64)(high) << 32)

// Which NaN an operation gives differs between processors.
static u64 f(float x) { return x != x ? 1 : AS(u32, x); }
static u64 d(double x) { return x != x ? 1 : AS(u64, x); }
static u64 h(half x) { return x != x ? 1 : AS(u16, x); }
static u64 h2(half2 x) { return PAIR(h(x.x), h(x.y)); }

#ifdef __AMDGPU__
#define ROUNDED(mode, type, instruction, expression)                                              \
    ({ type out;                                                                                  \
       __asm__("s_round_mode %4\n" instruction "\ns_round_mode 0"                                 \
               : "=&v"(out) : "v"(x), "v"(y), "v"(z), "n"(5 * mode));                             \
       out; })
#define FUNCTION(name, ...)                                                                       \
    static u64 name(u64 a, u64 b, u64 c) { __VA_ARGS__; }                                         \
    __attribute__((amdgpu_kernel)) void name##_lanes(__attribute__((address_space(1))) struct Row *rows) { \
        rows += __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();        \
        rows->result = name(rows->a, rows->b, rows->c);                                           \
    }                                                                                             \
    __attribute__((amdgpu_kernel)) void name##_waves(__attribute__((address_space(1))) struct Row *rows) { \
        rows += __builtin_amdgcn_workgroup_id_x();                                                \
        rows->result = name(rows->a, rows->b, rows->c);                                           \
    }
#else
#include <fenv.h>
#include <stdio.h>
static struct Row rows[1 << 16];
static size_t count;
__attribute__((constructor(101))) static void read_rows(void) {
    count = fread(rows, sizeof *rows, sizeof rows / sizeof *rows, stdin);
}
int main(void) {}
#define ROUNDED(mode, type, instruction, expression)                                              \
    ({ fesetround((int[]){FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO}[mode]);            \
       volatile type out = expression;                                                            \
       fesetround(FE_TONEAREST);                                                                  \
       out; })
#define FUNCTION(name, ...)                                                                       \
    static u64 name(u64 a, u64 b, u64 c) { __VA_ARGS__; }                                         \
    __attribute__((constructor)) static void print_##name(void) {                                 \
        printf(#name);                                                                            \
        for (size_t i = 0; i < count; i++) printf(" %lx", name(rows[i].a, rows[i].b, rows[i].c)); \
        printf("\n");                                                                             \
    }
#endif

FUNCTION(add64, return a + b - c)
FUNCTION(mul64, return a * b + c)
FUNCTION(mul_high, return (unsigned __int128)a * b >> 64 ^ (__int128)(i64)b * (i64)c >> 64)
FUNCTION(mul24, return PAIR((a & 0xffffff) * (b & 0xffffff) + c, ((i32)a >> 8) * (i64)((i32)b >> 8) >> 32))
FUNCTION(divide64, return b ? a / b ^ (i64)c % (i64)(b >> 1 | 1) : 0)
FUNCTION(divide32, return PAIR((u32)a / ((u32)b | 1), (i32)a % (i32)((u32)c >> 1 | 1)))
FUNCTION(divide16, return (u16)a / ((u16)b | 1))
FUNCTION(shifts, return a << (b & 63) ^ a >> (c & 63) ^ (i64)b >> (a & 63))
FUNCTION(shifts32, return PAIR(__builtin_rotateleft32(a, b) + ((u32)a << 3 | (u32)c), (i32)a >> (c & 31)))
FUNCTION(fields, return PAIR(a >> 5 & 0x7ff, (i32)((u32)b << 3) >> 20) ^ (a & b | ~a & c))
FUNCTION(counts, return __builtin_popcountl(a) | __builtin_clzg(b, 64) << 8 | __builtin_ctzg(c, 64) << 16)
FUNCTION(reversals, return __builtin_bitreverse64(a) ^ __builtin_bswap64(b))
FUNCTION(extremes, return EACH(min, a, b) ^ EACH(max, (i64)b, (i64)c) ^ EACH(max, EACH(min, (i32)a, (i32)b), (i32)c))
FUNCTION(saturation, return PAIR(EACH(add_sat, (u32)a, (u32)b), EACH(sub_sat, (i32)a, (i32)c)))
FUNCTION(orderings, return (a < b) | ((i64)a <= (i64)c) << 1 | ((i32)b > (i32)c) << 2 | ((u16)a >= (u16)b) << 3)
FUNCTION(shorts, return PAIR((u16)((u32)(u16)a * (u16)(b >> 16) + (u16)c), (i16)(a >> 16) >> (b & 15)))
FUNCTION(packed, return AS(u64, U16S(a) * U16S(b) + (U16S(c) >> (U16S(a).yxwz & 15))))
FUNCTION(packed_limits, return AS(u64, EACH(max, EACH(add_sat, I16S(a), I16S(b)), I16S(c).wzyx)))
FUNCTION(bytes, return AS(u64, AS(u8x8, a).s70615243 + AS(u8x8, b) * AS(u8x8, c)))
FUNCTION(loop, for (u32 i = a & 31; i; i--) b = b & 1 ? 3 * b + c : b >> 1; return b)
FUNCTION(array, u32 items[40]; for (int i = 0; i < 40; i++) items[i] = a >> i; items[b % 40] = 0; return items[c % 40])

FUNCTION(single, return PAIR(f(F(a) * F(b) - F(c)), f(__builtin_fmaf(-F(a), __builtin_fabsf(F(b)), F(c)))))
FUNCTION(single_divide, return PAIR(f(F(a) / F(b)), f(F(a >> 32) / F(c >> 32))))
FUNCTION(single_root, return f(__builtin_sqrtf(F(a))))
FUNCTION(single_whole, return PAIR(f(__builtin_floorf(F(a))) ^ f(__builtin_rintf(F(b))), f(__builtin_roundf(F(c)))))
FUNCTION(single_scale, return f(__builtin_ldexpf(F(a), (i32)b % 300)))
FUNCTION(single_tests, return (F(a) < F(b)) | !(F(a) >= F(c)) << 1 | __builtin_isnormal(F(b)) << 2 | !!__builtin_isinf(F(c)) << 3)
FUNCTION(double_fused, return d(__builtin_fma(D(a), D(b), -D(c))) ^ d(D(a) * D(c) + D(b)))
FUNCTION(double_divide, return d(D(a) / D(b)))
FUNCTION(double_root, return d(__builtin_sqrt(D(a))))
FUNCTION(double_whole, return d(__builtin_ceil(D(a))) ^ d(__builtin_trunc(D(b))) ^ d(__builtin_rint(D(c))))
FUNCTION(double_scale, return d(__builtin_ldexp(D(a), (i32)b % 2200)))
FUNCTION(double_parts, int n; double m = __builtin_frexp(D(a), &n); return d(m) ^ (__builtin_isfinite(m) ? n : 0))
FUNCTION(to_floats, return PAIR(f((i64)a) ^ f((u32)b), f(D(c))) ^ d(b) ^ d(F(a)))
FUNCTION(to_integers, return (__builtin_fabs(D(a)) < 9e18 ? (i64)D(a) : 0) ^ (__builtin_fabsf(F(b)) < 2e9f ? (i32)F(b) : 0))
FUNCTION(halves, return PAIR(h(H(a) + H(b >> 16)) | h(H(a >> 16) * -H(c)) << 16, h(H(b) / H(c))))
FUNCTION(half_fused, return h(__builtin_fmaf16(H(a), H(b), H(c))))
FUNCTION(half_pairs, return h2(H2(a).yx * H2(b)) ^ h2(H2(b) - H2(c).xx))
FUNCTION(half_conversions, return PAIR(h(F(a)) | h(D(b)) << 16, f(H(c >> 16))) ^ h((i16)c))
FUNCTION(half_mixed, return f(__builtin_fmaf(H(a >> 16), H(b), F(c))))

#define DIRECTED(mode)                                                                            \
    FUNCTION(single_rounded_##mode, volatile float x = F(a), y = F(b), z = F(c);                  \
        return f(ROUNDED(mode, float, "v_add_f32 %0, %1, %2", x + y)) * 3                         \
             ^ PAIR(f(ROUNDED(mode, float, "v_mul_f32 %0, %1, %2", x * y)),                       \
                    f(ROUNDED(mode, float, "v_fma_f32 %0, %1, %2, %3", __builtin_fmaf(x, y, z))))) \
    FUNCTION(double_rounded_##mode, volatile double x = D(a), y = D(b), z = D(c);                 \
        return d(ROUNDED(mode, double, "v_add_f64 %0, %1, %2", x + y)) * 3                        \
             ^ d(ROUNDED(mode, double, "v_mul_f64 %0, %1, %2", x * y)) * 5                        \
             ^ d(ROUNDED(mode, double, "v_fma_f64 %0, %1, %2, %3", __builtin_fma(x, y, z))) * 7   \
             ^ f(ROUNDED(mode, float, "v_cvt_f32_f64 %0, %1", x)))
DIRECTED(1)
DIRECTED(2)
DIRECTED(3)
