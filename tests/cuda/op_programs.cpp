#include "op_programs.hpp"

#include "gpu/compute/compute.hpp"
#include "gpu/stream.hpp"

namespace tenon::test {
namespace {

/// All that the ops need around them. It keeps their programs, and runs nothing.
class Surroundings final : public gpu::Driver, public gpu::Stream, public IHost, public IScratch {
 public:
  mutable std::vector<gpu::Program> programs;

 private:
  struct Idle final : gpu::Kernel {
    using Kernel::Kernel;
    void queue(IStream& /*stream*/, std::uint32_t /*groups*/, std::span<void* const> /*buffers*/,
               std::span<const std::byte> /*arguments*/) override {}
  };

  gpu::Abilities abilities() const override { return {true, true, 1024, 132}; }
  int alignment_of(void* /*memory*/) const override { return 16; }
  std::string_view prelude() const override { return {}; }
  std::string identity() const override { return {}; }
  std::unique_ptr<gpu::Kernel> compile(const gpu::Program& program,
                                       std::string* /*binary*/) const override {
    return std::make_unique<Idle>(programs.emplace_back(program).group_size);
  }
  std::unique_ptr<gpu::Kernel> load(const gpu::Program& /*program*/,
                                    const std::string& /*binary*/) const override {
    return nullptr;
  }

  void* extension(const char* /*name*/, std::uint32_t /*version*/) noexcept override {
    return nullptr;
  }
  void watch_indices(const std::function<void(void*)>& launch) override { launch(nullptr); }
  void do_synchronize() override {}
  IEvent* do_record(bool /*timed*/) override { return nullptr; }
  bool try_wait(IEvent& /*event*/) override { return false; }

  Status register_backend(IBackend* /*backend*/, Message* /*message*/) noexcept override {
    return Status::declined;
  }
  void log(LogLevel /*level*/, const char* /*text*/) noexcept override {}
  const char* cache_folder() noexcept override { return ""; }

  Status allocate(std::uint64_t /*bytes*/, void** handle, Message* /*message*/) noexcept override {
    *handle = this;
    return Status::ok;
  }
};

}  // namespace

std::vector<gpu::Program> op_programs(std::int64_t specialise_after) {
  using enum DType;
  Surroundings around;
  gpu::KernelCache kernels(around, around, "");
  gpu::Compute compute(kernels, specialise_after);
  const JobContext context{&around, &around};
  const auto run = [&]<class Job>(auto method, const Job& job) {
    plugin::Reply reply;
    const Status status = (compute.*method)(&job, reply.message());
    if (status != Status::ok) reply.raise(status);
  };

  static constexpr std::int64_t side = 4096;
  static constexpr std::int64_t square[] = {side, side};
  static constexpr std::int64_t dense[] = {side, 1};
  static constexpr std::int64_t by_row[] = {1, 0};
  const auto matrix = [&](DType dtype) { return Elements{dtype, &around, 0, dense}; };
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
                               false,
                               {2, square},
                               matrix(bf16),
                               {i64, &around, 0, by_row},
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
  return around.programs;
}

}  // namespace tenon::test
