// Variables, and access through pointers to them, to the uniform block and to buffers.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "translator.hpp"
#include "values.hpp"

namespace tenon::vulkan {

class Objects {
 public:
  explicit Objects(Translation& translation) : translation_(translation) {}

  /// A name that no other has, and that GLSL does not reserve.
  std::string unique_name(const std::string& name);

  /// A variable of the function that is being translated.
  Value declare(const Type& type, const std::string& name);

  /// Those of the functions that are being translated, the innermost last.
  std::vector<Value> locals;
  /// The variables that other functions reach through pointers, and that stand at file scope.
  /// Nothing is recursive, so each has one instance at a time.
  std::set<std::string> hoisted;

  /// Gives a number or a structure, and for an array a pointer to its start.
  Value load(Value value);
  /// Returns the assignment, as an expression.
  Value store(Value object, const Value& value);

  Value address_of(Value object);
  static Value dereference(Value pointer);
  static Value advance(Value pointer, const Value& steps);
  static Value member(Value whole, const std::string& name);
  Value element(const Value& array, const Value& index);

  /// Moves the indices of an object or a static pointer into new variables, so that it can be used
  /// again. Returns those assignments, each followed by a comma.
  std::string pin(Value& place);

 private:
  Value read_memory(const Value& object);
  std::string write_buffer(const Value& object, const Value& value);

  Translation& translation_;
  int names_ = 0;
};

}  // namespace tenon::vulkan
