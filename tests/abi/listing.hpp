// Puts into words what the compiler makes of a struct, an enum or an interface.
#pragma once

#include <cxxabi.h>

#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <sstream>
#include <string>
#include <tuple>
#include <type_traits>
#include <typeinfo>

namespace tenon::test {

class Listing {
 public:
  std::string text() const { return out_.str(); }

  template <class Struct, class... Fields>
  void add_struct(const Struct& object, const char* names, std::tuple<Fields&...> fields) {
    static_assert(std::is_standard_layout_v<Struct> && std::is_trivially_copyable_v<Struct>);
    out_ << "struct " << type_name<Struct>() << ", " << sizeof object << " bytes\n";
    std::istringstream list(names);
    const auto offset = [&](const void* field) {
      return static_cast<const char*>(field) - reinterpret_cast<const char*>(&object);
    };
    std::apply([&](auto&... field) { (line(offset(&field), list, type_name<Fields>()), ...); },
               fields);
  }

  template <class Enum>
  void add_enum(const char* names, std::initializer_list<Enum> values) {
    out_ << "enum " << type_name<Enum>() << ", " << sizeof(Enum) << " bytes\n";
    std::istringstream list(names);
    for (const Enum value : values) line(static_cast<std::int64_t>(value), list, "");
  }

  template <class Interface, class... Methods>
  void add_interface(const char* names, Methods Interface::*... methods) {
    static_assert(sizeof(Interface) == sizeof(void*) && !std::is_destructible_v<Interface>);
    struct Longer : Interface {
      virtual void next() = 0;
    };
    out_ << "interface " << type_name<Interface>() << ", " << slot_of(&Longer::next) << " slots";
    if constexpr (requires { Interface::interface_name; }) {
      out_ << ", " << Interface::interface_name << " version " << Interface::interface_version;
    }
    out_ << '\n';
    std::istringstream list(names);
    (line(slot_of(methods), list, type_name<Methods Interface::*>()), ...);
  }

  void add_constant(const char* name, const auto& value) { out_ << name << ' ' << value << '\n'; }

 private:
  template <class T>
  static std::string type_name() {
    const std::unique_ptr<char, void (*)(void*)> name(
        abi::__cxa_demangle(typeid(T).name(), nullptr, nullptr, nullptr), std::free);
    std::string text = name.get();
    for (std::size_t at = 0; (at = text.find("tenon::")) != std::string::npos;) text.erase(at, 7);
    return text;
  }

  /// In the Itanium C++ ABI, a pointer to a virtual method starts with its offset in the table,
  /// plus 1 except on Arm.
  template <class Method>
  static std::int64_t slot_of(Method method) {
    return std::bit_cast<std::array<std::intptr_t, 2>>(method)[0] / std::intptr_t{sizeof(void*)};
  }

  /// Takes the next of `names`, which are separated by commas.
  void line(std::int64_t number, std::istream& names, const std::string& type) {
    std::string name;
    std::getline(names >> std::ws, name, ',');
    out_ << "  " << number << ' ' << name.substr(name.rfind(':') + 1) << (type.empty() ? "" : ": ")
         << type << '\n';
  }

  std::ostringstream out_;
};

}  // namespace tenon::test

// The binding compiles only if the struct has exactly so many fields. The method finds them by
// name.
#define LIST_STRUCT(listing, Struct, ...)                                  \
  {                                                                        \
    struct Named : Struct {                                                \
      auto all_fields() { return std::tie(__VA_ARGS__); }                  \
    } named{};                                                             \
    [[maybe_unused]] const auto& [__VA_ARGS__] = named;                    \
    (listing).add_struct<Struct>(named, #__VA_ARGS__, named.all_fields()); \
  }

#define LIST_ENUM(listing, Enum, ...)                \
  {                                                  \
    using enum Enum;                                 \
    (listing).add_enum(#__VA_ARGS__, {__VA_ARGS__}); \
  }

#define LIST_INTERFACE(listing, ...) (listing).add_interface(#__VA_ARGS__, __VA_ARGS__)
