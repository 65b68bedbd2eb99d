/* What LeNet's two blocks share. Each is a convolution and a 2 x 2 max-pool.

   LeNet has too few channels to fill a vector register, so here each lane holds one image. The
   compiler is given the LANES, the channels IN and OUT, and the input's SIDE and the KERNEL's. */

#include <string.h>

enum { WIDE = SIDE - KERNEL + 1, POOLED = WIDE / 2 };

typedef float Floats __attribute__((vector_size(4 * LANES)));
typedef int Ints __attribute__((vector_size(4 * LANES)));

typedef Floats Input[IN][SIDE][SIDE];
typedef float Bias[OUT][WIDE][WIDE];
typedef Floats Output[OUT][POOLED][POOLED];
typedef Ints Winners[OUT][POOLED]; /* two bits for each output of a row: its window's best corner */
_Static_assert(POOLED <= 16, "a row's winners must fit in an int");

#define EACH(i, count) for (int i = 0; i < (count); i++)
#define UNROLLED(i, count) _Pragma("GCC unroll 32") EACH(i, count)
#define INLINE static inline __attribute__((always_inline))

INLINE Floats only(Ints where, Floats values) { return (Floats)(where & (Ints)values); }

INLINE float total(Floats lanes) {
    float sum = 0;
    EACH(lane, LANES) sum += lanes[lane];
    return sum;
}

/* Adds the bias to the window at (i, j) of channel o, and keeps the largest corner. */
INLINE void pool(Output y, Winners winners, Bias bias, int o, int i, int j, const Floats window[4]) {
    Floats best = window[0] + bias[o][2 * i][2 * j];
    Ints winner = {};
    UNROLLED(corner, 4) {
        Floats value = window[corner] + bias[o][2 * i + corner / 2][2 * j + corner % 2];
        Ints wins = value > best;
        best = (Floats)((wins & (Ints)value) | (~wins & (Ints)best));
        winner = (wins & corner) | (~wins & winner);
    }
    y[o][i][j] = best;
    winners[o][i] |= winner << 2 * j;
}

/* The gradient at the convolution's pixel (i, j) of channel o. */
INLINE Floats unpool(Output dy, Winners winners, int o, int i, int j) {
    Ints winner = winners[o][i / 2] >> 2 * (j / 2) & 3;
    return only(winner == 2 * (i % 2) + j % 2, dy[o][i / 2][j / 2]);
}
