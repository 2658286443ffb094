// C's types, conversions and operators. Each gives GLSL text, or a constant if its operands are.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::vulkan {

struct Member;

struct Type {
  enum Kind { nothing, boolean, integer, real, pointer, array, structure };

  Kind kind = nothing;
  std::int64_t size = 0;
  bool is_signed = false;
  bool is_global = false;  ///< A pointer to a buffer. Only such a pointer exists at run time.
  std::int64_t alignment = size;
  std::shared_ptr<const Type> element{};  ///< Of a pointer or an array.
  std::string name{};                     ///< Of a structure, in GLSL.
  std::shared_ptr<const std::vector<Member>> members{};

  bool is_aggregate() const { return kind == array || kind == structure; }
  bool is_static_pointer() const { return kind == pointer && !is_global; }
  bool is_vector() const { return name == "uvec4"; }
};

struct Member {
  std::string name;
  Type type;
  std::int64_t offset = 0;
};

inline Type bool_type() { return {Type::boolean, 1}; }
inline Type int32_type() { return {Type::integer, 4, true}; }
inline Type unsigned_type(std::int64_t size) { return {Type::integer, size}; }
Type pointer_to(const Type& element, bool is_global);
Type array_of(const Type& element, std::int64_t count);
/// Sets the members' offsets.
Type structure_of(std::string name, std::vector<Member> members, std::int64_t alignment);

/// Of an array too.
std::vector<Member> members_of(const Type& aggregate);
bool is_same_type(const Type& a, const Type& b);
/// Integers of 8 and 16 bits are held in 32, so that a device need not have them.
std::string glsl_name(const Type& type);

/// What an expression gives: a number or an aggregate, an object, or a static pointer to an object.
struct Value {
  /// Where such an object is.
  enum Space { nowhere, variable, uniform, buffer };

  Type type;
  /// In GLSL. In a variable, it is the path to the object, with a '@' for each of `indices`.
  std::string text{};
  std::optional<std::string> bytes{};  ///< Of a constant, which has no text.
  Space space = nowhere;
  std::vector<Value> indices{};  ///< Outside a variable, the address alone.
  bool is_object = false;
};

/// `type` is neither real nor an aggregate.
Value constant(const Type& type, std::int64_t number);
Value literal(const std::string& text);
Value aggregate(const Type& type, const std::vector<Value>& members);
/// Of a constant.
Value part_of(const Value& whole, const Member& member);
/// Throws unless it is a constant.
std::int64_t integer_of(const Value& value);

std::string text_of(const Value& value);
/// Whether evaluating the text twice, or never, is harmless.
inline bool is_plain(const std::string& text) { return text.find('(') == std::string::npos; }

Value convert(const Value& value, const Type& to);
/// The unsigned integer with the same bits, and back.
Value to_bits(const Value& value);
Value from_bits(const Value& bits, const Type& type);

/// By C's usual arithmetic conversions.
Type common_type(const Type& a, const Type& b);
Value unary(std::string_view symbol, const Value& operand);
Value binary(std::string_view symbol, const Value& left, const Value& right);

/// 0 unless it is a binary operator.
int precedence_of(std::string_view symbol);
inline constexpr int max_precedence = 10;

}  // namespace tenon::vulkan
