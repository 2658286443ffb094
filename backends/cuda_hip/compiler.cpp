#include "cuda_hip/compiler.hpp"

#include <memory>
#include <stdexcept>
#include <utility>

namespace tenon::cuda_hip {
namespace {

constexpr gpu::SourceFile prelude_file[] = {
#include "embedded/prelude.inc"
};

/// One program, from its source to its code.
class Compilation {
 public:
  Compilation(const Compiler::Setup& setup, const gpu::Program& program)
      : setup_(setup), destroy_(find<int, void**>("DestroyProgram")) {
    call("CreateProgram", &handle_, program.text.c_str(), program.entry.c_str(), 0, no_list,
         no_list);
  }
  Compilation(const Compilation&) = delete;
  Compilation& operator=(const Compilation&) = delete;
  ~Compilation() { destroy_(&handle_); }

  void compile(const std::string& description) const {
    std::vector<const char*> options;
    options.reserve(setup_.options.size());
    for (const std::string& option : setup_.options) options.push_back(option.c_str());
    const int code = find<int, void*, int, const char**>("CompileProgram")(
        handle_, static_cast<int>(options.size()), options.data());
    if (code == 0) return;
    throw gpu::CompileError(describe("CompileProgram of " + description, code), get("ProgramLog"));
  }

  std::string get(const std::string& part) const {
    std::size_t size = 0;
    call("Get" + part + "Size", handle_, &size);
    std::string bytes(size, '\0');
    if (size != 0) call("Get" + part, handle_, bytes.data());
    return bytes;
  }

 private:
  static constexpr const char* const* no_list = nullptr;

  template <class Returned, class... Parameters>
  auto find(const std::string& name) const -> Returned (*)(Parameters...) {
    return setup_.library.function<Returned (*)(Parameters...)>((setup_.prefix + name).c_str());
  }

  std::string describe(const std::string& operation, int code) const {
    return setup_.prefix + operation + ": " + find<const char*, int>("GetErrorString")(code);
  }

  template <class... Arguments>
  void call(const std::string& name, Arguments... arguments) const {
    const int code = find<int, Arguments...>(name)(arguments...);
    if (code != 0) throw std::runtime_error(describe(name, code));
  }

  const Compiler::Setup& setup_;
  int (*destroy_)(void**);
  void* handle_ = nullptr;
};

}  // namespace

Compiler::Compiler(Setup setup) : setup_(std::move(setup)), identity_(setup_.release) {
  for (const std::string& option : setup_.options) identity_ += ' ' + option;
}

std::string_view Compiler::prelude() { return prelude_file[0].text; }

std::string Compiler::compile(const gpu::Program& program) const {
  const Compilation compilation(setup_, program);
  compilation.compile(program.description);
  return compilation.get(setup_.output);
}

}  // namespace tenon::cuda_hip
