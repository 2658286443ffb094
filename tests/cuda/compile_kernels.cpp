// Has the real NVRTC compile each family of kernels for several architectures. It needs no GPU.
#include <nvrtc.h>

#include <filesystem>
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

std::string compile(const cuda_hip::Compiler& compiler, const gpu::Program& program) {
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
    const cuda_hip::Compiler compiler = cuda::find_nvrtc(major, architecture);
    const bool is_known = architecture < 100 || major * 100 + minor >= 1208;
    // The ops' generic kernels take the most time, and have nothing that needs a newer card.
    for (const gpu::Program& program :
         test::every_program(architecture == 75 ? std::numeric_limits<std::int64_t>::max() : 0)) {
      entries.insert(program.entry);
      std::cout << compiler.identity() << ": " << program.description << std::endl;
      require(compile(compiler, program).starts_with("\177ELF") == is_known, "a cubin, if known");
    }
  }
  for (const auto& file : std::filesystem::directory_iterator(KERNELS_FOLDER)) {
    const std::string name = file.path().stem().string();
    require(file.path().extension() != ".c" || entries.contains("tenon_" + name),
            "a job for the kernel " + name + " in op_programs.cpp");
  }
}

/// A card that is newer than NVRTC gets PTX, which also shows what the kernels became.
void check_ptx(int major) {
  const cuda_hip::Compiler compiler = cuda::find_nvrtc(major + 1, 999);
  const std::string conversion = compile(compiler, test::copy_programs()[2]);
  for (const char* part : {"ld.global.nc.v4", "st.global.v4", "cvt.rn.satfinite.e4m3x2.f32"}) {
    require_part(conversion, part);
  }
  require(conversion.find(".local") == std::string::npos, "packets to stay in registers");
  require_part(compile(compiler, test::copy_programs()[3]), ".shared");
}

void check_op_ptx(int major) {
  const cuda_hip::Compiler compiler = cuda::find_nvrtc(major + 1, 999);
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
  require_part(error_of([&] { cuda::find_nvrtc(major, 30); }), "cannot compile for sm_30");
  const std::string error = error_of([&] {
    compile(cuda::find_nvrtc(major, 90), {"broken", "a broken kernel", "missing_type name;"});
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
