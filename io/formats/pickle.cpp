#include "formats/pickle.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>

#include "errors.hpp"
#include "platform/compiler.hpp"

namespace tenon::io {
namespace {

/// A tensor takes about 40.
constexpr std::size_t max_pickle_operations = 8'000'000;

/// The operations that are understood, by their names in Python's pickletools.
enum class Opcode : std::uint8_t {
  mark = '(',
  empty_tuple = ')',
  stop = '.',
  binfloat = 'G',
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  none = 'N',
  binpersid = 'Q',
  reduce = 'R',
  binstring = 'T',
  short_binstring = 'U',
  binunicode = 'X',
  empty_list = ']',
  append = 'a',
  build = 'b',
  global = 'c',
  appends = 'e',
  binget = 'h',
  long_binget = 'j',
  binput = 'q',
  long_binput = 'r',
  setitem = 's',
  tuple = 't',
  setitems = 'u',
  empty_dict = '}',
  proto = 0x80,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  newtrue = 0x88,
  newfalse = 0x89,
  long1 = 0x8A,
  short_binunicode = 0x8C,
  stack_global = 0x93,
  memoize = 0x94,
  frame = 0x95,
};

}  // namespace

void fail_unsupported_pickle(std::string_view label, std::string_view reason) {
  fail(label,
       "{}. Tenon reads only state dicts, and runs no code. If you trust the file, torch.load it "
       "and torch.save its plain tensors with PyTorch 1.6 or later",
       reason);
}

class Pickle::Parser {
 public:
  Parser(Pickle& pickle, std::string_view label, std::string_view bytes,
         bool (*is_known)(std::string_view))
      : pickle_(pickle), label_(label), rest_(bytes), is_known_(is_known) {}

  const PickleValue* parse() {
    for (std::size_t count = 0; count < max_pickle_operations; ++count) {
      const auto opcode = next<Opcode>();
      if (opcode == Opcode::stop) return pop();
      apply(opcode);
    }
    fail(label_, "its pickle is over the limit of {} operations", max_pickle_operations);
  }

 private:
  using Kind = PickleValue::Kind;
  using Items = std::vector<const PickleValue*>;

  void apply(Opcode opcode) {
    switch (opcode) {
      case Opcode::proto: take(1); return;
      case Opcode::frame: take(8); return;
      case Opcode::mark: return marks_.push_back(stack_.size());
      case Opcode::none: return push({});
      case Opcode::newtrue: return push({Kind::boolean, 1});
      case Opcode::newfalse: return push({Kind::boolean, 0});
      case Opcode::binint: return push({Kind::integer, next<std::int32_t>()});
      case Opcode::binint1: return push({Kind::integer, next<std::uint8_t>()});
      case Opcode::binint2: return push({Kind::integer, next<std::uint16_t>()});
      case Opcode::long1: return push_long(take(next<std::uint8_t>()));
      case Opcode::binfloat:
        return push(
            {Kind::real, 0, std::bit_cast<double>(platform::reverse_bytes(next<std::uint64_t>()))});
      case Opcode::binstring:
      case Opcode::binunicode:
        return push({.kind = Kind::string, .text = take(next<std::uint32_t>())});
      case Opcode::short_binstring:
      case Opcode::short_binunicode:
        return push({.kind = Kind::string, .text = take(next<std::uint8_t>())});
      case Opcode::empty_list:
      case Opcode::empty_tuple: return push({Kind::list});
      case Opcode::empty_dict: return push({Kind::dict});
      case Opcode::tuple: return push({.kind = Kind::list, .items = pop_to_mark()});
      case Opcode::tuple1: return push({.kind = Kind::list, .items = pop(1)});
      case Opcode::tuple2: return push({.kind = Kind::list, .items = pop(2)});
      case Opcode::tuple3: return push({.kind = Kind::list, .items = pop(3)});
      case Opcode::append: return extend(Kind::list, pop(1));
      case Opcode::appends: return extend(Kind::list, pop_to_mark());
      case Opcode::setitem: return extend(Kind::dict, pop(2));
      case Opcode::setitems: return extend(Kind::dict, pop_to_mark());
      case Opcode::binput: return remember(next<std::uint8_t>());
      case Opcode::long_binput: return remember(next<std::uint32_t>());
      case Opcode::memoize: return remember(memo_.size());
      case Opcode::binget: return recall(next<std::uint8_t>());
      case Opcode::long_binget: return recall(next<std::uint32_t>());
      case Opcode::global: {
        const std::string_view module = line();
        return push_name(module, line());
      }
      case Opcode::stack_global: {
        const Items parts = pop(2);
        return push_name(parts[0]->text, parts[1]->text);
      }
      case Opcode::reduce: return push_call(pop(2));
      case Opcode::binpersid: return push({.kind = Kind::persistent, .items = pop(1)});
      // A state dict's one attribute has the versions of its modules.
      case Opcode::build: pop(); return extend(Kind::dict, {});
      case Opcode::stop: break;
    }
    fail_unsupported_pickle(
        label_, fmt::format("its pickle has the operation {:#04x}", static_cast<int>(opcode)));
  }

