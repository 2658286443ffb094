// hiprtc, on the double of NVRTC. A kernel gets HIP's macros and shuffle in place of CUDA's, and
// the wavefront of its target, whatever Tenon tells it.
#include <nvrtc.h>

#include <algorithm>
#include <string>
#include <vector>

namespace {

struct Program {
  std::string source;
  std::string name;
  nvrtcProgram built = nullptr;
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): hiprtc's names.
extern "C" {

const char* hiprtcGetErrorString(int code) {
  return code == NVRTC_ERROR_COMPILATION ? "HIPRTC_ERROR_COMPILATION"
                                         : "HIPRTC_ERROR_INVALID_OPTION";
}

int hiprtcCreateProgram(Program** program, const char* source, const char* name, int /*count*/,
                        const char** /*headers*/, const char** /*header_names*/) {
  return *program = new Program{source, name}, 0;
}

int hiprtcDestroyProgram(Program** program) {
  nvrtcDestroyProgram(&(*program)->built);
  delete *program;
  return 0;
}

int hiprtcCompileProgram(Program* program, int count, const char** list) {
  const std::vector<std::string> options(list, list + count);
  const auto has = [&](const char* option) { return std::ranges::count(options, option) != 0; };
  const bool is_cdna = has("--offload-arch=gfx90a:sramecc+:xnack-");
  std::string source = "#undef __CUDA_ARCH__\n#define __HIP__ 1\n#define __shfl_xor_sync missing\n";
  source +=
      "#define __shfl_xor cuda_double::shuffle_xor<" + std::to_string(is_cdna ? 64 : 32) + ">\n";
  for (std::string option : options) {
    if (!option.starts_with("-D")) continue;
    std::ranges::replace(option, '=', ' ');
    source += "#define " + option.substr(2) + '\n';
  }
  source += program->source;
  nvrtcCreateProgram(&program->built, source.c_str(), program->name.c_str(), 0, nullptr, nullptr);
  // By default, HIP contracts products and sums.
  if (!has("-ffp-contract=off") || !(is_cdna || has("--offload-arch=gfx1100"))) {
    return NVRTC_ERROR_INVALID_OPTION;
  }
  const char* const translated[] = {
      is_cdna ? "--gpu-architecture=sm_90" : "--gpu-architecture=sm_75", "--fmad=false"};
  return nvrtcCompileProgram(program->built, 2, translated);
}

int hiprtcGetProgramLogSize(Program* program, std::size_t* size) {
  return nvrtcGetProgramLogSize(program->built, size);
}
int hiprtcGetProgramLog(Program* program, char* log) {
  return nvrtcGetProgramLog(program->built, log);
}
int hiprtcGetCodeSize(Program* program, std::size_t* size) {
  return nvrtcGetCUBINSize(program->built, size);
}
int hiprtcGetCode(Program* program, char* code) { return nvrtcGetCUBIN(program->built, code); }

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
