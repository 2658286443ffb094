#include "support/errors.hpp"
#include "tenon/resources.hpp"

namespace tenon {

ResourceAdaptor::ResourceAdaptor(ResourcePtr upstream) : upstream_(std::move(upstream)) {
  if (!upstream_) detail::fail("a resource adaptor needs an upstream resource, and got null");
  traits_ = upstream_->traits();
}

ResourceAdaptor::~ResourceAdaptor() = default;

Status ResourceAdaptor::allocate(const AllocationRequest* request, Allocation* result,
                                 Message* message) noexcept {
  return upstream_->allocate(request, result, message);
}

void ResourceAdaptor::deallocate(void* handle, std::uint64_t bytes, IWorkQueue* queue) noexcept {
  upstream_->deallocate(handle, bytes, queue);
}

void ResourceAdaptor::label(void* handle, const char* name) noexcept {
  upstream_->label(handle, name);
}

}  // namespace tenon
