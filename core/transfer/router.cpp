#include "transfer/router.hpp"

#include <bit>

#include "support/errors.hpp"
#include "transfer/overlap.hpp"
#include "transfer/scratch.hpp"
#include "transfer/staging.hpp"

namespace tenon::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "Tenon stores elements little-endian");

void require_distinct_elements(const Job& job, const char* operation) {
  if (destination_overlaps_itself(job)) {
    fail("{}: the destination overlaps itself, as a broadcast view does; clone it first",
         operation);
  }
}

bool device_can_write(const Job& job) {
  return job.destination.traits->device_accessible && job.writes_whole_bytes();
}

void copy_disjoint(const Job& job) {
  const bool on_one_device =
      job.source.device == job.destination.device && job.source.traits->device_accessible;
  if (on_one_device && device_can_write(job) && try_copy(*job.destination.device, job)) return;
  copy_through_host(job);
}

[[gnu::noinline]] void copy_through_temporary(const Job& job) {
  const Scratch scratch(*job.source.device, storage_bytes(job.source.dtype, job.count()));
  const Location temporary = scratch.as(job.source.dtype);
  const Axes strides = job.dense_strides();
  Job first = job.to(temporary, strides);
  first.clamp = false;
  copy_disjoint(first);
  copy_disjoint(job.from(temporary, strides));
}

}  // namespace

void route_copy(const Job& job) {
  require_distinct_elements(job, "copy");
  if (!source_may_overlap_destination(job)) return copy_disjoint(job);
  if (!is_identity(job)) copy_through_temporary(job);
}

void route_fill(std::span<const std::int64_t> shape, const Location& destination,
                const std::int64_t* strides, Scalar value) {
  std::uint64_t stored[2] = {value.bits(), value.imaginary_bits()};
  if (is_packed(value.dtype())) stored[0] *= 0x11;
  if (value.dtype() == DType::c64) stored[0] |= std::exchange(stored[1], 0) << 32;
  const Job job(shape, host_location(stored, value.dtype()), nullptr, destination, strides, false);
  require_distinct_elements(job, "fill");
  if (!device_can_write(job) || !try_fill(*destination.device, job)) copy_through_host(job);
}

}  // namespace tenon::detail
