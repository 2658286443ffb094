// A function's body is parsed at each call that differs in its constants or its static pointers.
#include <algorithm>
#include <utility>

#include "parser.hpp"

namespace tenon::vulkan {
namespace {

/// Calls `visit` with each part of the arguments that is passed at run time.
template <class Visit>
void for_each_passed(std::vector<Value>& arguments, Visit visit) {
  for (Value& argument : arguments) {
    if (!argument.type.is_static_pointer() && !argument.bytes) visit(argument);
    for (Value& index : argument.indices) {
      if (!index.bytes) visit(index);
    }
  }
}

/// All that is known of an argument before run time.
std::string known_part_of(const Value& argument) {
  if (argument.bytes) return '=' + *argument.bytes;
  if (!argument.type.is_static_pointer()) return "?";
  std::string known = '&' + argument.text + ';';
  for (const Value& index : argument.indices) known += known_part_of(index);
  return known;
}

void append_to_list(std::string& list, const std::string& item) {
  list += (list.empty() ? "" : ", ") + item;
}

}  // namespace

void Parser::function(const Declaration& declared) {
  Function function{declared};
  for (expect("("); !accept(")");) {
    if (!function.parameters.empty()) expect(",");
    function.parameters.push_back(declarator(specifiers()));
  }
  if (!accept(";")) {
    function.body = next_;
    expect("{");
    for (int depth = 1; depth > 0; ++next_) {
      if (next_->kind == Token::end) expect("}");
      depth += (is_next("{") ? 1 : 0) - (is_next("}") ? 1 : 0);
    }
    function.body_end = next_;
    std::erase_if(functions_, [&](const auto& earlier) {
      return earlier.second.body == nullptr && earlier.first == declared.name;
    });
  }
  functions_.emplace(declared.name, std::move(function));
}

// Only the prelude overloads functions, and the first argument decides.
const Parser::Function& Parser::choose_overload(const std::string& name,
                                                const std::vector<Value>& arguments) const {
  const auto [first, end] = functions_.equal_range(name);
  if (first == end) throw DialectError("the dialect has no function " + name);
  const auto found = std::find_if(first, end, [&, is_alone = std::next(first) == end](auto& each) {
    const std::vector<Declaration>& parameters = each.second.parameters;
    return parameters.size() == arguments.size() &&
           (is_alone || is_same_type(parameters.at(0).type, arguments[0].type));
  });
  if (found == end) throw DialectError(name + " does not take these arguments");
  return found->second;
}

bool Parser::may_change(const Function& function, const std::string& parameter) {
  const auto is_step = [](const Token& token) { return token.text == "++" || token.text == "--"; };
  for (const Token* token = function.body; token != function.body_end; ++token) {
    if (token->text != parameter || token[-1].text == "." || token[-1].text == "->") continue;
    if (is_step(token[-1]) || (token[-1].text == "&" && token[-2].kind == Token::symbol))
      return true;
    const Token* after = token + 1;
    while (after->text == ".") after += 2;
    // An array in a struct may be written through its elements or its address.
    if (after != token + 1 && after->text == "[") return true;
    if (is_step(*after) || (after->text.ends_with('=') && precedence_of(after->text) == 0))
      return true;
  }
  return false;
}

Value Parser::call(const std::string& name, std::vector<Value> arguments) {
  for (Value& argument : arguments) argument = load(argument);
  const Function& callee = choose_overload(name, arguments);
  const Type& result = callee.result.type;
  std::string known;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    Value& argument = arguments[i];
    argument = convert(argument, callee.parameters[i].type);
    if (callee.body == nullptr ||
        (argument.bytes && may_change(callee, callee.parameters[i].name))) {
      // A built-in function takes the object that a static pointer names.
      const Value passed =
          argument.space != Value::nowhere ? Objects::dereference(argument) : argument;
      argument = {passed.type, text_of(load(passed))};
    }
    known += known_part_of(argument);
  }
  std::string list;
  for_each_passed(arguments, [&](const Value& passed) { append_to_list(list, passed.text); });
  if (callee.body == nullptr || !frame_.is_reachable) return {result, name + '(' + list + ')'};

  auto found = instances_.find({&callee, known});
  if (found == instances_.end()) {
    found = instances_.emplace(std::pair(&callee, known), instantiate(callee, arguments)).first;
  }
  const auto& [instance, folded] = found->second;
  if (!folded) return {result, instance + '(' + list + ')'};
  return is_plain(list) ? *folded : Value{result, '(' + list + ", " + text_of(*folded) + ')'};
}

Parser::Instance Parser::instantiate(const Function& function, std::vector<Value> arguments) {
  if (std::ranges::count(callers_, &function) != 0) throw DialectError("nothing may be recursive");
  std::vector<Value>& locals = objects_.locals;
  const std::size_t first_local = locals.size();
  for_each_passed(arguments, [&](Value& passed) {
    passed.text = objects_.declare(passed.type, "argument").text;
  });
  const std::size_t end_of_parameters = locals.size();

  Frame caller = std::exchange(frame_, {function.result.type});
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    Value& argument = arguments[i];
    if (argument.space == Value::variable) {
      objects_.hoisted.insert(argument.text.substr(0, argument.text.find_first_of(".[")));
    } else if (argument.space == Value::nowhere && !argument.bytes) {
      argument.space = Value::variable;
      argument.is_object = true;
    }
    frame_.scopes[0][function.parameters[i].name] = argument;
  }
  const Token* const resume = std::exchange(next_, function.body);
  callers_.push_back(&function);
  statement();
  callers_.pop_back();
  next_ = resume;
  const Frame callee = std::exchange(frame_, std::move(caller));

  std::string parameters;
  std::string start;
  for (std::size_t i = first_local; i < locals.size(); ++i) {
    const std::string& name = locals[i].text;
    const std::string declared = glsl_name(locals[i].type) + ' ' + name;
    const bool is_hoisted = objects_.hoisted.contains(name);
    if (is_hoisted) translation_.glsl += declared + ";\n";
    if (i < end_of_parameters) {
      append_to_list(parameters, is_hoisted ? declared + "in" : declared);
      if (is_hoisted) start.append("  ").append(name).append(" = ").append(name) += "in;\n";
    } else if (!is_hoisted) {
      start += "  " + declared + ";\n";
    }
  }
  locals.resize(first_local);
  Instance instance{objects_.unique_name(function.result.name), callee.constant_result};
  if (!instance.constant_result) {
    function_text_ += glsl_name(callee.result) + ' ' + instance.name + '(' + parameters + ") {\n" +
                      start + callee.body + "}\n";
  }
  return instance;
}

}  // namespace tenon::vulkan
