// What the two parts of cuDNN's double share.
#pragma once

#include <cudnn_graph.h>

#include <cstring>
#include <map>
#include <memory>
#include <vector>

#include "model.hpp"

namespace cuda_double {

/// One that is set as an attribute is copied, as cuDNN does, and so may be destroyed.
struct Descriptor {
  bool has(cudnnBackendAttributeName_t name) const {
    return numbers.contains(name) || children.contains(name);
  }
  const std::vector<std::int64_t>& list(cudnnBackendAttributeName_t name) const {
    require(numbers.contains(name), "a required attribute is not set");
    return numbers.at(name);
  }
  std::int64_t number(cudnnBackendAttributeName_t name) const { return list(name).at(0); }
  const Descriptor& child(cudnnBackendAttributeName_t name) const {
    require(children.contains(name), "a required descriptor is not set");
    return children.at(name).at(0);
  }

  cudnnBackendDescriptorType_t type;
  bool is_final = false;
  std::map<int, std::vector<std::int64_t>> numbers{};  ///< The bits of each, widened with zeros.
  std::map<int, std::vector<Descriptor>> children{};
};

/// Checks the operations, and returns the work of running them on the variant pack's memory.
Work bind_graph(const std::vector<Descriptor>& operations, const Descriptor& pack);

}  // namespace cuda_double
