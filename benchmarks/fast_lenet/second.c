/* The second block: FiLM, a ReLU and a 5 x 5 convolution, whose input's side is a multiple of 4.

   The convolution is Winograd's F(4 x 4, 5 x 5): an 8 x 8 tile d and a transformed kernel u give
   the 4 x 4 outputs A' (u * B' d B) A. */

#include "lanes.h"

enum { TILES = WIDE / 4, AT_ONCE = 10 };

typedef float Film[2][IN]; /* the scales, then the shifts */
typedef float Kernel[64][OUT][IN];
typedef Floats Tile[65]; /* one more than it needs, so that channels do not collide in the cache */

/* For the points 0, 1, -1, 2, -2, 1/2, -1/2 and infinity. */
static const float BT[][8] = {
    {1, 0,    -5.25, 0,     5.25,  0,     -1, 0},
    {0, 1,    1,     -4.25, -4.25, 1,     1,  0},
    {0, -1,   1,     4.25,  -4.25, -1,    1,  0},
    {0, 0.5,  0.25,  -2.5,  -1.25, 2,     1,  0},
    {0, -0.5, 0.25,  2.5,   -1.25, -2,    1,  0},
    {0, 2,    4,     -2.5,  -5,    0.5,   1,  0},
    {0, -2,   4,     2.5,   -5,    -0.5,  1,  0},
    {0, -1,   0,     5.25,  0,     -5.25, 0,  1},
};
static const float AT[][8] = {
    {1, 1, 1,  1, 1,  1,     1,      0},
    {0, 1, -1, 2, -2, 0.5,   -0.5,   0},
    {0, 1, 1,  4, 4,  0.25,  0.25,   0},
    {0, 1, -1, 8, -8, 0.125, -0.125, 1},
};
enum { AS_IT_IS, TRANSPOSED };

/* to = (m from)'. The loops are unrolled, so m's zeros cost nothing. */
INLINE void multiply(Floats *to, int rows, const float m[][8], int order, const Floats *from,
                     int inner, int columns) {
    UNROLLED(j, columns) {
        Floats sums[8] = {};
        UNROLLED(k, inner) UNROLLED(i, rows) {
            float factor = order == TRANSPOSED ? m[k][i] : m[i][k];
            if (factor) sums[i] += factor * from[k * columns + j];
        }
        UNROLLED(i, rows) to[j * rows + i] = sums[i];
    }
}

/* to = m from m', where `to` and `from` are squares of these sides. */
INLINE void transform(Floats *to, int side, const float m[][8], int order, const Floats *from,
                      int from_side) {
    Floats half[64];
    multiply(half, side, m, order, from, from_side, from_side);
    multiply(to, side, m, order, half, from_side, side);
}

static void read_tile(Tile v[IN], Input x, Film film, int row, int column) {
    EACH(c, IN) {
        Floats d[64];
        UNROLLED(i, 8) UNROLLED(j, 8) {
            Floats conditioned = x[c][4 * row + i][4 * column + j] * film[0][c] + film[1][c];
            d[8 * i + j] = only(conditioned > 0, conditioned);
        }
        transform(v[c], 8, BT, AS_IT_IS, d, 8);
    }
}

void forward(int blocks, Input *x, Film film, Kernel u, Bias bias, Output *y, Winners *winners) {
    EACH(b, blocks) EACH(row, TILES) EACH(column, TILES) {
        Tile v[IN], m[AT_ONCE];
        read_tile(v, x[b], film, row, column);
        EACH(o, OUT) {
            if (o % AT_ONCE == 0) EACH(p, 64) {
                Floats sums[AT_ONCE] = {};
                UNROLLED(c, IN) UNROLLED(k, AT_ONCE) sums[k] += u[p][o + k][c] * v[c][p];
                UNROLLED(k, AT_ONCE) m[k][p] = sums[k];
            }
            Floats out[16];
            transform(out, 4, AT, AS_IT_IS, m[o % AT_ONCE], 8);
            UNROLLED(i, 2) UNROLLED(j, 2) {
                const Floats *at = out + 8 * i + 2 * j;
                Floats window[] = {at[0], at[1], at[4], at[5]};
                pool(y[b], winners[b], bias, o, 2 * row + i, 2 * column + j, window);
            }
        }
    }
}

/* The gradients of the parameters, before their lanes are summed. */
static struct {
    Floats film[2][IN], u[64][OUT][IN], bias[OUT][WIDE][WIDE];
} lanes;

static void unpool_tile(Tile dm[OUT], Output dy, Winners winners, int row, int column) {
    EACH(o, OUT) {
        Floats dout[16];
        UNROLLED(i, 4) UNROLLED(j, 4) {
            dout[4 * i + j] = unpool(dy, winners, o, 4 * row + i, 4 * column + j);
            lanes.bias[o][4 * row + i][4 * column + j] += dout[4 * i + j];
        }
        transform(dm[o], 8, AT, TRANSPOSED, dout, 4);
    }
}

/* Adds the gradient at the ReLU's output. */
static void pass_back_tile(Input dx, Tile dm[OUT], Kernel u, int row, int column) {
    Tile dv[IN];
    EACH(p, 64) {
        Floats sums[IN] = {};
        UNROLLED(o, OUT) UNROLLED(c, IN) sums[c] += u[p][o][c] * dm[o][p];
        UNROLLED(c, IN) dv[c][p] = sums[c];
    }
    EACH(c, IN) {
        Floats dd[64];
        transform(dd, 8, BT, TRANSPOSED, dv[c], 8);
        UNROLLED(i, 8) UNROLLED(j, 8) dx[c][4 * row + i][4 * column + j] += dd[8 * i + j];
    }
}

static void pass_back_film(Input dx, Input x, Film film) {
    EACH(c, IN) EACH(i, SIDE) EACH(j, SIDE) {
        Floats passed = only(x[c][i][j] * film[0][c] + film[1][c] > 0, dx[c][i][j]);
        lanes.film[0][c] += passed * x[c][i][j];
        lanes.film[1][c] += passed;
        dx[c][i][j] = passed * film[0][c];
    }
}

void backward(int blocks, Input *x, Film film, Kernel u, Bias bias, Output *dy, Winners *winners,
              Input *restrict dx, Film dfilm, Kernel du, Bias dbias) {
    static Tile v[TILES][IN], dm[TILES][OUT];
    memset(&lanes, 0, sizeof lanes);
    EACH(b, blocks) {
        memset(dx[b], 0, sizeof(Input));
        EACH(row, TILES) {
            EACH(t, TILES) {
                read_tile(v[t], x[b], film, row, t);
                unpool_tile(dm[t], dy[b], winners[b], row, t);
                pass_back_tile(dx[b], dm[t], u, row, t);
            }
            EACH(p, 64) EACH(o, OUT) UNROLLED(c, IN) {
                Floats sum = {};
                UNROLLED(t, TILES) sum += dm[t][o][p] * v[t][c][p];
                lanes.u[p][o][c] += sum;
            }
        }
        pass_back_film(dx[b], x[b], film);
    }
    EACH(k, 2) EACH(c, IN) dfilm[k][c] = total(lanes.film[k][c]);
    EACH(p, 64) EACH(o, OUT) EACH(c, IN) du[p][o][c] = total(lanes.u[p][o][c]);
    EACH(o, OUT) EACH(i, WIDE) EACH(j, WIDE) dbias[o][i][j] = total(lanes.bias[o][i][j]);
}
