// Types, enumerations and variables.
#include <algorithm>
#include <utility>

#include "parser.hpp"

namespace tenon::vulkan {

bool Parser::starts_type(const Token& token) const {
  constexpr std::string_view words[] = {"const",   "volatile", "struct",  "enum",
                                        "typedef", "__global", "__shared"};
  return std::ranges::count(words, token.text) != 0 || types_.contains(token.text);
}

Parser::Declaration Parser::specifiers() {
  Declaration result;
  bool has_type = false;
  while (starts_type(*next_)) {
    const std::string& word = (next_++)->text;
    result.is_const |= word == "const";
    result.is_global |= word == "__global";
    result.is_shared |= word == "__shared";
    result.is_typedef |= word == "typedef";
    if (word == "enum") enumeration();
    if (word == "struct") result.type = structure();
    if (types_.contains(word)) result.type = types_.at(word);
    has_type |= word == "enum" || word == "struct" || types_.contains(word);
  }
  if (!has_type) throw DialectError("the dialect has no type " + take_name());
  return result;
}

Parser::Declaration Parser::declarator(Declaration declaration) {
  if (accept("*")) {
    declaration.type = pointer_to(declaration.type, declaration.is_global);
    declaration.is_const = accept("const");
  }
  if (next_->kind == Token::name) declaration.name = take_name();
  std::vector<std::int64_t> extents;
  for (; accept("["); expect("]")) {
    declaration.lacks_extent |= is_next("]");
    extents.insert(extents.begin(), is_next("]") ? 1 : constant_expression());
  }
  for (const std::int64_t extent : extents) declaration.type = array_of(declaration.type, extent);
  return declaration;
}

Type Parser::structure() {
  std::int64_t alignment = 1;
  if (accept("__attribute__")) {
    for (const char* text : {"(", "(", "aligned", "("}) expect(text);
    alignment = constant_expression();
    for (const char* text : {")", ")", ")"}) expect(text);
  }
  const std::string tag = take_name();
  const std::string key = "struct " + tag;
  if (!accept("{")) {
    if (!types_.contains(key)) throw DialectError("there is no " + key);
    return types_.at(key);
  }
  std::vector<Member> members;
  const std::string name = objects_.unique_name(tag);
  std::string text = "struct " + name + " {";
  for (; !accept("}"); expect(";")) {
    const Declaration member = declarator(specifiers());
    members.push_back({member.name, member.type});
    text += ' ' + glsl_name(member.type) + ' ' + member.name + "_;";
  }
  translation_.glsl += text + " };\n";
  return types_[key] = structure_of(name, std::move(members), alignment);
}

void Parser::enumeration() {
  if (!is_next("{")) take_name();
  expect("{");
  for (std::int64_t number = 0; !accept("}"); ++number) {
    const std::string name = take_name();
    if (accept("=")) number = constant_expression();
    frame_.scopes.back()[name] = constant(int32_type(), number);
    if (!is_next("}")) expect(",");
  }
}

void Parser::declaration() {
  const Declaration base = specifiers();
  if (accept(";")) return;
  do {
    const Declaration declared = declarator(base);
    if (is_next("(") && callers_.empty()) return function(declared);
    if (declared.is_typedef) {
      types_[declared.name] = declared.type;
    } else {
      variable(declared);
    }
  } while (accept(","));
  expect(";");
}

void Parser::variable(Declaration declared) {
  Type& type = declared.type;
  std::optional<Value> value;
  if (accept("=")) {
    std::list<Initializer> items{initializer()};
    if (declared.lacks_extent) type = array_of(*type.element, std::ssize(items.front().items));
    value = initial_value(type, items);
  }
  Value& named = frame_.scopes.back()[declared.name];
  if (value && value->bytes && declared.is_const) {
    named = *value;
  } else if (callers_.empty()) {
    throw DialectError("a variable at file scope must be a constant TENON_TABLE");
  } else if (value && type.is_static_pointer()) {
    named = *value;
    const std::string assignments = objects_.pin(named);
    if (!assignments.empty()) emit(assignments.substr(0, assignments.size() - 2) + ';');
  } else {
    named = objects_.declare(type, declared.name);
    if (value) emit(objects_.store(named, *value).text + ';');
  }
  if (declared.is_shared) {
    objects_.locals.pop_back();
    translation_.glsl += "shared " + glsl_name(type) + ' ' + named.text + ";\n";
    translation_.shared_bytes += type.size;
  }
}

Parser::Initializer Parser::initializer() {
  if (!accept("{")) return {load(assignment()), {}};
  Initializer list;
  while (!accept("}")) {
    list.items.push_back(initializer());
    if (!is_next("}")) expect(",");
  }
  return list;
}

// Takes what it needs from `items`, which may be several if inner braces are left out.
Value Parser::initial_value(const Type& type, std::list<Initializer>& items) {
  if (items.empty()) return {type, {}, std::string(type.size, '\0')};
  const auto members_from = [&](std::list<Initializer>& list) {
    std::vector<Value> values;
    for (const Member& each : members_of(type)) values.push_back(initial_value(each.type, list));
    return aggregate(type, values);
  };
  if (const std::optional<Value>& first = items.front().value;
      first && type.is_aggregate() && !is_same_type(first->type, type)) {
    return members_from(items);
  }
  Initializer item = std::move(items.front());
  items.pop_front();
  if (item.value) return convert(*item.value, type);
  Value value = type.is_aggregate() ? members_from(item.items) : initial_value(type, item.items);
  if (!item.items.empty()) throw DialectError("the braces hold too many values");
  return value;
}

}  // namespace tenon::vulkan
