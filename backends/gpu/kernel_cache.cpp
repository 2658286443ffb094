#include "gpu/kernel_cache.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "gpu/source.hpp"
#include "tenon/plugin/errors.hpp"

namespace tenon::gpu {
namespace {

std::filesystem::path cache_folder(IHost& host, std::string_view backend) {
  const std::filesystem::path shared = host.cache_folder();
  return shared.empty() ? shared : shared / backend;
}

}  // namespace

KernelCache::KernelCache(const Driver& driver, IHost& host, std::string_view backend)
    : driver_(driver), host_(host), disk_(cache_folder(host, backend)) {}

bool KernelCache::Key::operator<(const Key& other) const {
  const int order = family.compare(other.family);
  return order != 0 ? order < 0 : std::ranges::lexicographical_compare(numbers, other.numbers);
}

KernelCache::Entry& KernelCache::find(const Key& key) {
  const std::lock_guard guard(mutex_);
  if (const auto found = entries_.find(key); found != entries_.end()) return *found->second;
  auto entry = std::make_unique<Entry>();
  entry->family = key.family;
  entry->numbers.assign(key.numbers.begin(), key.numbers.end());
  const Key kept{entry->family, entry->numbers};
  return *entries_.emplace(kept, std::move(entry)).first->second;
}

std::unique_ptr<Kernel> KernelCache::build(const Program& program) {
  for (std::uint32_t allowed = std::min(program.group_size, abilities().largest_group);;) {
    std::unique_ptr<Kernel> kernel =
        load_or_compile(with_prelude(program, std::bit_floor(allowed), driver_.prelude()));
    allowed = kernel->most_threads();
    if (allowed == 0 || allowed >= kernel->group_size()) return kernel;
  }
}

std::unique_ptr<Kernel> KernelCache::load_or_compile(const Program& program) const {
  const std::string key = driver_.identity() + '\n' + program.text;
  std::unique_ptr<Kernel> kernel;
  if (const std::optional<std::string> binary = disk_.load(key)) {
    try {
      run_on_large_stack([&] { kernel = driver_.load(program, *binary); });
      log(LogLevel::debug, "loaded " + program.description);
      return kernel;
    } catch (const DeviceLost&) {
      throw;
    } catch (const std::runtime_error& error) {
      log(LogLevel::info,
          "the driver refused the cached " + program.description + ": " + error.what());
    }
  }
  std::string binary;
  try {
    run_on_large_stack(
        [&] { kernel = driver_.compile(program, disk_.folder().empty() ? nullptr : &binary); });
  } catch (const CompileError& error) {
    log(LogLevel::error, "the compiler says: " + error.log);
    throw;
  }
  log(LogLevel::debug, "compiled " + program.description);
  if (!binary.empty() && !disk_.store(key, binary)) {
    log(LogLevel::info, "cannot keep compiled kernels in " + disk_.folder().string());
  }
  return kernel;
}

}  // namespace tenon::gpu
