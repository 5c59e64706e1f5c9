// Kernels that need many registers, for the cap at which spills begin. Each works `n` times on at most 1 MiB of `data`.
//
// Built with nvcc 13.0: nvcc -arch=sm_90 -ptx spills.cu
#define KERNEL extern "C" __global__ void
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
#define REPEAT(round) _Pragma("unroll 1") for (int round = 0; round < n; round++)

// Each thread holds SIDE x SIDE sums of a matrix product.
template <int SIDE, class T> __device__ void product(T *data, int n) {
    __shared__ T a[4][256], b[4][256];
    T sum[SIDE][SIDE] = {};
    int t = threadIdx.x;
    REPEAT(round) {
        EACH(k, 4) a[k][t] = data[(round * 8 + k) * 256 + t], b[k][t] = data[(round * 8 + k + 4) * 256 + t];
        __syncthreads();
        EACH(k, 4) EACH(i, SIDE) EACH(j, SIDE) sum[i][j] += a[k][t / 16 + 16 * i] * b[k][t % 16 + 16 * j];
        __syncthreads();
    }
    EACH(i, SIDE) EACH(j, SIDE) data[(i * SIDE + j) * 256 + t] = sum[i][j];
}
KERNEL product_f32(float *data, int n) { product<8>(data, n); }
KERNEL product_f64(double *data, int n) { product<5>(data, n); }

// Gaussian elimination without pivoting, again and again on one 6 x 6 matrix.
KERNEL elimination(double *data, int n) {
    double m[6][6];
    data += threadIdx.x;
    EACH(i, 36) m[i / 6][i % 6] = data[i * 256];
    REPEAT(round) EACH(k, 6) {
        double inverse = __frcp_rn((float)m[k][k]);
        EACH(i, 6) if (i > k) {
            m[i][k] *= inverse;
            EACH(j, 6) if (j > k) m[i][j] -= m[i][k] * m[k][j];
        }
    }
    EACH(i, 36) data[i * 256] = m[i / 6][i % 6];
}

// Rounds in the manner of a sponge hash over 5 x 5 words: parities of columns, a permutation, and a step along rows.
KERNEL hash(unsigned long long *data, int n) {
    unsigned long long state[25], moved[25], parity[5];
    auto rotate = [](unsigned long long word, int by) { return word << by | word >> (64 - by); };
    data += threadIdx.x;
    EACH(i, 25) state[i] = data[i * 256];
    REPEAT(round) {
        EACH(x, 5) parity[x] = state[x] ^ state[x + 5] ^ state[x + 10] ^ state[x + 15] ^ state[x + 20];
        EACH(i, 25) moved[i * 7 % 25] = rotate(state[i] ^ parity[(i + 4) % 5] ^ rotate(parity[(i + 1) % 5], 1), 2 * i + 1);
        EACH(i, 25) state[i] = moved[i] ^ (~moved[i / 5 * 5 + (i + 1) % 5] & moved[i / 5 * 5 + (i + 2) % 5]);
        state[0] ^= round;
    }
    EACH(i, 25) data[i * 256] = state[i];
}

// A filter whose 32 taps and last 32 samples stay in registers.
KERNEL filter(float *data, int n) {
    float taps[32], window[32];
    data += threadIdx.x;
    EACH(i, 32) taps[i] = data[i * 256], window[i] = data[(32 + i) * 256];
    REPEAT(round) {
        float sum = 0;
        EACH(i, 32) sum += taps[i] * window[i];
        EACH(i, 31) window[i] = window[i + 1];
        window[31] = data[(64 + round) * 256];
        data[(64 + round) * 256] = sum;
    }
}

// Eight particles on a ring of springs.
KERNEL springs(float *data, int n) {
    float place[8][3], speed[8][3];
    data += threadIdx.x;
    EACH(i, 24) place[i / 3][i % 3] = data[i * 256], speed[i / 3][i % 3] = data[(24 + i) * 256];
    REPEAT(round) {
        EACH(i, 8) {
            float apart[3], square = 1e-6f;
            EACH(d, 3) apart[d] = place[(i + 1) % 8][d] - place[i][d], square += apart[d] * apart[d];
            float pull = 0.01f * (1 - rsqrtf(square));
            EACH(d, 3) speed[i][d] += pull * apart[d], speed[(i + 1) % 8][d] -= pull * apart[d];
        }
        EACH(i, 24) place[i / 3][i % 3] += 0.01f * speed[i / 3][i % 3];
    }
    EACH(i, 24) data[i * 256] = place[i / 3][i % 3], data[(24 + i) * 256] = speed[i / 3][i % 3];
}
