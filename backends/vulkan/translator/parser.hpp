// Parses the dialect by recursive descent, and writes GLSL as it goes.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "objects.hpp"
#include "preprocessor.hpp"

namespace tenon::vulkan {

class Parser {
 public:
  Parser(Tokens tokens, bool has_f64);

  Translation translate(const std::string& entry);

 private:
  struct Declaration {
    Type type;
    std::string name{};
    bool is_const = false;
    bool is_global = false;
    bool is_shared = false;
    bool is_typedef = false;
    bool lacks_extent = false;
  };

  struct Function {
    Declaration result;
    std::vector<Declaration> parameters{};
    const Token* body = nullptr;  ///< Null if GLSL, or prelude.glsl, has it.
    const Token* body_end = nullptr;
  };

  /// A function, as translated for some arguments.
  struct Instance {
    std::string name;
    std::optional<Value> constant_result{};
  };

  struct Switch {
    Value selector;
    bool is_reachable;
    bool has_matched = false;
    bool has_default = false;
    bool has_break = false;
  };

  /// The state of the function that is being translated.
  struct Frame {
    Type result{};
    std::vector<std::map<std::string, Value>> scopes{{}};
    std::vector<Switch> switches{};
    std::string body{};
    bool is_reachable = true;  ///< Otherwise code is checked, and nothing is written.
    std::optional<Value> constant_result{};
  };

  struct Initializer {
    std::optional<Value> value;
    std::list<Initializer> items;
  };

  // parser.cpp
  bool is_next(std::string_view text) const { return next_->text == text; }
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string take_name();
  const Value* find(const std::string& name) const;
  void emit(const std::string& line);

  // declarations.cpp
  bool starts_type(const Token& token) const;
  Declaration specifiers();
  Declaration declarator(Declaration declaration);
  Type structure();
  void enumeration();
  void declaration();
  void variable(Declaration declared);
  Initializer initializer();
  Value initial_value(const Type& type, std::list<Initializer>& items);

  // functions.cpp
  void function(const Declaration& declared);
  Value call(const std::string& name, std::vector<Value> arguments);
  const Function& choose_overload(const std::string& name,
                                  const std::vector<Value>& arguments) const;
  static bool may_change(const Function& function, const std::string& parameter);
  Instance instantiate(const Function& function, std::vector<Value> arguments);

  // statements.cpp
  void statement();
  void block();
  void if_statement();
  void loop(const std::string& attribute);
  void switch_statement();
  void label();
  void return_statement();

  // expressions.cpp
  Value load(const Value& value);
  Value condition() { return convert(load(expression()), bool_type()); }
  std::int64_t constant_expression() { return integer_of(load(conditional())); }
  Value expression();
  Value assignment();
  Value update(Value object, std::string_view symbol, const Value& operand);
  Value conditional();
  Value operators(int floor);
  Value arithmetic(std::string_view symbol, const Value& left, const Value& right);
  Value prefixed();
  Value postfixed();
  Value primary();

  Tokens tokens_;
  const Token* next_;
  bool has_f64_;
  Translation translation_;
  Objects objects_{translation_};
  std::map<std::string, Type> types_;  ///< By name, or by "struct " and a tag.
  std::map<std::string, Value> file_scope_;
  std::multimap<std::string, Function> functions_;
  std::map<std::pair<const Function*, std::string>, Instance> instances_;
  std::vector<const Function*> callers_;
  std::string function_text_;  ///< It follows the structs and the variables at file scope.
  Frame frame_;
};

}  // namespace tenon::vulkan
