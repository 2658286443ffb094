// The double of NVRTC. The host compiler makes a shared library of each program, whose name must be
// that of its kernel. Libraries are kept in KERNELS_FOLDER, so that each is made once.
#include <cuda.h>
#include <nvrtc.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

// NOLINTNEXTLINE(readability-identifier-naming): what an nvrtcProgram points to.
struct _nvrtcProgram {
  std::string source;
  std::string log{};
  std::string image{};
};

namespace {

namespace fs = std::filesystem;

constexpr int architectures[] = {70, 75, 90};

/// Turns `asm("text" : "=r"(result) : "f"(operand))` into a call of language.hpp's `ptx`.
constexpr const char* translate_asm =
    R"(sed -E '/\basm\(/ { s/\basm\(/cuda_double::ptx(/; s/: "=?[a-z]"\(/, (/g }')";

/// Changes with what every kernel is built from.
std::size_t fingerprint() {
  std::ostringstream text;
  text << COMPILER << std::ifstream(SOURCE_FOLDER "/language.hpp").rdbuf()
       << std::ifstream(SOURCE_FOLDER "/kernel_abi.hpp").rdbuf();
  return std::hash<std::string>()(text.str());
}

bool build(const std::string& source, const std::string& library, std::string& log) {
  const std::string scratch = library + '.' + std::to_string(gettid());
  std::ofstream(scratch + ".cu") << source;
  const std::string command = translate_asm + (" '" + scratch + ".cu' | " COMPILER) +
                              " -include '" SOURCE_FOLDER "/language.hpp' -x c++ - -o '" + scratch +
                              "' 2>&1";
  FILE* const output = popen(command.c_str(), "r");
  if (output == nullptr) return false;
  for (int letter = 0; (letter = std::fgetc(output)) != EOF;) log += static_cast<char>(letter);
  const bool is_built = pclose(output) == 0;
  fs::remove(scratch + ".cu");
  if (is_built) fs::rename(scratch, library);
  return is_built;
}

nvrtcResult give_size(const std::string& text, std::size_t* size) {
  *size = text.size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult give(const std::string& text, char* buffer) {
  std::copy_n(text.c_str(), text.size() + 1, buffer);
  return NVRTC_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): nvrtc.h has another style.

const char* nvrtcGetErrorString(nvrtcResult code) {
  return code == NVRTC_ERROR_COMPILATION ? "NVRTC_ERROR_COMPILATION" : "NVRTC_ERROR_INVALID_OPTION";
}

// A changed double is another version, whose kernels Tenon must not take from its cache.
nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = CUDA_VERSION / 1000;
  *minor = static_cast<int>(fingerprint() % 1'000'000);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  *count = std::size(architectures);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int* list) {
  std::ranges::copy(architectures, list);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* name,
                               int /*header_count*/, const char* const* /*headers*/,
                               const char* const* /*header_names*/) {
  *program = new _nvrtcProgram{std::string(source) +
                               "\nextern \"C\" { auto entry = cuda_double::entry_of<" + name +
                               ">(" + name + "); }\n"};
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete *program;
  *program = nullptr;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  const std::string prefix = "--gpu-architecture=sm_";
  if (count != 2 || !std::string(options[0]).starts_with(prefix) ||
      std::string(options[1]) != "--fmad=false")
    return NVRTC_ERROR_INVALID_OPTION;
  const std::string architecture = options[0] + prefix.size();
  const std::string source = "#define __CUDA_ARCH__ " + architecture + "0\n" + program->source;
  const std::string library =
      KERNELS_FOLDER "/" + std::to_string(std::hash<std::string>()(source) ^ fingerprint()) + ".so";
  fs::create_directories(KERNELS_FOLDER);
  if (!fs::exists(library) && !build(source, library, program->log)) return NVRTC_ERROR_COMPILATION;
  program->image = "sm_" + architecture + ' ' + library;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, std::size_t* size) {
  return give_size(program->log, size);
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) { return give(program->log, log); }

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, std::size_t* size) {
  return give_size(program->image, size);
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* image) { return give(program->image, image); }

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
