// Has the real NVRTC compile each family of kernels for several architectures. It needs no GPU.
#include <iostream>
#include <limits>
#include <set>
#include <stdexcept>
#include <vector>

#include "cuda/compiler.hpp"
#include "gpu/source.hpp"
#include "op_programs.hpp"

namespace {

using namespace tenon;
using enum DType;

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

/// Between them, they have every kernel that copies, and every instruction of the prelude.
std::vector<gpu::Program> programs() {
  return {gpu::program_of({"copy", gpu::KernelSpec::generic, {}}),
          gpu::program_of({"fill", gpu::KernelSpec::generic, {}}),
          copy_program("copy", bf16, f8_e4m3, 16, 16, 1, {}),
          copy_program("transpose", f32, bf16, 4, 8, 2, {{"TILE", 64}, {"SOURCE_BITS", 32}}),
          copy_program("copy", u8, f32, 1, 8, 3, {{"SPANS_ROWS", 1}})};
}

std::string compile(const cuda::Compiler& compiler, const gpu::Program& program) {
  try {
    return compiler.compile(gpu::with_prelude(program, program.group_size, compiler.prelude()));
  } catch (const gpu::CompileError& error) {
    throw std::runtime_error(error.what() + ('\n' + error.log));
  }
}

void require(bool holds, const std::string& expected) {
  if (!holds) throw std::logic_error("expected " + expected);
}

void require_part(const std::string& text, const std::string& part) {
  require(text.find(part) != std::string::npos, part + " in:\n" + text);
}

template <class Call>
std::string error_of(Call call) try {
  return call(), "no error";
} catch (const std::runtime_error& error) {
  return error.what();
}

void check_architectures(int major, int minor) {
  std::set<std::string> entries;
  for (const int architecture : {75, 90, 100}) {
    const cuda::Compiler compiler = cuda::Compiler::find(major, architecture);
    const bool is_known = architecture < 100 || major * 100 + minor >= 1208;
    // The ops' generic kernels take the most time, and have nothing that needs a newer card.
    std::vector<gpu::Program> all =
        test::op_programs(architecture == 75 ? std::numeric_limits<std::int64_t>::max() : 0);
    for (const gpu::Program& program : programs()) all.push_back(program);
    for (const gpu::Program& program : all) {
      entries.insert(program.entry);
      std::cout << compiler.identity() << ": " << program.description << std::endl;
      require(compile(compiler, program).starts_with("\177ELF") == is_known, "a cubin, if known");
    }
  }
  require(entries.size() == 19, "every kernel");
}

/// A card that is newer than NVRTC gets PTX, which also shows what the kernels became.
void check_ptx(int major) {
  const cuda::Compiler compiler = cuda::Compiler::find(major + 1, 999);
  const std::string conversion = compile(compiler, programs()[2]);
  for (const char* part : {"ld.global.nc.v4", "st.global.v4", "cvt.rn.satfinite.e4m3x2.f32"}) {
    require_part(conversion, part);
  }
  require(conversion.find(".local") == std::string::npos, "packets to stay in registers");
  require_part(compile(compiler, programs()[3]), ".shared");
}

void check_op_ptx(int major) {
  const cuda::Compiler compiler = cuda::Compiler::find(major + 1, 999);
  for (const gpu::Program& program : test::op_programs(0)) {
    const auto is = [&](std::string_view name) { return program.entry.ends_with(name); };
    if (!is("map") && !is("normalize") && !is("few_rows") && !is("attention")) continue;
    const std::string ptx = compile(compiler, program);
    const auto lacks = [&](const char* part) { return ptx.find(part) == std::string::npos; };
    require(lacks(".local") && lacks(".f64"), "f32 in registers, in " + program.description);
    require_part(ptx, ".v4.");
    is("map") ? require(lacks("fma"), "no contraction") : require_part(ptx, "shfl.sync.bfly");
  }
}

void check_errors(int major) {
  require_part(error_of([&] { cuda::Compiler::find(major, 30); }), "cannot compile for sm_30");
  const std::string error = error_of([&] {
    compile(cuda::Compiler::find(major, 90), {"broken", "a broken kernel", "missing_type name;"});
  });
  require_part(error, "nvrtcCompileProgram of a broken kernel: NVRTC_ERROR_COMPILATION");
  require_part(error, "missing_type");
}

}  // namespace

int main() try {
  int major = 0;
  int minor = 0;
  require(nvrtcVersion(&major, &minor) == NVRTC_SUCCESS, "NVRTC's version");
  check_architectures(major, minor);
  check_ptx(major);
  check_op_ptx(major);
  check_errors(major);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
