// Tenon's checkpoint files, and plain loops that read and write as many bytes.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <future>
#include <memory>
#include <string_view>
#include <system_error>
#include <vector>

#include "driver.hpp"
#include "tenon/io.hpp"
#include "tenon/tenon.hpp"

namespace bench {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t chunk_bytes = 4 << 20;

template <class Result>
Result checked(Result result) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), "the limit");
  return result;
}

/// Calls `body` with the offset of each chunk, in order, on all the job's threads.
template <class Body>
void for_each_chunk(const Job& job, std::int64_t bytes, const Body& body) {
  std::atomic<std::int64_t> next = 0;
  std::vector<std::future<void>> threads;
  threads.reserve(job.threads);
  for (std::int64_t thread = 0; thread < job.threads; ++thread) {
    threads.push_back(std::async(std::launch::async, [&] {
      for (std::int64_t at = 0; (at = next.fetch_add(chunk_bytes)) < bytes;) body(at);
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
}

/// Reads the file into fresh huge pages, and fills as many more as a wider dtype would take.
std::shared_ptr<char> read_plainly(const Job& job, std::int64_t growth) {
  const auto bytes = static_cast<std::int64_t>(fs::file_size(job.path));
  const std::size_t size = (bytes + chunk_bytes) * growth;
  auto* const memory = static_cast<char*>(
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  checked(madvise(memory, size, MADV_HUGEPAGE));
  const int file = checked(open(job.path, O_RDONLY));
  for_each_chunk(job, bytes, [&](std::int64_t at) {
    checked(pread(file, memory + at * growth, chunk_bytes, at));
    std::memset(memory + at * growth + chunk_bytes, 1, chunk_bytes * (growth - 1));
  });
  close(file);
  return {memory, [size](char* first) { munmap(first, size); }};
}

/// Variant 0 goes through the page cache, and starts the disk as it goes. Variant 1 goes round it.
void write_plainly(const Job& job, const fs::path& output, std::int64_t bytes) {
  const int flags = O_WRONLY | O_CREAT | O_TRUNC | (job.variant == 1 ? O_DIRECT : 0);
  const int file = checked(open(output.c_str(), flags, 0600));
  checked(fallocate(file, 0, 0, bytes));
  const auto* const values = static_cast<const char*>(job.source.buffer);
  for_each_chunk(job, bytes, [&](std::int64_t at) {
    const std::int64_t count = std::min(chunk_bytes, (bytes - at + 4095) / 4096 * 4096);
    checked(pwrite(file, values + at % job.source.touched_bytes, count, at));
    sync_file_range(file, at, count, SYNC_FILE_RANGE_WRITE);
  });
  checked(fsync(file));
  close(file);
}

/// Freeing the result is not timed. A program loads its weights once, so no load may find the last
/// one's memory in the cache.
template <class Call>
Task loading(Call call) {
  return {[=](std::int64_t calls) {
    double seconds = 0;
    for (; calls > 0; --calls) {
      decltype(call()) result;
      seconds += seconds_for(1, [&] { result = call(); });
      result = {};
      tenon::release_cached();
    }
    return seconds;
  }};
}

/// Removing the last call's output is not timed.
template <class Call>
Task writing(const fs::path& output, const Call& call) {
  return {[=](std::int64_t calls) {
    double seconds = 0;
    for (; calls > 0; --calls) {
      fs::remove(output);
      sync();
      seconds += seconds_for(1, call);
    }
    return seconds;
  }};
}

}  // namespace

/// What is written, or loaded for a check, goes to the file "out" beside the job's, in its format.
Task prepare(const Job& job) {
  const std::string_view operation = job.operation;
  const tenon::Device device = tenon::device(job.device);
  const tenon::DType dtype = tenon::parse_dtype(job.destination.dtype);
  const int stored_bits = bits_of(tenon::parse_dtype(job.source.dtype));
  const fs::path file = job.path;
  const fs::path output = file.parent_path() / ("out" + file.extension().string());
  if (operation == "read") {
    return loading(
        [&job, growth = bits_of(dtype) / stored_bits] { return read_plainly(job, growth); });
  }
  if (operation == "write") {
    const auto bytes =
        static_cast<std::int64_t>(fs::file_size(file) * bits_of(dtype) / stored_bits);
    return writing(output, [&job, output, bytes] { write_plainly(job, output, bytes); });
  }
  if (operation == "convert") {
    return writing(output, [=] { tenon::convert(file, output, {device, dtype}); });
  }
  if (operation == "save") {
    return writing(output,
                   [output, weights = tenon::load(file, {device})] { save(output, weights); });
  }

  const auto options =
      operation == "map" ? tenon::LoadOptions{.map = true} : tenon::LoadOptions{device, dtype};
  Task task = loading([=] {
    tenon::Weights weights = tenon::load(file, options);
    device.synchronize();
    return weights;
  });
  task.deliver = [=] {
    return seconds_for(1, [&] {
      tenon::save(output, tenon::load(file, options));
      tenon::release_cached();
    });
  };
  return task;
}

}  // namespace bench
