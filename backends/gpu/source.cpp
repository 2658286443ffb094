#include "gpu/source.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <fstream>
#include <iterator>
#include <map>
#include <set>
#include <stdexcept>

#include "platform/path.hpp"
#include "platform/process.hpp"
#include "tenon/plugin/quantized.hpp"

namespace tenon::gpu {
namespace {

constexpr SourceFile source_files[] = {
#include "embedded/kernels.inc"
};

constexpr std::string_view embedded_text(std::string_view name) {
  for (const SourceFile& file : source_files) {
    if (file.name == name) return file.text;
  }
  throw std::logic_error("there is no kernel file " + std::string(name));
}

constexpr std::string_view opcodes_text = embedded_text("opcodes.h");
#define TENON_REQUIRE(name, ...)                                                           \
  static_assert(opcodes_text.find("#define TENON_OPCODE_" #name "(") != std::string::npos, \
                "kernels/opcodes.h must define the opcode " #name);
TENON_OPCODES(TENON_REQUIRE)
#undef TENON_REQUIRE

/// Those of the embedded files that TENON_KERNEL_DIR has too.
std::map<std::string_view, std::string> read_edited_files() {
  std::map<std::string_view, std::string> files;
  const std::string folder = platform::trusted_variable("TENON_KERNEL_DIR").value_or("");
  if (folder.empty()) return files;
  for (const auto& [name, text] : source_files) {
    std::ifstream file(platform::path_of(folder) / name);
    if (file) files[name].assign(std::istreambuf_iterator<char>(file), {});
  }
  for (const std::string_view name : {"arguments.h", "divisor.h"}) {
    if (files[name] == embedded_text(name)) continue;
    throw std::runtime_error("TENON_KERNEL_DIR, " + folder + ", must have the " +
                             std::string(name) +
                             " that the backend was built with; build the backend again");
  }
  return files;
}

std::string_view text_of(std::string_view name) {
  // Never destroyed, since a kernel may still be built while the process exits.
  static const auto& edited = *new auto(read_edited_files());
  const auto found = edited.find(name);
  return found != edited.end() ? found->second : embedded_text(name);
}

/// Appends a file, and those that it includes. `included` are those that had `#pragma once`.
void append_file(std::string_view name, std::string_view text, std::set<std::string_view>& included,
                 std::string& out) {
  if (included.contains(name)) return;
  constexpr std::string_view include = "#include \"";
  int number = 1;
  // So that a compiler's errors name the file and the line.
  const auto mark = [&] {
    out.append("#line " + std::to_string(number) + " \"").append(name) += "\"\n";
  };
  mark();
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    ++number;
    if (line == "#pragma once") {
      included.insert(name);
      out += '\n';
    } else if (line.starts_with(include)) {
      const std::string_view file = line.substr(include.size(), line.rfind('"') - include.size());
      append_file(file, text_of(file), included, out);
      mark();
    } else {
      out.append(line) += '\n';
    }
  }
}

template <class Value>
std::string define(std::string name, Value value) {
  for (char& letter : name) letter = letter >= 'a' ? static_cast<char>(letter - 'a' + 'A') : letter;
  return "#define TENON_" + name + ' ' + std::to_string(static_cast<std::int64_t>(value)) + '\n';
}

std::string define_dtypes() {
  std::string text = "#define TENON_DTYPES";
  for (const detail::DTypeRow& row : detail::dtype_table) {
    // Binding by position fails to compile when the format gains a field.
    const auto [encoding, bits, mantissa_bits, bias, max_code, nan_code, is_signed, has_infinity,
                has_negative_zero] = row.format;
    text += " {{";
    for (const int field : {encoding, bits, mantissa_bits, bias}) {
      text += std::to_string(field) + ", ";
    }
    for (const std::uint64_t code : {max_code, nan_code}) text += std::to_string(code) + "UL, ";
    for (const bool flag : {is_signed, has_infinity, has_negative_zero}) {
      text += flag ? "true, " : "false, ";
    }
    text += "}, " + std::to_string(row.parts) + "},";
  }
  text += '\n';
  for (int i = 0; i < dtype_count; ++i) text += define(std::string(name_of(DType{i})), i);
  return text;
}

std::string define_quant_layouts() {
  std::string text = "#define TENON_QUANT_LAYOUTS";
  for (const rules::QuantFormatRow& row : rules::quant_format_table) {
    using Fields = std::array<std::int32_t, sizeof row.layout / 4>;
    text += " {";
    for (const std::int32_t field : std::bit_cast<Fields>(row.layout)) {
      text += std::to_string(field) + ", ";
    }
    text += "},";
  }
  return text + '\n';
}

std::string define_enumerators() {
  std::string text;
  const auto add = [&](std::initializer_list<Constant> enumerators) {
    for (const Constant& each : enumerators) text += define(each.name, each.value);
  };
  add({{"sum", Reduction::sum}, {"mean", Reduction::mean}, {"min", Reduction::min}});
  add({{"argmin", Reduction::argmin}, {"argmax", Reduction::argmax}, {"prod", Reduction::prod}});
  add({{"softmax", Normalization::softmax}, {"layer_norm", Normalization::layer_norm}});
  add({{"log_softmax", Normalization::log_softmax}});
  add({{"ramp", Sequence::ramp}, {"normal", Sequence::normal}});
  add({{"load", Opcode::load}, {"constant", Opcode::constant}, {"convert", Opcode::convert}});
#define TENON_CASE(name, value, ...) " case " #value ": TENON_OPCODE_" #name "(Real);"
  return text + "#define TENON_OPCODE_CASES(Real)" TENON_OPCODES(TENON_CASE) "\n";
#undef TENON_CASE
}

}  // namespace

KernelSpec KernelSpec::specialised_for(std::initializer_list<Constant> more) const {
  KernelSpec spec = *this;
  spec.kind = specialised;
  spec.constants.insert(spec.constants.end(), more);
  return spec;
}

std::string KernelSpec::key() const {
  std::string bytes;
  bytes.reserve(name.size() + 5 + 4 * (constants.size() + definitions_key.size()));
  bytes.append(name) += static_cast<char>(kind);
  const auto append = [&](std::int32_t value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  };
  append(static_cast<std::int32_t>(group_size));
  for (const Constant& constant : constants) append(constant.value);
  std::ranges::for_each(definitions_key, append);
  return bytes;
}

Program program_of(const KernelSpec& spec) {
  const std::string entry = std::string("tenon_").append(spec.name);
  Program program{entry, entry + ',',
                  define_dtypes() + define_quant_layouts() + define_enumerators(), spec.group_size};
  if (spec.kind == KernelSpec::generic) {
    program.description += " generic";
    program.text += define("GENERIC", true);
  }
  for (const auto& [name, value, is_dtype] : spec.constants) {
    program.description.append(" ").append(name).append("=").append(
        is_dtype ? std::string(name_of(static_cast<DType>(value))) : std::to_string(value));
    program.text += define(name, value);
  }
  if (spec.definitions) program.text += spec.definitions();
  std::set<std::string_view> included;
  const std::string file = std::string(spec.name) + ".c";
  append_file(file, spec.text.empty() ? text_of(file) : spec.text, included, program.text);
  return program;
}

Program with_prelude(const Program& program, std::uint32_t group_size, std::string_view prelude) {
  return {program.entry, program.description,
          define("GROUP_SIZE", group_size).append(prelude) + program.text, group_size};
}

}  // namespace tenon::gpu
