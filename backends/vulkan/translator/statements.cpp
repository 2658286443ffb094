// Variables are declared at the start of their function, so only branches and loops need braces.
#include <utility>

#include "parser.hpp"

namespace tenon::vulkan {

void Parser::statement() {
  if (accept("{")) return block();
  if (accept("if")) return if_statement();
  if (accept("switch")) return switch_statement();
  if (accept("return")) return return_statement();
  if (is_next("case") || is_next("default")) return label();
  if (is_next("for") || is_next("while") || is_next("do")) return loop("");
  if (starts_type(*next_)) return declaration();
  if (accept("_Pragma")) {
    for (const char* text : {"(", "\"unroll\"", ")"}) expect(text);
    return loop("[[unroll]] ");
  }
  if (is_next("break") || is_next("continue")) {
    if (frame_.is_reachable && !frame_.switches.empty()) frame_.switches.back().has_break = true;
    emit(take_name() + ';');
    frame_.is_reachable = false;
  } else if (!is_next(";")) {
    if (const Value value = load(expression()); !value.bytes) emit(value.text + ';');
  }
  expect(";");
}

void Parser::block() {
  frame_.scopes.emplace_back();
  while (!accept("}")) statement();
  frame_.scopes.pop_back();
}

void Parser::if_statement() {
  expect("(");
  const Value test = condition();
  expect(")");
  const bool is_reachable = frame_.is_reachable;
  bool is_left = false;
  if (!test.bytes) emit("if (" + test.text + ") {");
  for (const bool is_then : {true, false}) {
    const bool has_branch = is_then || accept("else");
    if (!test.bytes && has_branch && !is_then) emit("} else {");
    frame_.is_reachable &= !test.bytes || (integer_of(test) != 0) == is_then;
    if (has_branch) statement();
    is_left |= std::exchange(frame_.is_reachable, is_reachable);
  }
  if (!test.bytes) emit("}");
  frame_.is_reachable = is_left;
}

void Parser::loop(const std::string& attribute) {
  const auto body = [&](const std::string& head) {
    const bool is_reachable = frame_.is_reachable;
    emit(attribute + head + " {");
    statement();
    frame_.is_reachable = is_reachable;
  };
  const auto while_clause = [&] {
    for (const char* text : {"while", "("}) expect(text);
    const std::string test = text_of(condition());
    expect(")");
    return "while (" + test + ')';
  };
  if (accept("do")) {
    body("do");
    emit("} " + while_clause() + ';');
    return expect(";");
  }
  frame_.scopes.emplace_back();
  if (accept("for")) {
    expect("(");
    statement();
    const std::string test = is_next(";") ? "" : text_of(condition());
    expect(";");
    const std::string step = is_next(")") ? "" : load(expression()).text;
    expect(")");
    body("for (; " + test + "; " + step + ')');
  } else {
    body(while_clause());
  }
  emit("}");
  frame_.scopes.pop_back();
}

void Parser::switch_statement() {
  expect("(");
  const Value selector = convert(load(expression()), int32_type());
  expect(")");
  const std::size_t start = frame_.body.size();
  if (!selector.bytes) emit("switch (" + selector.text + ") {");
  frame_.switches.push_back({selector, std::exchange(frame_.is_reachable, false)});
  statement();
  const Switch state = frame_.switches.back();
  frame_.switches.pop_back();
  if (selector.bytes && state.has_matched && !state.has_break) return;
  frame_.is_reachable = state.is_reachable;
  if (selector.bytes && !state.has_break) return;
  if (selector.bytes) frame_.body.insert(start, "  switch (0) { default:\n");
  emit("break; }");
}

void Parser::label() {
  if (frame_.switches.empty()) throw DialectError("a label must be in a switch");
  const bool is_default = take_name() == "default";
  const std::int64_t number = is_default ? 0 : constant_expression();
  expect(":");
  Switch& state = frame_.switches.back();
  if (std::exchange(state.has_default, is_default)) throw DialectError("default must come last");
  if (!state.selector.bytes) {
    frame_.is_reachable = state.is_reachable;
    emit(is_default ? "default:" : "case " + std::to_string(number) + ':');
  } else if (!state.has_matched && (is_default || number == integer_of(state.selector))) {
    frame_.is_reachable = state.is_reachable;
    state.has_matched = true;
  }
}

void Parser::return_statement() {
  const Value value = is_next(";") ? Value{} : convert(load(expression()), frame_.result);
  expect(";");
  if (frame_.is_reachable && frame_.body.empty() && value.bytes) frame_.constant_result = value;
  emit(value.type.kind == Type::nothing ? value.text + "; return;"
                                        : "return " + text_of(value) + ';');
  frame_.is_reachable = false;
}

}  // namespace tenon::vulkan
