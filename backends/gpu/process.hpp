// Keeps a vendor's driver from harming the program that Tenon runs in.
#pragma once

#include <functional>

namespace tenon::gpu {

/// Runs `call`, which may start the driver, as `run_on_large_stack` does. It then restores the
/// signal handlers that the driver replaced. From here on, a forked child cannot use the driver.
void start_driver(const std::function<void()>& call);

/// Runs `call` on a new thread, waits for it, and rethrows its exception. Compilers and loaders
/// need more stack than the caller may have, and the default floating-point mode.
void run_on_large_stack(const std::function<void()>& call);

/// True in a child that was forked after `start_driver`. It has none of the driver's threads, so
/// any call to the driver, even a release, may hang.
bool is_forked_child() noexcept;

/// Throws `DeviceLost` in such a child.
void refuse_forked_child();

}  // namespace tenon::gpu
