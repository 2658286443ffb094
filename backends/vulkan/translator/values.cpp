#include "values.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <locale>
#include <sstream>

#include "translator.hpp"

namespace tenon::vulkan {
namespace {

constexpr int equality_precedence = 6;
constexpr int order_precedence = 7;
constexpr int shift_precedence = 8;

std::int64_t round_up(std::int64_t size, std::int64_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

std::uint64_t raw_bits(const Value& value) {
  if (!value.bytes || value.type.is_aggregate()) throw DialectError("expected a constant number");
  std::uint64_t bits = 0;
  std::memcpy(&bits, value.bytes->data(), value.bytes->size());
  return bits;
}

double real_of(const Value& value) {
  if (value.type.kind != Type::real) {
    return value.type.is_signed ? static_cast<double>(integer_of(value))
                                : static_cast<double>(raw_bits(value));
  }
  return value.type.size == 8 ? std::bit_cast<double>(raw_bits(value))
                              : std::bit_cast<float>(static_cast<std::uint32_t>(raw_bits(value)));
}

Value real_constant(const Type& type, double number) {
  return constant(type, type.size == 8 ? std::bit_cast<std::int64_t>(number)
                                       : std::bit_cast<std::int32_t>(static_cast<float>(number)));
}

/// strtod would follow the program's locale, and not every `from_chars` takes a double.
double parse_real(const std::string& text) {
  double number = 0;
  if (text.starts_with("0x")) {
    const std::size_t power = text.find('p');
    const std::size_t point = std::min(text.find('.'), power - 1);
    std::string digits = text.substr(0, power);
    std::erase(digits, '.');
    return std::ldexp(static_cast<double>(std::stoull(digits, nullptr, 16)),
                      std::stoi(text.substr(power + 1)) - 4 * static_cast<int>(power - point - 1));
  }
  std::istringstream stream(text.substr(0, text.find('F')));
  stream.imbue(std::locale::classic());
  stream >> number;
  return number;
}

template <class Number>
bool compare(std::string_view symbol, Number a, Number b) {
  if (symbol == "!=") return a != b;
  return (symbol.ends_with('=') && a == b) || (symbol[0] == '<' && a < b) ||
         (symbol[0] == '>' && a > b);
}

/// Integers come as unsigned ones, which wrap.
template <class Number>
Number calculate(char symbol, Number a, Number b) {
  if constexpr (std::is_integral_v<Number>) {
    if (symbol == '%') return a % b;
    if (symbol == '&') return a & b;
    if (symbol == '|') return a | b;
    if (symbol == '^') return a ^ b;
    if (symbol == '<') return a << (b & 63);
    if (symbol == '>') return a >> (b & 63);
  }
  return symbol == '+' ? a + b : symbol == '-' ? a - b : symbol == '*' ? a * b : a / b;
}

/// Calls `operation` with the numbers of two constants.
template <class Operation>
Value fold(const Value& a, const Value& b, bool needs_sign, Operation operation) {
  if (a.type.kind == Type::real) return operation(real_of(a), real_of(b));
  if (a.type.is_signed && needs_sign) return operation(integer_of(a), integer_of(b));
  return operation(static_cast<std::uint64_t>(integer_of(a)),
                   static_cast<std::uint64_t>(integer_of(b)));
}

Value called(const Type& type, const std::string& function, const std::string& arguments) {
  return {type, function + '(' + arguments + ')'};
}

Value infix(const Type& type, const Value& a, std::string_view symbol, const Value& b) {
  return called(type, "", text_of(a).append(" ").append(symbol).append(" ").append(text_of(b)));
}

}  // namespace

Type pointer_to(const Type& element, bool is_global) {
  return {Type::pointer, 8, false, is_global, 8, std::make_shared<Type>(element)};
}

Type array_of(const Type& element, std::int64_t count) {
  if (count <= 0 || element.size == 0) throw DialectError("an array may not be empty");
  return {.kind = Type::array,
          .size = element.size * count,
          .alignment = element.alignment,
          .element = std::make_shared<Type>(element)};
}

Type structure_of(std::string name, std::vector<Member> members, std::int64_t alignment) {
  std::int64_t size = 0;
  for (Member& member : members) {
    member.offset = round_up(size, member.type.alignment);
    size = member.offset + member.type.size;
    alignment = std::max(alignment, member.type.alignment);
  }
  return {.kind = Type::structure,
          .size = round_up(size, alignment),
          .alignment = alignment,
          .name = std::move(name),
          .members = std::make_shared<std::vector<Member>>(std::move(members))};
}

std::vector<Member> members_of(const Type& aggregate) {
  if (aggregate.members) return *aggregate.members;
  std::vector<Member> elements;
  for (std::int64_t at = 0; at < aggregate.size; at += aggregate.element->size) {
    elements.push_back({"", *aggregate.element, at});
  }
  return elements;
}

bool is_same_type(const Type& a, const Type& b) {
  return a.kind == b.kind && a.size == b.size && a.is_signed == b.is_signed &&
         a.is_global == b.is_global && a.members == b.members &&
         (!a.element || is_same_type(*a.element, *b.element));
}

std::string glsl_name(const Type& type) {
  switch (type.kind) {
    case Type::nothing: return "void";
    case Type::boolean: return "bool";
    case Type::integer:
      return std::string(type.is_signed ? "int" : "uint") + (type.size == 8 ? "64_t" : "");
    case Type::real: return type.size == 8 ? "double" : "float";
    case Type::structure: return type.name;
    case Type::array: {
      std::string name = glsl_name(*type.element);
      return name.insert(std::min(name.find('['), name.size()),
                         '[' + std::to_string(type.size / type.element->size) + ']');
    }
    case Type::pointer: break;
  }
  if (type.is_global) return "uint64_t";
  throw DialectError("only a TENON_GLOBAL pointer may be stored, returned or chosen at run time");
}

Value constant(const Type& type, std::int64_t number) {
  return {type, {}, std::string(reinterpret_cast<const char*>(&number), type.size)};
}

Value literal(const std::string& text) {
  const auto has = [&](const char* any) { return text.find_first_of(any) != std::string::npos; };
  const bool is_hex = text.starts_with("0x");
  if (has(is_hex ? "p" : ".e")) {
    return real_constant({Type::real, text.ends_with('F') ? 4 : 8}, parse_real(text));
  }
  std::size_t digits = 0;
  const std::uint64_t number = std::stoull(text, &digits, 0);
  if (text.find_first_not_of("UL", digits) != std::string::npos) {
    throw DialectError("the dialect has no number like " + text);
  }
  const bool may_be_unsigned = is_hex || has("U");
  const int bits = has("L") || number >> (may_be_unsigned ? 32 : 31) != 0 ? 64 : 32;
  return constant({Type::integer, bits / 8, !has("U") && number >> (bits - 1) == 0},
                  static_cast<std::int64_t>(number));
}

Value aggregate(const Type& type, const std::vector<Value>& members) {
  if (std::ranges::all_of(members, [](const Value& each) { return each.bytes.has_value(); })) {
    std::string bytes(type.size, '\0');
    auto value = members.begin();
    for (const Member& member : members_of(type)) {
      bytes.replace(member.offset, member.type.size, (value++)->bytes.value_or(""));
    }
    return {type, {}, bytes};
  }
  std::string list;
  for (const Value& member : members) list += (list.empty() ? "" : ", ") + text_of(member);
  return called(type, glsl_name(type), list);
}

Value part_of(const Value& whole, const Member& member) {
  if (!whole.bytes || member.offset < 0 || member.offset >= whole.type.size) {
    throw DialectError("the index is outside its table");
  }
  return {member.type, {}, whole.bytes->substr(member.offset, member.type.size)};
}

std::int64_t integer_of(const Value& value) {
  const std::int64_t spare_bits = value.type.is_signed ? 64 - 8 * value.type.size : 0;
  return static_cast<std::int64_t>(raw_bits(value) << spare_bits) >> spare_bits;
}

std::string text_of(const Value& value) {
  const Type& type = value.type;
  if (!value.bytes) {
    std::string text = value.text;
    for (const Value& index : value.indices) text.replace(text.find('@'), 1, text_of(index));
    return text;
  }
  if (type.is_aggregate()) {
    std::string list;
    for (const Member& each : members_of(type)) {
      list += (list.empty() ? "" : ", ") + text_of(part_of(value, each));
    }
    return glsl_name(type) + '(' + list + ')';
  }
  if (type.kind == Type::boolean) return raw_bits(value) != 0 ? "true" : "false";
  const std::string width = type.size == 8 ? "l" : "";
  if (type.is_signed && integer_of(value) >= 0) return std::to_string(raw_bits(value)) + width;
  const Value bits{unsigned_type(type.size), std::to_string(raw_bits(value)) + 'u' + width};
  return from_bits(bits, type).text;
}

Value convert(const Value& value, const Type& to) {
  const Type& from = value.type;
  if (is_same_type(from, to)) return value;
  if (to.kind == Type::nothing) return {to, text_of(value)};
  if (from.kind == Type::nothing || from.is_aggregate() || to.is_aggregate()) {
    throw DialectError("cannot convert " + glsl_name(from) + " to " + glsl_name(to));
  }
  if (from.is_static_pointer() || to.is_static_pointer()) {
    throw DialectError("only a TENON_GLOBAL pointer may be converted, tested or null");
  }
  if (value.bytes) {
    if (to.kind == Type::boolean) return constant(to, real_of(value) != 0 ? 1 : 0);
    if (to.kind == Type::real) return real_constant(to, real_of(value));
    if (from.kind != Type::real) return constant(to, integer_of(value));
  }
  const std::string name = glsl_name(to);
  Value cast = name == glsl_name(from) ? Value{to, value.text} : called(to, name, text_of(value));
  if (to.kind != Type::integer || to.size >= 4) return cast;
  return called(to, "bitfieldExtract", cast.text + ", 0, " + std::to_string(8 * to.size));
}

Value to_bits(const Value& value) {
  const Type bits = unsigned_type(value.type.size);
  if (value.type.kind != Type::real) return convert(value, bits);
  return called(bits, bits.size == 8 ? "doubleBitsToUint64" : "floatBitsToUint", text_of(value));
}

Value from_bits(const Value& bits, const Type& type) {
  if (type.kind != Type::real) return convert(bits, type);
  return called(type, type.size == 8 ? "uint64BitsToDouble" : "uintBitsToFloat", text_of(bits));
}

Type common_type(const Type& a, const Type& b) {
  const auto rank = [](const Type& type) {
    return std::tuple(type.kind, type.size, !type.is_signed);
  };
  return std::max({a.size < 4 ? int32_type() : a, b.size < 4 ? int32_type() : b},
                  [&](const Type& x, const Type& y) { return rank(x) < rank(y); });
}

Value unary(std::string_view symbol, const Value& operand) {
  if (symbol == "!") return binary("==", convert(operand, bool_type()), constant(bool_type(), 0));
  const Type type = common_type(operand.type, operand.type);
  Value value = convert(operand, type);
  if (symbol == "+") return value;
  if (symbol == "~") return binary("^", value, constant(type, -1));
  if (symbol != "-") throw DialectError("expected an expression before " + std::string(symbol));
  if (type.kind != Type::real) return binary("-", constant(type, 0), value);
  return value.bytes ? real_constant(type, -real_of(value)) : called(type, "", '-' + value.text);
}

Value binary(std::string_view symbol, const Value& left, const Value& right) {
  const int precedence = precedence_of(symbol);
  const bool is_logical = symbol == "&&" || symbol == "||";
  const bool is_shift = precedence == shift_precedence;
  const bool compares = precedence == equality_precedence || precedence == order_precedence;
  const bool takes_bools =
      is_logical || (precedence == equality_precedence && left.type.kind == Type::boolean &&
                     right.type.kind == Type::boolean);
  const Type type =
      takes_bools ? bool_type() : common_type(left.type, is_shift ? left.type : right.type);
  const bool is_arithmetic = precedence > shift_precedence && symbol != "%";
  if (type.is_aggregate() || type.is_static_pointer() ||
      (type.kind == Type::real && !compares && !is_arithmetic)) {
    throw DialectError("these operands do not take " + std::string(symbol));
  }
  const Value a = convert(left, type);
  const Value b = convert(right, is_shift ? int32_type() : type);
  const bool divides = symbol == "/" || symbol == "%";
  if (a.bytes && b.bytes && (!divides || real_of(b) != 0)) {
    return fold(a, b, compares || divides || symbol == ">>", [&](auto x, auto y) {
      if (compares) return constant(bool_type(), compare(symbol, x, y) ? 1 : 0);
      const auto result = calculate(symbol[0], x, y);
      return type.kind == Type::real ? real_constant(type, static_cast<double>(result))
                                     : constant(type, static_cast<std::int64_t>(result));
    });
  }
  if (compares) return infix(bool_type(), a, symbol, b);
  // GLSL would contract arithmetic on reals, and leaves `%` of negative numbers undefined.
  if (type.kind == Type::real || (symbol == "%" && type.is_signed)) {
    constexpr const char* functions[] = {"add", "subtract", "multiply", "divide", "remainder"};
    return called(type, functions[std::string_view("+-*/%").find(symbol)],
                  text_of(a) + ", " + text_of(b));
  }
  return infix(type, a, symbol, b);
}

int precedence_of(std::string_view symbol) {
  constexpr std::string_view levels[max_precedence][4] = {
      {"||"},       {"&&"},     {"|"},          {"^"}, {"&"}, {"==", "!="}, {"<", ">", "<=", ">="},
      {"<<", ">>"}, {"+", "-"}, {"*", "/", "%"}};
  for (int level = 0; level < max_precedence && !symbol.empty(); ++level) {
    if (std::ranges::count(levels[level], symbol) != 0) return level + 1;
  }
  return 0;
}

}  // namespace tenon::vulkan
