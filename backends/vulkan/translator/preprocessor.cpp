#include "preprocessor.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "translator.hpp"
#include "values.hpp"

namespace tenon::vulkan {
namespace {

constexpr int max_macro_depth = 64;

[[noreturn]] void reject(const Token& token, const std::string& reason) {
  throw DialectError(token.location() + reason);
}

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_in_name(char letter) {
  return is_digit(letter) || letter == '_' || ((letter | 32) >= 'a' && (letter | 32) <= 'z');
}

/// The kind and the length of the token that `text` starts with.
std::pair<Token::Kind, std::size_t> scan_token(std::string_view text) {
  const auto at = [&](std::size_t i) { return i < text.size() ? text[i] : '\0'; };
  std::size_t length = 1;
  if (is_digit(at(0)) || (at(0) == '.' && is_digit(at(1)))) {
    const char exponent = text.starts_with("0x") ? 'p' : 'e';
    const auto is_exponent_sign = [&] {
      return (at(length) == '-' || at(length) == '+') && (at(length - 1) | 32) == exponent;
    };
    while (is_in_name(at(length)) || at(length) == '.' || is_exponent_sign()) ++length;
    return {Token::number, length};
  }
  if (is_in_name(at(0))) {
    while (is_in_name(at(length))) ++length;
    return {Token::name, length};
  }
  if (at(0) == '"') return {Token::symbol, std::min(text.find('"', 1), text.size() - 1) + 1};
  if (text.starts_with("->")) return {Token::symbol, 2};
  const auto is_among = [&](std::string_view set) { return set.find(at(0)) < set.size(); };
  if (at(1) == at(0) && is_among("<>&|+-#")) ++length;
  if (at(length) == '=' && is_among("<>&|+-*/%^=!")) ++length;
  return {Token::symbol, length};
}

/// Drops comments, joins continued lines, and obeys `#line`.
std::vector<Tokens> lines_of(std::string_view rest) {
  std::vector<Tokens> lines(1);
  Token next{.file = "<definitions>", .line = 1};
  const auto skip = [&](std::size_t count) {
    next.line += static_cast<int>(std::ranges::count(rest.substr(0, count), '\n'));
    next.follows_space = true;
    rest.remove_prefix(std::min(count, rest.size()));
  };
  while (!rest.empty()) {
    if (rest.starts_with("#line ")) {
      const std::size_t name = rest.find('"') + 1;
      next.file = rest.substr(name, rest.find('"', name) - name);
      next.line = std::stoi(std::string(rest.substr(6, name - 6))) - 1;
      skip(rest.find('\n'));
    } else if (rest.starts_with("//")) {
      skip(rest.find('\n'));
    } else if (rest.starts_with("/*")) {
      skip(std::min(rest.find("*/"), rest.size()) + 2);
    } else if (rest.starts_with("\\\n")) {
      skip(2);
    } else if (rest[0] == '\n' || rest[0] == ' ') {
      if (rest[0] == '\n' && !lines.back().empty()) lines.emplace_back();
      skip(1);
    } else {
      const auto [kind, length] = scan_token(rest);
      next.kind = kind;
      next.text = rest.substr(0, length);
      lines.back().push_back(next);
      next.follows_space = false;
      rest.remove_prefix(length);
    }
  }
  if (lines.back().empty()) lines.pop_back();
  return lines;
}

/// Takes "(a, b)" from the front of `rest`.
std::vector<Tokens> take_arguments(std::deque<Token>& rest) {
  const Token opening = rest.front();
  std::vector<Tokens> arguments(1);
  rest.pop_front();
  for (int depth = 0; !rest.empty(); rest.pop_front()) {
    const std::string& text = rest.front().text;
    depth += (text == "(" ? 1 : 0) - (text == ")" ? 1 : 0);
    if (depth < 0) return rest.pop_front(), arguments;
    if (depth == 0 && text == ",") {
      arguments.emplace_back();
    } else {
      arguments.back().push_back(rest.front());
    }
  }
  reject(opening, "this parenthesis is not closed");
}

/// Takes from `rest` the operators of a condition that bind more tightly than `floor`.
Value evaluate(std::span<const Token>& rest, int floor = 0) {
  const auto take = [&] {
    if (rest.empty()) throw DialectError("the condition is cut short");
    return std::exchange(rest, rest.subspan(1))[0];
  };
  const Token first = take();
  Value value = constant(int32_type(), 0);
  if (first.text == "(") {
    value = evaluate(rest);
    take();
  } else if (first.kind == Token::symbol) {
    value = unary(first.text, evaluate(rest, max_precedence));
  } else if (first.kind == Token::number) {
    value = literal(first.text);
  }
  while (!rest.empty() && precedence_of(rest[0].text) > floor) {
    const std::string symbol = take().text;
    value = binary(symbol, value, evaluate(rest, precedence_of(symbol)));
  }
  return value;
}

class Preprocessor {
 public:
  Tokens run(std::string_view source) {
    Tokens output;
    std::deque<Token> pending;
    for (const Tokens& line : lines_of(source)) {
      if (line[0].text == "#") {
        expand(pending, output);
        obey(line);
      } else if (is_active()) {
        pending.insert(pending.end(), line.begin(), line.end());
      }
    }
    expand(pending, output);
    output.emplace_back();
    return output;
  }

