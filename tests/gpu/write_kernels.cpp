// write_kernels FOLDER REGEX
//
// Plans the main jobs for a card of an H100's size, and writes each kernel's text and its cubin for
// sm_90. It prints a line for each launch: the job, the files' stem, the groups and the kernel.
// scripts/kernel_report.py reads them.
#include <algorithm>
#include <deque>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <regex>

#include "cuda/compiler.hpp"
#include "gpu/fake_device.hpp"

namespace {

using namespace tenon;
using enum DType;
using Dims = std::vector<std::int64_t>;

/// Runs jobs on dense operands.
class Jobs {
 public:
  explicit Jobs(test::FakeDevice& fake) : fake_(fake) {}

  void permute(DType from, DType to, const Dims& shape, const std::vector<int>& order) {
    const Dims source = dense_strides(shape);
    Dims extents;
    Dims reads;
    for (const int axis : order) {
      extents.push_back(shape[axis]);
      reads.push_back(source[axis]);
    }
    fake_.run(&ITransferOps::copy, CopyJob{.shape = shape_of(extents),
                                           .source = strided(from, reads),
                                           .destination = strided(to, dense_strides(extents)),
                                           .stream = &fake_});
  }

  void add(DType dtype, std::int64_t count) {
    const Elements inputs[] = {strided(dtype, {1}), strided(dtype, {1})};
    const Instruction program[] = {{Opcode::load, f32, {}, f32, 0},
                                   {Opcode::load, f32, {}, f32, 1},
                                   {Opcode::add, f32, {0, 1}, f32, 0}};
    fake_.run(&IElementwise::map, MapJob{sizeof(MapJob), fake_.context(), shape_of({count}),
                                         inputs[0], 2, 3, inputs, program});
  }

  void normalize(Normalization kind, std::int64_t count, std::int64_t length) {
    const Elements weight = kind == Normalization::softmax ? Elements{} : strided(bf16, {1});
    fake_.run(
        &INormalize::normalize,
        NormalizeJob{sizeof(NormalizeJob), fake_.context(), kind, rows(count, length), weight, {}});
  }

  void cumsum(std::int64_t count, std::int64_t length) {
    fake_.run(&IReduce::scan, ScanJob{.context = fake_.context(), .rows = rows(count, length)});
  }

  void sum(const Dims& shape, int axis) {
    const Dims strides = dense_strides(shape);
    fake_.run(&IReduce::reduce, ReduceJob{.context = fake_.context(),
                                          .type = f32,
                                          .kept = shape_of({shape[1 - axis]}),
                                          .reduced = shape_of({shape[axis]}),
                                          .input = strided(bf16, {strides[1 - axis]}),
                                          .reduced_strides = keep({strides[axis]}),
                                          .output = strided(bf16, {1})});
  }

  /// The weights of `linear` run in depth, and those of `matmul` along the columns.
  void multiply(std::int64_t height, std::int64_t depth, std::int64_t columns, bool is_linear) {
    const Elements each = strided(bf16, {0});
    fake_.run(&IMatmul::matmul, MatmulJob{sizeof(MatmulJob),
                                          fake_.context(),
                                          f32,
                                          shape_of({1}),
                                          height,
                                          columns,
                                          depth,
                                          {each, depth, 1},
                                          {each, is_linear ? 1 : columns, is_linear ? depth : 1},
                                          {},
                                          {each, columns, 1}});
  }

  void multiply_quantized(QuantFormat format, std::int64_t depth, std::int64_t columns) {
    const QuantizedMatrix weight{format, &fake_, 0, row_bytes_of(format, depth), columns, depth};
    fake_.run(&IQuantized::quantized_linear, QuantizedLinearJob{.context = fake_.context(),
                                                                .rows = 1,
                                                                .weight = weight,
                                                                .input = strided(f32, {0, depth}),
                                                                .bias = {},
                                                                .output = strided(f32, {0, 0})});
  }

  /// One token of 32 heads of 64 features, which share 8 heads of a cache.
  void decode(std::int64_t keys) {
    const Matrices queries{strided(f32, {256, 64}), 0, 1};
    const Matrices cache{strided(f16, {64 * keys, 0}), 64, 1};
    fake_.run(&IAttention::attention, AttentionJob{.context = fake_.context(),
                                                   .batch = shape_of({8, 4}),
                                                   .queries = 1,
                                                   .keys = keys,
                                                   .features = 64,
                                                   .value_features = 64,
                                                   .query = queries,
                                                   .key = cache,
                                                   .value = cache,
                                                   .mask = {},
                                                   .output = queries,
                                                   .device_past = {}});
  }

