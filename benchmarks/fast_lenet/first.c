/* The first block: a plain convolution of grey images, which need no gradient. */

#include "lanes.h"

/* Channels at a time, forward and back. Their sums must stay in registers: 32 of 16 lanes, or 16 of 8. */
enum { AHEAD = LANES == 16 ? 5 : 2, AT_ONCE = KERNEL == 5 ? AHEAD : LANES / 8 };

typedef float Kernel[OUT][KERNEL][KERNEL];

void forward(int blocks, Input *x, Kernel w, Bias bias, Output *y, Winners *winners) {
    EACH(b, blocks) EACH(i, POOLED) for (int o = 0; o < OUT; o += AHEAD) EACH(j, POOLED) {
        Floats windows[AHEAD][4] = {};
        EACH(u, KERNEL) UNROLLED(v, KERNEL) UNROLLED(k, AHEAD) UNROLLED(corner, 4)
            windows[k][corner] += w[o + k][u][v] * x[b][0][2 * i + corner / 2 + u][2 * j + corner % 2 + v];
        UNROLLED(k, AHEAD) pool(y[b], winners[b], bias, o + k, i, j, windows[k]);
    }
}

void backward(int blocks, Input *x, Kernel w, Bias bias, Output *dy, Winners *winners,
              Input *unused, Kernel dw, Bias dbias) {
    Floats dw_lanes[OUT][KERNEL][KERNEL] = {};
    for (int o = 0; o < OUT; o += AT_ONCE) EACH(i, WIDE) {
        Floats dbias_lanes[AT_ONCE][WIDE] = {};
        EACH(b, blocks) {
            Floats dout[WIDE][AT_ONCE];
            EACH(k, AT_ONCE) UNROLLED(j, WIDE)
                dbias_lanes[k][j] += dout[j][k] = unpool(dy[b], winners[b], o + k, i, j);
            EACH(u, KERNEL) {
                Floats sums[AT_ONCE][KERNEL] = {};
                EACH(j, WIDE) UNROLLED(v, KERNEL) UNROLLED(k, AT_ONCE)
                    sums[k][v] += dout[j][k] * x[b][0][i + u][j + v];
                UNROLLED(k, AT_ONCE) UNROLLED(v, KERNEL) dw_lanes[o + k][u][v] += sums[k][v];
            }
        }
        EACH(k, AT_ONCE) EACH(j, WIDE) dbias[o + k][i][j] = total(dbias_lanes[k][j]);
    }
    EACH(o, OUT) EACH(u, KERNEL) EACH(v, KERNEL) dw[o][u][v] = total(dw_lanes[o][u][v]);
}
