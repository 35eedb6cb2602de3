// The products of one training step of an MLP, each as one call of oneDNN on whole matrices.
// Usage: onednn_layers BATCH WIDTH WIDTH... Prints the seconds for them all.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <oneapi/dnnl/dnnl.hpp>
#include <string>

namespace {

using Tag = dnnl::memory::format_tag;

double time_product(long m, long n, long k, Tag left, Tag right) {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const auto matrix = [](long rows, long columns, Tag layout) {
    dnnl::memory memory({{rows, columns}, dnnl::memory::data_type::f32, layout}, engine);
    std::fill_n(static_cast<float*>(memory.get_data_handle()), rows * columns, 0.37F);
    return memory;
  };
  const dnnl::memory a = matrix(m, k, left);
  const dnnl::memory b = matrix(k, n, right);
  const dnnl::memory c = matrix(m, n, Tag::ab);
#if DNNL_VERSION_MAJOR >= 3
  const dnnl::matmul product({engine, a.get_desc(), b.get_desc(), c.get_desc()});
#else
  const dnnl::matmul product({{a.get_desc(), b.get_desc(), c.get_desc()}, engine});
#endif
  const dnnl::stream stream(engine);
  double least = 1e9;
  for (int round = 0; round < 2; ++round) {
    const auto start = std::chrono::steady_clock::now();
    product.execute(stream, {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}});
    least = std::min(least, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return least;
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc < 4) return 2;
  const long batch = std::stol(argv[1]);
  double seconds = 0;
  for (int layer = 2; layer + 1 < argc; ++layer) {
    const long inputs = std::stol(argv[layer]);
    const long outputs = std::stol(argv[layer + 1]);
    seconds += time_product(batch, outputs, inputs, Tag::ab, Tag::ba);
    seconds += time_product(outputs, inputs, batch, Tag::ba, Tag::ab);
    if (layer > 2) seconds += time_product(batch, inputs, outputs, Tag::ab, Tag::ab);
  }
  std::printf("%g\n", seconds);
}
