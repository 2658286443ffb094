// Keeps a vendor's driver from harming the program that Tenon runs in.
#pragma once

#include <functional>

namespace tenon::gpu {

/// For calls that start a driver, load a library or compile. It runs `call` on a new thread, waits
/// for it, and rethrows its exception: such calls need more stack than the caller may have, and the
/// default floating-point mode. It then restores the signal handlers that the driver replaced.
void call_driver(const std::function<void()>& call);

/// True in a child that was forked after the first `call_driver`. It has none of the driver's
/// threads, so any call to the driver, even a release, may hang.
bool is_forked_child() noexcept;

/// Throws `DeviceLost` in such a child.
void refuse_forked_child();

}  // namespace tenon::gpu
