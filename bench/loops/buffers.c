// The loops of buffers.py. Each takes the length of its buffers, then the same arguments.
#include <stdint.h>
#include <stdlib.h>

void axpy(long n, double *out, const double *x, const double *y, double a) {
  for (long i = 0; i < n; i++) out[i] = a * x[i] + y[i];
}

void diffuse(long n, double *out, const double *heat, double rate) {
  for (long i = 1; i < n - 1; i++)
    out[i] = heat[i] + rate * (heat[i - 1] - 2.0 * heat[i] + heat[i + 1]);
}

// The multiplication could trap, so GCC keeps the branch and uses no vectors here.
void leaky_relu(long n, double *out, const double *x, double slope) {
  for (long i = 0; i < n; i++) out[i] = x[i] > 0.0 ? x[i] : slope * x[i];
}

void blend(long n, uint8_t *out, const uint8_t *front, const uint8_t *back, int alpha) {
  for (long i = 0; i < n; i++) out[i] = (front[i] * alpha + back[i] * (255 - alpha)) >> 8;
}

void mix_clipped(long n, int16_t *out, const int16_t *left, const int16_t *right) {
  for (long i = 0; i < n; i++) {
    int sum = left[i] + right[i];
    out[i] = sum < -32768 ? -32768 : sum > 32767 ? 32767 : sum;
  }
}

long distance(long n, const int32_t *first, const int32_t *second) {
  long total = 0;
  for (long i = 0; i < n; i++) total += labs((long)first[i] - second[i]);
  return total;
}
