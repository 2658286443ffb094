// From the loosest operators to the tightest.
#include <utility>

#include "parser.hpp"

namespace tenon::vulkan {

Value Parser::load(const Value& value) {
  if (!has_f64_ && !value.bytes && value.type.kind == Type::real && value.type.size == 8) {
    throw DialectError("this computes in double, which needs TENON_HAS_F64");
  }
  return objects_.load(value);
}

Value Parser::expression() {
  Value value = assignment();
  while (accept(",")) {
    const std::string first = text_of(load(value));
    const Value second = load(assignment());
    value = {second.type, '(' + first + ", " + text_of(second) + ')'};
  }
  return value;
}

Value Parser::assignment() {
  Value target = conditional();
  if (!next_->text.ends_with('=')) return target;
  const std::string_view symbol = (next_++)->text;
  const Value operand = load(assignment());
  if (symbol == "=") return objects_.store(target, operand);
  return update(target, symbol.substr(0, symbol.size() - 1), operand);
}

Value Parser::update(Value object, std::string_view symbol, const Value& operand) {
  const std::string assignments = objects_.pin(object);
  Value stored = objects_.store(object, load(arithmetic(symbol, load(object), operand)));
  if (!assignments.empty()) stored.text = '(' + assignments + stored.text + ')';
  return stored;
}

Value Parser::conditional() {
  Value test = operators(0);
  if (!accept("?")) return test;
  test = convert(load(test), bool_type());
  const bool is_reachable = frame_.is_reachable;
  const auto branch = [&](bool is_then) {
    frame_.is_reachable &= !test.bytes || (integer_of(test) != 0) == is_then;
    Value value = load(is_then ? expression() : conditional());
    frame_.is_reachable = is_reachable;
    return value;
  };
  const Value a = branch(true);
  expect(":");
  const Value b = branch(false);
  const Type type = is_same_type(a.type, b.type) ? a.type : common_type(a.type, b.type);
  if (test.bytes) return convert(integer_of(test) != 0 ? a : b, type);
  glsl_name(type);  // Throws for a static pointer.
  return {type, '(' + test.text + " ? " + text_of(convert(a, type)) + " : " +
                    text_of(convert(b, type)) + ')'};
}

// Takes those that bind more tightly than `floor`.
Value Parser::operators(int floor) {
  Value left = prefixed();
  while (precedence_of(next_->text) > floor) {
    const std::string& symbol = (next_++)->text;
    left = load(left);
    const bool short_circuits = left.bytes && (symbol == "&&" || symbol == "||") &&
                                (integer_of(convert(left, bool_type())) != 0) == (symbol == "||");
    const bool is_reachable = frame_.is_reachable;
    frame_.is_reachable &= !short_circuits;
    const Value right = load(operators(precedence_of(symbol)));
    frame_.is_reachable = is_reachable;
    left = short_circuits ? convert(left, bool_type()) : arithmetic(symbol, left, right);
  }
  return left;
}

Value Parser::arithmetic(std::string_view symbol, const Value& left, const Value& right) {
  if (symbol == "+" && right.type.kind == Type::pointer) return Objects::advance(right, left);
  if (left.type.kind != Type::pointer || (symbol != "+" && symbol != "-")) {
    return binary(symbol, left, right);
  }
  if (right.type.kind == Type::pointer) throw DialectError("pointers may not be subtracted");
  return Objects::advance(
      left, symbol == "+" ? right : unary("-", convert(right, {Type::integer, 8, true})));
}

Value Parser::prefixed() {
  const auto is_type_next = [&] { return is_next("(") && starts_type(next_[1]); };
  const auto take_type = [&] {
    expect("(");
    Type type = declarator(specifiers()).type;
    expect(")");
    return type;
  };
  if (accept("sizeof")) {
    return constant(unsigned_type(8), (is_type_next() ? take_type() : prefixed().type).size);
  }
  if (is_type_next()) {
    const Type type = take_type();
    return convert(load(prefixed()), type);
  }
  if (next_->kind != Token::symbol || is_next("(")) return postfixed();
  const std::string& symbol = (next_++)->text;
  const Value operand = prefixed();
  if (symbol == "&") return objects_.address_of(operand);
  if (symbol == "*") return Objects::dereference(load(operand));
  if (symbol != "++" && symbol != "--") return unary(symbol, load(operand));
  return update(operand, symbol.substr(1), constant(int32_type(), 1));
}

Value Parser::postfixed() {
  for (Value value = primary();;) {
    if (accept("[")) {
      value = objects_.element(value, load(expression()));
      expect("]");
    } else if (accept(".")) {
      value = Objects::member(value, take_name());
    } else if (accept("->")) {
      value = Objects::member(Objects::dereference(load(value)), take_name());
    } else if (is_next("++") || is_next("--")) {
      const std::string symbol = (next_++)->text.substr(1);
      const Value before = objects_.declare(value.type, "before");
      std::string text = objects_.pin(value);
      text += objects_.store(before, load(value)).text + ", ";
      text += update(value, symbol, constant(int32_type(), 1)).text + ", ";
      value = {value.type, '(' + text + before.text + ')'};
    } else {
      return value;
    }
  }
}

Value Parser::primary() {
  if (next_->kind == Token::number) return literal((next_++)->text);
  if (accept("(")) {
    Value value = expression();
    expect(")");
    return value;
  }
  const std::string name = take_name();
  if (accept("(")) {
    std::vector<Value> arguments;
    while (!accept(")")) {
      if (!arguments.empty()) expect(",");
      arguments.push_back(assignment());
    }
    return call(name, std::move(arguments));
  }
  const Value* const value = find(name);
  if (value == nullptr) throw DialectError(name + " is not declared, or not in the dialect");
  return *value;
}

}  // namespace tenon::vulkan
