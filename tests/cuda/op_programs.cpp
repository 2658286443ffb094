#include "op_programs.hpp"

#include "gpu/fake_device.hpp"

namespace tenon::test {
namespace {

gpu::Program copy_program(const char* name, DType from, DType to, int read_lanes, int lanes,
                          int rank, std::initializer_list<gpu::Constant> more) {
  const gpu::KernelSpec spec{name,
                             gpu::KernelSpec::generic,
                             {{"FROM", from},
                              {"TO", to},
                              {"CLAMP", 0},
                              {"READ_LANES", read_lanes},
                              {"LANES", lanes},
                              {"RANK", rank}}};
  return gpu::program_of(spec.specialised_for(more));
}

}  // namespace

std::vector<gpu::Program> copy_programs() {
  using enum DType;
  return {gpu::program_of({"copy", gpu::KernelSpec::generic, {}}),
          gpu::program_of({"fill", gpu::KernelSpec::generic, {}}),
          copy_program("copy", bf16, f8_e4m3, 16, 16, 1, {}),
          copy_program("transpose", f32, bf16, 4, 8, 2,
                       {{"TILE", 64},
                        {"SOURCE_BITS", 32},
                        {"COLUMN_RANK", 1},
                        {"ROW_RANK", 1},
                        {"SHIFTED", 0},
                        {"PEELED", 0}}),
          copy_program("copy", u8, f32, 1, 8, 3, {{"SPANS_ROWS", 1}})};
}

std::vector<gpu::Program> op_programs(std::int64_t specialise_after) {
  using enum DType;
  FakeDevice fake({specialise_after});
  const JobContext context = fake.context();
  const auto run = [&](auto method, const auto& job) { fake.run(method, job); };

  static constexpr std::int64_t side = 4096;
  static constexpr std::int64_t square[] = {side, side};
  static constexpr std::int64_t dense[] = {side, 1};
  static constexpr std::int64_t by_row[] = {1, 0};
  const auto matrix = [&](DType dtype) { return Elements{dtype, &fake, 0, dense}; };
  const Rows rows{side, side, matrix(bf16), matrix(bf16)};

  const Elements inputs[] = {matrix(bf16), matrix(f32)};
  const Instruction program[] = {
      {Opcode::load, f32, {}, f32, 0},         {Opcode::load, f32, {}, f32, 1},
      {Opcode::multiply, f32, {0, 1}, f32, 0}, {Opcode::constant, f32, {}, f32, 0},
      {Opcode::add, f32, {2, 3}, f32, 0},
  };
  run(&IElementwise::map, MapJob{sizeof(MapJob),
                                 context,
                                 {2, square},
                                 matrix(bf16),
                                 2,
                                 std::ssize(program),
                                 inputs,
                                 program});
  run(&IReduce::reduce, ReduceJob{sizeof(ReduceJob),
                                  context,
                                  Reduction::argmax,
                                  f32,
                                  {1, square},
                                  {1, square},
                                  matrix(f16),
                                  dense + 1,
                                  matrix(i64)});
  run(&IReduce::scan, ScanJob{.context = context, .rows = rows});
  run(&IReduce::top, TopJob{sizeof(TopJob),
                            context,
                            {2, 16 * side, matrix(f32), matrix(f32)},
                            50,
                            true,
                            matrix(i64)});
  run(&INormalize::normalize,
      NormalizeJob{sizeof(NormalizeJob), context, Normalization::softmax, rows, {}, {}});
  run(&IGenerate::generate,
      GenerateJob{sizeof(GenerateJob), context, Sequence::normal, f32, side, matrix(bf16)});
  run(&IIndex::index, IndexJob{sizeof(IndexJob),
                               context,
                               true,
                               {2, square},
                               matrix(bf16),
                               {i64, &fake, 0, by_row},
                               matrix(bf16),
                               side,
                               side});
  for (const std::int64_t height : {std::int64_t{2}, side}) {
    run(&IMatmul::matmul, MatmulJob{sizeof(MatmulJob),
                                    context,
                                    f32,
                                    {1, by_row},
                                    height,
                                    side,
                                    side,
                                    {matrix(bf16), side, 1},
                                    {matrix(f8_e4m3), 1, side},
                                    {},
                                    {matrix(bf16), side, 1}});
  }
  // Odd sizes, whose packets are shifted or peeled.
  static constexpr std::int64_t odd = side + 3;
  static constexpr std::int64_t odd_square[] = {odd, odd};
  static constexpr std::int64_t odd_dense[] = {odd, 1};
  static constexpr std::int64_t odd_turned[] = {1, odd};
  const Elements ragged{bf16, &fake, 0, odd_dense};
  const Elements across{bf16, &fake, 0, odd_turned};
  if (specialise_after == 0) {
    run(&ITransferOps::copy,
        CopyJob{
            .shape = {2, odd_square}, .source = across, .destination = ragged, .stream = &fake});
  }
  run(&INormalize::normalize, NormalizeJob{sizeof(NormalizeJob),
                                           context,
                                           Normalization::layer_norm,
                                           {1, 16 * side + 3, ragged, ragged},
                                           matrix(f32),
                                           {}});
  run(&IReduce::reduce, ReduceJob{sizeof(ReduceJob),
                                  context,
                                  Reduction::mean,
                                  f32,
                                  {1, odd_square},
                                  {1, odd_square},
                                  across,
                                  odd_dense,
                                  across});
  run(&IMatmul::matmul, MatmulJob{sizeof(MatmulJob),
                                  context,
                                  f32,
                                  {1, by_row},
                                  1,
                                  odd,
                                  odd,
                                  {ragged, odd, 1},
                                  {ragged, 1, odd},
                                  {},
                                  {ragged, odd, 1}});
  // Between them: wide and narrow loads, a mask of high bits, and a table of levels.
  for (const QuantFormat format : {QuantFormat::q4_k, QuantFormat::q5_0, QuantFormat::mxfp4}) {
    const QuantizedMatrix blocks{format, &fake, 0, row_bytes_of(format, side), side, side};
    run(&IQuantized::dequantize, DequantizeJob{.context = context,
                                               .input = blocks,
                                               .rows = side,
                                               .indices = {},
                                               .output = matrix(bf16)});
    run(&IQuantized::quantized_linear, QuantizedLinearJob{.context = context,
                                                          .rows = 1,
                                                          .weight = blocks,
                                                          .input = matrix(f32),
                                                          .bias = {},
                                                          .output = matrix(f32)});
  }
  // A step of decoding, whose keys are split.
  static constexpr std::int64_t heads[] = {2, 4};
  static constexpr std::int64_t of_queries[] = {512, 128};
  static constexpr std::int64_t of_cache[] = {128 * side, 0};
  const Matrices queries{{f32, &fake, 0, of_queries}, 0, 1};
  const Matrices cache{{f16, &fake, 0, of_cache}, 128, 1};
  run(&IAttention::attention, AttentionJob{.context = context,
                                           .batch = {2, heads},
                                           .queries = 1,
                                           .keys = side,
                                           .features = 128,
                                           .value_features = 128,
                                           .query = queries,
                                           .key = cache,
                                           .value = cache,
                                           .mask = {{boolean, &fake, 0, of_cache}, 0, 1},
                                           .output = queries,
                                           .softcap = 50,
                                           .window = side,
                                           .device_past = {i32, &fake}});
  run(&IAttention::rope, RopeJob{.context = context,
                                 .shape = {2, square},
                                 .input = matrix(bf16),
                                 .positions = {i64, &fake, 0, by_row},
                                 .frequencies = {f32, &fake, 0, by_row},
                                 .output = matrix(bf16)});
  const AxisWindows windows{side, side, 2, 1, matrix(i64), matrix(f32)};
  run(&IImage::resample,
      ResampleJob{sizeof(ResampleJob), context, 1, 1, windows, windows, matrix(u8), matrix(u8)});
  return fake.programs;
}

std::vector<gpu::Program> every_program(std::int64_t specialise_after) {
  std::vector<gpu::Program> all = op_programs(specialise_after);
  for (const gpu::Program& program : copy_programs()) all.push_back(program);
  return all;
}

}  // namespace tenon::test