  [[noreturn]] void refuse(std::string_view reason) const {
    fail(label_, "its pickle is damaged: {}", reason);
  }

  std::string_view take(std::size_t bytes) {
    if (bytes > rest_.size()) refuse("it ends early");
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(bytes);
    return taken;
  }

  template <class T>
  T next() {
    T value{};
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  std::string_view line() {
    const std::string_view text = take(rest_.find('\n'));
    take(1);
    return text;
  }

  void push(PickleValue value) {
    stack_.push_back(&pickle_.values_.emplace_back(std::move(value)));
  }

  /// Little-endian, in two's complement.
  void push_long(std::string_view bytes) {
    const bool is_unsigned = bytes.size() == 9 && bytes.back() == 0;
    if (bytes.size() > 8 && !is_unsigned)
      fail_unsupported_pickle(label_, "it has an integer of over 64 bits");
    std::int64_t value = !bytes.empty() && (bytes.back() & 0x80) != 0 ? -1 : 0;
    std::memcpy(&value, bytes.data(), std::min(bytes.size(), sizeof value));
    push({is_unsigned ? Kind::unsigned_integer : Kind::integer, value});
  }

  void push_name(std::string_view module, std::string_view attribute) {
    std::string name = fmt::format("{}.{}", module.substr(0, 60), attribute.substr(0, 60));
    if (!is_known_(name)) fail_unsupported_pickle(label_, "its pickle uses " + quote(name));
    push({.kind = Kind::name, .text = *pickle_.names_.insert(std::move(name)).first});
  }

  void push_call(Items parts) {
    if (parts[0]->kind != Kind::name || parts[1]->kind != Kind::list) refuse("a call is malformed");
    if (parts[0]->text == ordered_dict && parts[1]->items.empty()) return push({Kind::dict});
    push({.kind = Kind::call, .items = std::move(parts)});
  }

  PickleValue* top() const {
    if (stack_.empty()) refuse("its stack is empty");
    return stack_.back();
  }

  Items pop(std::size_t count) {
    if (count > stack_.size()) refuse("its stack is empty");
    Items items(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  const PickleValue* pop() { return pop(1).front(); }

  Items pop_to_mark() {
    if (marks_.empty()) refuse("a mark is missing");
    const std::size_t mark = marks_.back();
    marks_.pop_back();
    return pop(stack_.size() - mark);
  }

  void extend(Kind kind, const Items& items) {
    PickleValue& container = *top();
    if (container.kind != kind || (kind == Kind::dict && items.size() % 2 != 0)) {
      refuse("items are added to what cannot hold them");
    }
    container.items.insert(container.items.end(), items.begin(), items.end());
  }

  void remember(std::size_t key) { memo_[key] = top(); }

  void recall(std::size_t key) {
    const auto found = memo_.find(key);
    if (found == memo_.end()) refuse("it refers to a value that it has not stored");
    stack_.push_back(found->second);
  }

  Pickle& pickle_;
  std::string_view label_;
  std::string_view rest_;
  bool (*is_known_)(std::string_view);
  std::vector<PickleValue*> stack_;
  std::vector<std::size_t> marks_;
  std::map<std::size_t, PickleValue*> memo_;
};

Pickle::Pickle(std::string_view label, std::string_view bytes, bool (*is_known)(std::string_view))
    : root_(Parser(*this, label, bytes, is_known).parse()) {}

}  // namespace tenon::io
