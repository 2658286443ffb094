// Which physical card a device is, as an optional extension. Several APIs may reach one card.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>

#include "tenon/plugin/abi.hpp"

namespace tenon {

/// Give whatever the driver tells: vendors' APIs differ in which of the two they agree on.
struct CardId {
  std::uint32_t struct_size = sizeof(CardId);
  std::uint8_t uuid[16] = {};  ///< All zero if unknown.
  std::int32_t pci_domain = 0;
  std::int32_t pci_bus = -1;  ///< Negative if the address is unknown.
  std::int32_t pci_device = 0;
};

inline bool is_same_card(const CardId& one, const CardId& other) {
  const bool has_uuid = std::any_of(std::begin(one.uuid), std::end(one.uuid),
                                    [](std::uint8_t byte) { return byte != 0; });
  return (has_uuid && std::equal(std::begin(one.uuid), std::end(one.uuid), other.uuid)) ||
         (one.pci_bus >= 0 && one.pci_domain == other.pci_domain && one.pci_bus == other.pci_bus &&
          one.pci_device == other.pci_device);
}

class IIdentity {
 public:
  static constexpr const char* interface_name = "tenon.identity";
  static constexpr std::uint32_t interface_version = 1;

  /// Constant, and never null.
  virtual const CardId* card_id() const noexcept = 0;

 protected:
  ~IIdentity() = default;
};

namespace plugin {

/// A member of a device, which calls `offer<IIdentity>` with it.
class Identity final : public IIdentity {
 public:
  explicit Identity(const CardId& id) : id_(id) {}

  const CardId* card_id() const noexcept override { return &id_; }

 private:
  CardId id_;
};

}  // namespace plugin
}  // namespace tenon
