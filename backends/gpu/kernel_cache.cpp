#include "gpu/kernel_cache.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdlib>
#include <stdexcept>

#include "gpu/process.hpp"
#include "platform/path.hpp"
#include "tenon/plugin/errors.hpp"

namespace tenon::gpu {
namespace {

std::filesystem::path cache_folder(IHost& host, std::string_view backend) {
  const std::filesystem::path shared = platform::path_of(host.cache_folder());
  return shared.empty() ? shared : shared / backend;
}

}  // namespace

CachePolicy CachePolicy::from_environment(IHost& host) {
  CachePolicy policy;
  const char* const variable = std::getenv("TENON_SPECIALISE_AFTER");
  const std::string_view text = variable != nullptr ? variable : "";
  std::int64_t elements = -1;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, elements).ptr == end && elements >= 0) {
    policy.specialise_after = elements;
  } else if (!text.empty()) {
    host.log(LogLevel::warn, "TENON_SPECIALISE_AFTER is not a number of elements, and is ignored");
  }
  return policy;
}

KernelCache::KernelCache(const Driver& driver, IHost& host, std::string_view backend,
                         CachePolicy policy)
    : driver_(driver), host_(host), policy_(policy), disk_(cache_folder(host, backend)) {}

const Abilities& KernelCache::abilities() {
  refuse_forked_child();  // Every job asks this before it takes a lock.
  std::call_once(has_asked_, [&] { abilities_ = driver_.abilities(); });
  return abilities_;
}

KernelPtr KernelCache::get(const KernelSpec& spec) {
  const std::shared_ptr<Entry> entry = find(spec);
  const std::lock_guard guard(entry->building);
  if (!entry->kernel) entry->kernel = build(program_of(spec));
  return {entry, entry->kernel.get()};
}

bool KernelCache::should_specialise(const KernelSpec& spec, std::int64_t elements) {
  const std::shared_ptr<Entry> entry = find(spec);
  const std::lock_guard guard(mutex_);
  if (entry->elements <= policy_.specialise_after) entry->elements += elements;
  return entry->elements > policy_.specialise_after;
}

std::shared_ptr<KernelCache::Entry> KernelCache::find(const KernelSpec& spec) {
  const std::string key = spec.key();
  decltype(entries_)::node_type evicted;  // Destroyed after the lock is released.
  const std::lock_guard guard(mutex_);
  auto found = entries_.find(key);
  if (found == entries_.end()) {
    const auto last_use = [](const auto& each) { return each.second->last_use; };
    if (entries_.size() >= policy_.max_specs) {
      evicted = entries_.extract(std::ranges::min_element(entries_, {}, last_use));
    }
    found = entries_.emplace(key, std::make_shared<Entry>()).first;
  }
  found->second->last_use = ++uses_;
  return found->second;
}

std::unique_ptr<Kernel> KernelCache::build(const Program& program) {
  for (std::uint32_t allowed = std::min(program.group_size, abilities().max_group_size);;) {
    std::unique_ptr<Kernel> kernel =
        load_or_compile(with_prelude(program, std::bit_floor(allowed), driver_.prelude()));
    allowed = kernel->max_threads();
    if (allowed == 0 || allowed >= kernel->group_size()) return kernel;
  }
}

std::unique_ptr<Kernel> KernelCache::load_or_compile(const Program& program) const {
  const std::string key = driver_.identity() + '\n' + program.text;
  std::unique_ptr<Kernel> kernel;
  if (const std::optional<std::string> binary = disk_.load(key)) {
    try {
      call_driver([&] { kernel = driver_.load(program, *binary); });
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
    call_driver(
        [&] { kernel = driver_.compile(program, disk_.folder().empty() ? nullptr : &binary); });
  } catch (const CompileError& error) {
    log(LogLevel::error, "the compiler says: " + error.log);
    throw;
  }
  log(LogLevel::debug, "compiled " + program.description);
  if (!binary.empty() && !disk_.store(key, binary)) {
    log(LogLevel::info, "cannot keep compiled kernels in " + platform::path_text(disk_.folder()));
  }
  return kernel;
}

}  // namespace tenon::gpu