 private:
  struct Macro {
    std::optional<std::vector<Tokens>> parameters;
    Tokens body;
  };

  /// Of an `#if` that is open.
  enum class Branch { taken, waiting, done };

  bool is_active() const { return branches_.empty() || branches_.back() == Branch::taken; }

  void obey(const Tokens& line) {
    if (line.size() < 2) reject(line[0], "a directive is missing");
    const std::string& directive = line[1].text;
    if (directive.starts_with("if")) {
      branches_.push_back(is_active() ? Branch::waiting : Branch::done);
      if (branches_.back() == Branch::waiting && holds(line)) branches_.back() = Branch::taken;
    } else if (directive == "endif" && !branches_.empty()) {
      branches_.pop_back();
    } else if ((directive == "elif" || directive == "else") && !branches_.empty()) {
      Branch& branch = branches_.back();
      if (branch == Branch::taken) branch = Branch::done;
      if (branch == Branch::waiting && (directive == "else" || holds(line))) branch = Branch::taken;
    } else if (!is_active()) {
      return;
    } else if (directive == "undef") {
      macros_.erase(line.back().text);
    } else if (directive == "define" && line.size() > 2) {
      std::deque<Token> rest(line.begin() + 3, line.end());
      Macro macro;
      if (!rest.empty() && rest[0].text == "(" && !rest[0].follows_space) {
        macro.parameters = take_arguments(rest);
      }
      macro.body.assign(rest.begin(), rest.end());
      macros_[line[2].text] = std::move(macro);
    } else {
      reject(line[0], "the dialect has no #" + directive);
    }
  }

  bool holds(const Tokens& line) try {
    if (line[1].text.ends_with("def")) {
      return macros_.contains(line.back().text) == (line[1].text == "ifdef");
    }
    std::deque<Token> condition;
    bool asks_if_defined = false;
    for (Token token : std::span(line).subspan(2)) {
      if (token.kind == Token::name && std::exchange(asks_if_defined, token.text == "defined")) {
        token = {Token::number, macros_.contains(token.text) ? "1" : "0"};
      }
      if (token.text != "defined") condition.push_back(token);
    }
    Tokens expanded;
    expand(condition, expanded);
    std::span<const Token> rest = expanded;
    const Value value = evaluate(rest);
    if (!rest.empty()) throw DialectError("a condition has no " + rest[0].text);
    return integer_of(value) != 0;
  } catch (const DialectError& error) {
    reject(line[0], error.what());
  }

  /// Empties `rest`.
  void expand(std::deque<Token>& rest, Tokens& output) const {
    while (!rest.empty()) {
      Token token = std::move(rest.front());
      rest.pop_front();
      const auto found = token.kind == Token::name ? macros_.find(token.text) : macros_.end();
      if (found == macros_.end() ||
          (found->second.parameters && (rest.empty() || rest[0].text != "("))) {
        output.push_back(std::move(token));
        continue;
      }
      if (token.depth > max_macro_depth) reject(token, token.text + " expands to itself");
      const Macro& macro = found->second;
      const std::vector<Tokens> arguments =
          macro.parameters ? take_arguments(rest) : std::vector<Tokens>();
      if (macro.parameters && arguments.size() != macro.parameters->size()) {
        reject(token, token.text + " takes another number of arguments");
      }
      Tokens replacement = substitute(macro, arguments);
      for (Token& each : replacement) each.depth = token.depth + 1;
      rest.insert(rest.begin(), replacement.begin(), replacement.end());
    }
  }

  Tokens substitute(const Macro& macro, const std::vector<Tokens>& arguments) const {
    const Tokens& body = macro.body;
    Tokens result;
    for (std::size_t i = 0; i < body.size(); ++i) {
      if (body[i].text == "##") continue;
      const bool joins_last = i > 0 && body[i - 1].text == "##" && !result.empty();
      const bool is_pasted = joins_last || (i + 1 < body.size() && body[i + 1].text == "##");
      Tokens part{body[i]};
      for (std::size_t k = 0; k < arguments.size(); ++k) {
        const Tokens& parameter = (*macro.parameters)[k];
        if (parameter.empty() || parameter[0].text != body[i].text) continue;
        std::deque<Token> argument(arguments[k].begin(), arguments[k].end());
        part = is_pasted ? arguments[k] : Tokens();
        if (!is_pasted) expand(argument, part);
      }
      const bool joins = joins_last && !part.empty();
      if (joins) result.back().text += part[0].text;
      result.insert(result.end(), part.begin() + (joins ? 1 : 0), part.end());
    }
    return result;
  }

  std::map<std::string, Macro> macros_;
  std::vector<Branch> branches_;
};

}  // namespace

std::string Token::location() const {
  return std::string(file) + ':' + std::to_string(line) + ": ";
}

Tokens preprocess(std::string_view source) { return Preprocessor().run(source); }

}  // namespace tenon::vulkan
