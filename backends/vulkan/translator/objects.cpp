#include "objects.hpp"

#include <algorithm>
#include <utility>

namespace tenon::vulkan {
namespace {

/// Of an object. `path` leads there within a variable.
Value part_at(Value whole, const Member& member, const std::string& path) {
  whole.type = member.type;
  if (whole.space == Value::variable) {
    whole.text += path;
  } else if (Value& address = whole.indices[0]; member.offset != 0) {
    address = binary("+", address, constant(address.type, member.offset));
  }
  return whole;
}

Value part_at(const Value& whole, const Member& member) {
  if (whole.type.kind == Type::array) {
    return part_at(whole, member, '[' + std::to_string(member.offset / member.type.size) + ']');
  }
  return part_at(whole, member, '.' + member.name + (whole.type.is_vector() ? "" : "_"));
}

/// The start of a call to one of the accesses that prelude.glsl defines.
std::string access(const char* function, const Value& object) {
  return function + std::to_string(8 * object.type.size) + '(' + text_of(object.indices[0]);
}

}  // namespace

std::string Objects::unique_name(const std::string& name) {
  return name + '_' + std::to_string(++names_);
}

Value Objects::declare(const Type& type, const std::string& name) {
  glsl_name(type);  // Throws if no variable can have it.
  return locals.emplace_back(
      Value{.type = type, .text = unique_name(name), .space = Value::variable, .is_object = true});
}

std::string Objects::pin(Value& place) {
  std::string assignments;
  for (Value& index : place.indices) {
    if (index.bytes) continue;
    const std::string name = declare(index.type, "at").text;
    assignments += name + " = " + std::exchange(index.text, name) + ", ";
  }
  return assignments;
}

Value Objects::load(Value value) {
  if (value.type.kind == Type::array) {
    value = address_of(std::move(value));
    value.type = pointer_to(*value.type.element->element, value.type.is_global);
    if (value.space == Value::variable) {
      value.text += "[@]";
      value.indices.push_back(constant(int32_type(), 0));
    }
    return value;
  }
  if (!value.is_object) return value;
  if (value.space == Value::variable) return {value.type, text_of(value)};
  if (!value.type.is_aggregate()) return read_memory(value);
  const std::string assignments = pin(value);
  return {value.type, '(' + assignments + read_memory(value).text + ')'};
}

Value Objects::read_memory(const Value& object) {
  const Type& type = object.type;
  const bool is_buffer = object.space == Value::buffer;
  const auto read = [&] { return access(is_buffer ? "load_" : "uniform_", object) + ')'; };
  if (is_buffer && type.is_vector()) return {type, read()};
  if (!type.is_aggregate()) return from_bits({unsigned_type(type.size), read()}, type);
  std::vector<Value> parts;
  for (const Member& each : members_of(type)) parts.push_back(read_memory(part_at(object, each)));
  return aggregate(type, parts);
}

Value Objects::store(Value object, const Value& value) {
  if (!object.is_object || object.space == Value::uniform) {
    throw DialectError("this cannot be assigned; of pointers, only a TENON_GLOBAL one can");
  }
  const Value converted = convert(value, object.type);
  if (object.space == Value::variable) {
    return {object.type, '(' + text_of(object) + " = " + text_of(converted) + ')'};
  }
  if (!object.type.is_aggregate()) return {{}, write_buffer(object, converted)};
  const Value copy = declare(object.type, "stored");
  const std::string assignments = store(copy, converted).text + ", " + pin(object);
  return {{}, '(' + assignments + write_buffer(object, copy) + ')'};
}

std::string Objects::write_buffer(const Value& object, const Value& value) {
  const Type& type = object.type;
  if (type.is_vector()) return access("store_", object) + ", " + text_of(value) + ')';
  if (!type.is_aggregate()) {
    return access("store_", object) + ", " + text_of(to_bits(load(value))) + ')';
  }
  std::string writes;
  for (const Member& each : members_of(type)) {
    writes +=
        (writes.empty() ? "" : ", ") + write_buffer(part_at(object, each), part_at(value, each));
  }
  return writes;
}

Value Objects::address_of(Value object) {
  if (object.bytes) {
    std::string& tables = translation_.tables;
    std::size_t at = tables.find(*object.bytes);
    if (at == std::string::npos || at % 8 != 0) {
      at = tables.append(-tables.size() % 8, '\0').size();
      tables += *object.bytes;
    }
    const auto offset = static_cast<std::int64_t>(translation_.tables_offset + at);
    return {.type = pointer_to(object.type, false),
            .space = Value::uniform,
            .indices = {constant(unsigned_type(4), offset)}};
  }
  if (!object.is_object) throw DialectError("this has no address");
  const Type pointer = pointer_to(object.type, object.space == Value::buffer);
  if (pointer.is_global) return convert(object.indices[0], pointer);
  object.type = pointer;
  object.is_object = false;
  return object;
}

Value Objects::dereference(Value pointer) {
  if (pointer.type.kind != Type::pointer) throw DialectError("expected a pointer");
  const Type type = *pointer.type.element;
  if (pointer.type.is_global) {
    pointer = {.type = {}, .space = Value::buffer, .indices = {convert(pointer, unsigned_type(8))}};
  }
  pointer.type = type;
  pointer.is_object = true;
  return pointer;
}

Value Objects::advance(Value pointer, const Value& steps) {
  if (pointer.type.kind != Type::pointer || steps.type.kind > Type::integer) {
    throw DialectError("expected a pointer and an integer");
  }
  const auto moved = [&](const Value& start, std::int64_t unit) {
    Value distance = convert(steps, start.type);
    if (unit != 1) distance = binary("*", distance, constant(start.type, unit));
    return start.bytes && integer_of(start) == 0 ? distance : binary("+", start, distance);
  };
  const std::int64_t size = pointer.type.element->size;
  if (pointer.type.is_global) {
    return convert(moved(convert(pointer, unsigned_type(8)), size), pointer.type);
  }
  // A variable that is no array has only the element 0.
  if (pointer.space == Value::uniform || pointer.text.ends_with("[@]")) {
    pointer.indices.back() =
        moved(pointer.indices.back(), pointer.space == Value::uniform ? size : 1);
  }
  return pointer;
}

Value Objects::member(Value whole, const std::string& name) {
  if (whole.type.kind != Type::structure) throw DialectError("expected a struct before " + name);
  const auto members = whole.type.members;
  const auto found = std::ranges::find(*members, name, &Member::name);
  if (found == members->end()) throw DialectError("the struct has no member " + name);
  if (whole.bytes) return part_of(whole, *found);
  if (!std::exchange(whole.is_object, true)) whole.space = Value::variable;
  return part_at(whole, *found);
}

Value Objects::element(const Value& array, const Value& index) {
  if (array.bytes && array.type.kind == Type::array && index.bytes) {
    const Type& type = *array.type.element;
    const std::int64_t offset = integer_of(index) * type.size;
    // Outside the table, it is in a branch that is never taken.
    if (offset >= 0 && offset < array.type.size) return part_of(array, {"", type, offset});
  }
  return dereference(advance(load(array), index));
}

}  // namespace tenon::vulkan
