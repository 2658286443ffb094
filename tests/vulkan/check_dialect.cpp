// check_dialect [FOLDER]
//
// Translates every kernel, generic and specialised, and has shaderc compile it. It needs no driver.
// With a folder, it writes the GLSL there.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <limits>
#include <set>

#include "cuda/op_programs.hpp"
#include "gpu/source.hpp"
#include "vulkan/compiler.hpp"

namespace {

using namespace tenon;

std::vector<gpu::Program> all_programs() {
  std::vector<gpu::Program> programs =
      test::every_program(std::numeric_limits<std::int64_t>::max());
  for (const gpu::Program& program : test::op_programs(0)) programs.push_back(program);
  return programs;
}

}  // namespace

int main(int argc, char** argv) {
  // The least that a device may have: kernels for f32 must not compute in f64.
  const vulkan::Compiler plain({});
  const vulkan::Compiler rich({true, true, 5, {true, true, true}, {true, true, true}});
  std::set<std::string> unchecked;
  for (const auto& file : std::filesystem::directory_iterator(KERNELS_FOLDER)) {
    if (file.path().extension() == ".c") unchecked.insert("tenon_" + file.path().stem().string());
  }
  int status = 0;
  int count = 0;
  for (const gpu::Program& program : all_programs()) try {
      unchecked.erase(program.entry);
      const auto glsl_for = [&](const vulkan::Compiler& compiler) {
        return compiler
            .translate(gpu::with_prelude(program, program.group_size, compiler.prelude()))
            .glsl;
      };
      const std::string glsl = glsl_for(rich);
      if (argc > 1) {
        const std::string name = program.entry + '.' + std::to_string(++count) + ".comp";
        std::ofstream(std::filesystem::path(argv[1]) / name) << glsl;
      }
      vulkan::Compiler::compile(program, glsl);
      glsl_for(plain);
    } catch (const gpu::CompileError& error) {
      std::cerr << error.log << "\n  in " << program.description << '\n';
      status = 1;
    }
  const vulkan::ShaderFeatures card{.subgroup_bits = 5, .matrix = {16, 16, 16}};
  const vulkan::Compiler compiler(card);
  const gpu::Program product = gpu::program_of(vulkan::cooperative_kernel(card).generic);
  const std::string glsl =
      compiler.translate(gpu::with_prelude(product, product.group_size, compiler.prelude())).glsl;
  if (vulkan::Compiler::knows_cooperative_matrices()) vulkan::Compiler::compile(product, glsl);
  for (const std::string& entry : unchecked) {
    std::cerr << "no job of op_programs.cpp launches " << entry << '\n';
    status = 1;
  }
  return status;
}
