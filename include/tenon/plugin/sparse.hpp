// Sums by index, and the places of nonzero elements. The rules of compute.hpp hold. A device that
// lacks this family runs both as older jobs.
#pragma once

#include "tenon/plugin/compute.hpp"

namespace tenon {

/// As an `IndexJob` that scatters, but each element of `plain` is added to its place in `indexed`.
/// Their dtype is a compute type. The same job adds in the same order at every call.
struct IndexAddJob {
  std::uint32_t struct_size = sizeof(IndexAddJob);
  JobContext context;
  JobShape shape;
  Elements plain;
  Elements indices;
  Elements indexed;
  std::int64_t extent = 0;
  std::int64_t stride = 0;
};

/// Writes the coordinates of the first `count` true elements of `mask`, in row-major order.
struct NonzeroJob {
  std::uint32_t struct_size = sizeof(NonzeroJob);
  JobContext context;
  JobShape shape;          ///< Not simplified, since each axis has a coordinate.
  Elements mask;           ///< Of bool, row-major with no gaps, and no strides.
  std::int64_t count = 0;  ///< How many are true.
  Elements output;         ///< i64 [count, rank], with no gaps, and no strides.
};

class ISparse {
 public:
  static constexpr const char* interface_name = "tenon.sparse";
  static constexpr std::uint32_t interface_version = 1;

  virtual Status index_add(const IndexAddJob* job, Message* message) noexcept = 0;
  virtual Status nonzero(const NonzeroJob* job, Message* message) noexcept = 0;

 protected:
  ~ISparse() = default;
};

constexpr bool is_known(const IndexAddJob& job) { return are_known(job.plain, job.indices); }
constexpr bool is_known(const NonzeroJob& job) { return are_known(job.mask, job.output); }

}  // namespace tenon
