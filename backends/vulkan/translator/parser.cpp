#include "parser.hpp"

#include <utility>

namespace tenon::vulkan {

Parser::Parser(Tokens tokens, bool has_f64)
    : tokens_(std::move(tokens)), next_(tokens_.data()), has_f64_(has_f64) {
  const Type word = unsigned_type(4);
  types_ = {
      {"void", {}},
      {"bool", bool_type()},
      {"float", {Type::real, 4}},
      {"double", {Type::real, 8}},
      {"uint4", structure_of("uvec4", {{"x", word}, {"y", word}, {"z", word}, {"w", word}}, 16)}};
  for (const int size : {1, 2, 4, 8}) {
    const std::string name = "int" + std::to_string(8 * size) + "_t";
    types_[name] = {Type::integer, size, true};
    types_['u' + name] = unsigned_type(size);
  }
}

Translation Parser::translate(const std::string& entry) try {
  frame_.scopes[0] = {{"false", constant(bool_type(), 0)}, {"true", constant(bool_type(), 1)}};
  while (next_->kind != Token::end) declaration();
  file_scope_ = std::move(frame_.scopes[0]);

  const auto found = functions_.find(entry);
  if (found == functions_.end()) throw DialectError("there is no entry " + entry);
  std::vector<Value> arguments;
  Value at{.type = {}, .space = Value::uniform, .is_object = true};
  for (const Declaration& parameter : found->second.parameters) {
    const bool is_buffer = !parameter.type.is_static_pointer();
    at.type = is_buffer ? parameter.type : *parameter.type.element;
    at.indices = {constant(unsigned_type(4), 8 * std::ssize(arguments))};
    translation_.tables_offset = 8 * arguments.size() + (at.type.size + 7) / 8 * 8;
    arguments.push_back(is_buffer ? at : objects_.address_of(at));
  }
  const Value body = call(entry, std::move(arguments));
  translation_.glsl += function_text_ + "void main() { " + body.text + "; end_kernel(); }\n";
  return std::move(translation_);
} catch (const DialectError& error) {
  throw DialectError((next_ != tokens_.data() ? next_ - 1 : next_)->location() + error.what());
}

bool Parser::accept(std::string_view text) {
  const bool is_there = is_next(text);
  if (is_there) ++next_;
  return is_there;
}

void Parser::expect(std::string_view text) {
  if (accept(text)) return;
  throw DialectError("expected " + std::string(text) + " before '" + next_->text + '\'');
}

std::string Parser::take_name() {
  if (next_->kind != Token::name) expect("a name");
  return (next_++)->text;
}

const Value* Parser::find(const std::string& name) const {
  for (std::size_t i = frame_.scopes.size(); i-- > 0;) {
    const auto found = frame_.scopes[i].find(name);
    if (found != frame_.scopes[i].end()) return &found->second;
  }
  const auto found = file_scope_.find(name);
  return found != file_scope_.end() ? &found->second : nullptr;
}

void Parser::emit(const std::string& line) {
  if (frame_.is_reachable) frame_.body.append("  ").append(line) += '\n';
}

Translation translate(std::string_view source, const std::string& entry, bool has_f64) {
  return Parser(preprocess(source), has_f64).translate(entry);
}

}  // namespace tenon::vulkan
