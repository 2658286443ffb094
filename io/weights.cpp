#include "tenon/io/weights.hpp"

#include "errors.hpp"

namespace tenon {

Weights::Weights(std::initializer_list<std::pair<std::string, Tensor>> tensors) {
  for (const auto& [name, tensor] : tensors) {
    if (!tensors_.emplace(name, tensor).second) {
      io::fail<std::invalid_argument>("weights", "tensor {} is listed twice", quote(name));
    }
  }
}

const Tensor& Weights::at(std::string_view name) const {
  if (const auto found = tensors_.find(name); found != tensors_.end()) return found->second;
  if (const auto found = quantized_.find(name); found != quantized_.end()) {
    io::fail_quantized("weights", name, name_of(found->second.format()), "`at_quantized`");
  }
  if (const auto found = opaque_.find(name); found != opaque_.end()) {
    io::fail_unknown_dtype("weights", name, found->second.stored_dtype);
  }
  std::vector<std::string_view> names;
  const auto add_names = [&](const auto& tensors) {
    for (const auto& each : tensors) names.emplace_back(each.first);
  };
  add_names(tensors_);
  add_names(quantized_);
  add_names(opaque_);
  io::fail_missing_tensor("weights", name, names);
}

const QuantizedTensor& Weights::at_quantized(std::string_view name) const {
  if (const auto found = quantized_.find(name); found != quantized_.end()) return found->second;
  const DType dtype = at(name).dtype();  // Throws for a missing or opaque tensor.
  io::fail<std::invalid_argument>("weights", "tensor {} is {}, and not quantised; use `at`",
                                  quote(name), name_of(dtype));
}

void Weights::set(std::string name, Tensor tensor) {
  const auto item = tensors_.insert_or_assign(std::move(name), std::move(tensor)).first;
  quantized_.erase(item->first);
  opaque_.erase(item->first);
}

void Weights::set_quantized(std::string name, QuantizedTensor tensor) {
  erase(name);
  quantized_.emplace(std::move(name), std::move(tensor));
}

void Weights::set_opaque(std::string name, OpaqueTensor tensor) {
  erase(name);
  opaque_.emplace(std::move(name), std::move(tensor));
}

bool Weights::erase(const std::string& name) {
  // `name` may be the key itself, so it must not be used once that is gone.
  return tensors_.erase(name) != 0 || quantized_.erase(name) != 0 || opaque_.erase(name) != 0;
}

}  // namespace tenon