 private:
  static Dims dense_strides(const Dims& shape) {
    Dims strides(shape.size(), 1);
    for (std::size_t i = shape.size() - 1; i > 0; --i) strides[i - 1] = strides[i] * shape[i];
    return strides;
  }

  const std::int64_t* keep(const Dims& dims) { return kept_.emplace_back(dims).data(); }
  JobShape shape_of(const Dims& dims) { return {static_cast<int>(dims.size()), keep(dims)}; }
  Elements strided(DType dtype, const Dims& strides) { return {dtype, &fake_, 0, keep(strides)}; }
  Rows rows(std::int64_t count, std::int64_t length) {
    return {count, length, strided(bf16, {length}), strided(bf16, {length})};
  }

  test::FakeDevice& fake_;
  std::deque<Dims> kept_;
};

/// Calls `report` after each job. Operands are bf16, unless a name says otherwise.
void run_jobs(Jobs jobs, const std::function<void(const std::string&)>& report) {
  using std::to_string;
  for (const auto& [from, to] :
       {std::pair{f32, bf16}, {f32, i8}, {f32, u16}, {bf16, i32}, {f64, f32}}) {
    jobs.permute(from, to, {1 << 26}, {0});
    report(std::string("convert ").append(name_of(from)).append(" to ").append(name_of(to)));
  }
  jobs.add(bf16, 1 << 26);
  report("add");
  for (const std::int64_t side : {4096, 4099}) {
    const std::string square = ' ' + to_string(side) + 'x' + to_string(side);
    jobs.permute(bf16, bf16, {side, side}, {1, 0});
    report("transpose" + square);
    jobs.normalize(Normalization::softmax, side, side);
    report("softmax" + square);
    jobs.normalize(Normalization::layer_norm, side, side);
    report("layer_norm" + square);
    jobs.cumsum(side, side);
    report("cumsum" + square);
    for (const int axis : {0, 1}) {
      jobs.sum({side, side}, axis);
      report("sum over axis " + to_string(axis) + square);
    }
    for (const bool is_linear : {true, false}) {
      jobs.multiply(1, side, side, is_linear);
      report((is_linear ? "linear, 1 by" : "matmul, 1 by") + square);
    }
  }
  jobs.permute(f32, f32, {24, 20, 36, 44, 12}, {4, 3, 2, 1, 0});
  report("permute f32 24x20x36x44x12, reversed");
  jobs.permute(f32, f32, {23, 19, 37, 41, 29}, {1, 4, 0, 3, 2});
  report("permute f32 23x19x37x41x29 to 1 4 0 3 2");
  jobs.normalize(Normalization::softmax, 1, 128'256);
  report("softmax 1x128256");
  for (const auto& [depth, columns] : {std::pair{768, 768}, {768, 2304}, {3072, 768}}) {
    for (const bool is_linear : {true, false}) {
      jobs.multiply(1, depth, columns, is_linear);
      report((is_linear ? "linear, 1 by " : "matmul, 1 by ") + to_string(depth) + 'x' +
             to_string(columns));
    }
  }
  jobs.multiply_quantized(QuantFormat::q4_k, 2048, 2048);
  report("linear, 1 by q4_k 2048x2048");
  jobs.multiply(4096, 4096, 4096, true);
  report("linear, 4096 by 4096x4096");
  jobs.decode(4096);
  report("attention, 1 query by 4096 keys");
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: write_kernels FOLDER REGEX");
  const std::filesystem::path folder = argv[1];
  const std::regex filter(argv[2]);
  const cuda_hip::Compiler compiler = cuda::find_nvrtc(CUDA_MAJOR, 90);
  test::FakeDevice fake({.specialise_after = 0});
  run_jobs(Jobs(fake), [&](const std::string& job) {
    for (const test::FakeDevice::Launch& launch : std::exchange(fake.launches, {})) {
      if (!std::regex_search(job, filter)) continue;
      const auto found =
          std::ranges::find(fake.programs, launch.kernel, &gpu::Program::description);
      const std::string stem = (folder / std::to_string(found - fake.programs.begin())).string();
      if (!std::filesystem::exists(stem + ".c")) {
        std::ofstream(stem + ".c") << gpu::with_prelude(*found, found->group_size, "").text;
        std::ofstream(stem + ".cubin", std::ios::binary)
            << compiler.compile(gpu::with_prelude(*found, found->group_size, compiler.prelude()));
      }
      std::cout << job << '\t' << stem << '\t' << launch.groups << '\t' << launch.kernel << '\n';
    }
  });
} catch (const gpu::CompileError& error) {
  std::cerr << error.what() << '\n' << error.log << '\n';
  return 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
