// What `spillway simulate heat` is compared with: the same steps as a plain OpenMP loop over two arrays.
// Usage: plain_heat CELLS_ALONG_AN_EDGE STEPS. Prints the seconds for a step, and the last value of the first cell.
#include <sys/mman.h>

#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <utility>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const long n = std::stol(argv[1]);
  const long steps = std::stol(argv[2]);
  constexpr long kMargin = 16;  // Holds the ghost cells, and keeps rows aligned.
  const long stride = n + kMargin;
  const size_t bytes = (2 * n * n * stride + 3 * kMargin) * sizeof(float);
  void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return 1;
  madvise(memory, bytes, MADV_HUGEPAGE);
  float* now = static_cast<float*>(memory) + kMargin;
  float* next = now + n * n * stride + kMargin;
  const auto row = [=](float* field, long z, long y) { return field + ((z + n) % n * n + (y + n) % n) * stride; };
  const auto wave = [=](long i) { return std::cos(M_PI * static_cast<double>(2 * i + 1) / static_cast<double>(n)); };

#pragma omp parallel for collapse(2)
  for (long z = 0; z < n; ++z) {
    for (long y = 0; y < n; ++y) {
      const double peak = 10 * wave(y) * wave(z);
      for (long x = -1; x <= n; ++x) row(now, z, y)[x] = row(next, z, y)[x] = static_cast<float>(20 + peak * wave(x));
    }
  }

  const auto start = std::chrono::steady_clock::now();
  for (long step = 0; step < steps; ++step, std::swap(now, next)) {
#pragma omp parallel for collapse(2)
    for (long z = 0; z < n; ++z) {
      for (long y = 0; y < n; ++y) {
        const float* const t = row(now, z, y);
        const float* const south = row(now, z, y - 1);
        const float* const north = row(now, z, y + 1);
        const float* const below = row(now, z - 1, y);
        const float* const above = row(now, z + 1, y);
        float* const out = row(next, z, y);
#pragma omp simd
        for (long x = 0; x < n; ++x) {
          out[x] = t[x] + 0.125F * ((t[x - 1] + t[x + 1]) + (south[x] + north[x]) + (below[x] + above[x]) - 6 * t[x]);
        }
        out[-1] = out[n - 1];
        out[n] = out[0];
      }
    }
  }
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  std::printf("%g %.7g\n", seconds.count() / static_cast<double>(steps), now[0]);
}
