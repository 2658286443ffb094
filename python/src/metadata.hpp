// Typed metadata as pairs of GGUF's number for a type and a plain value. An array's value is again
// such a pair: the number of its items' type, and a list of their values.
#pragma once

#include "bindings.hpp"
#include "tenon/io/weights.hpp"

namespace tenon::python {

/// The fields of an `OpaqueTensor`, as values that Python can copy and pickle.
using OpaqueFields = std::tuple<int, std::string, std::vector<std::int64_t>, Tensor, bool>;
using OpaqueMap = std::map<std::string, OpaqueFields>;

/// Text has the type of a string.
nb::dict metadata_of(const Metadata& texts, const TypedMetadata& values);
void set_metadata(Weights& weights, const nb::dict& typed);

}  // namespace tenon::python
