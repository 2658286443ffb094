// A radix sort, from the lowest digit up, so it is stable and its time is linear whatever the
// values. It skips the bits in which all of a row's keys agree.
#include "compute/sort.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

namespace tenon::cpu {
namespace {

/// Between an element's bits and a key that rises in the order of the result.
template <class Code>
class KeyCodec {
 public:
  explicit KeyCodec(const TopJob& job)
      : is_float_(is_floating(job.rows.input.dtype)),
        infinity_(static_cast<Code>(format_of(job.rows.input.dtype).max_code + 1)),
        flip_(job.largest ? ones : 0) {}

  Code key(Code code) const {
    const auto magnitude = static_cast<Code>(code & ~sign);
    const auto of_float =
        static_cast<Code>(code == magnitude ? sign + magnitude : sign - magnitude);
    return (!is_float_ ? code ^ sign : magnitude > infinity_ ? ones : of_float) ^ flip_;
  }

  /// False for the keys that several codes share: those of NaN and of zero.
  bool try_decode(Code key, Code& code) const {
    const auto rising = static_cast<Code>(key ^ flip_);
    code = static_cast<Code>(!is_float_ || rising >= sign ? rising ^ sign : 0 - rising);
    return !is_float_ || (rising != sign && rising != ones);
  }

 private:
  static constexpr Code ones = std::numeric_limits<Code>::max();
  static constexpr Code sign = ones / 2 + 1;

  bool is_float_;
  Code infinity_;
  Code flip_;
};

/// Sorts one row at a time. Each of its `parts` is a thread's stretch of the row.
template <class Code>
class RowSorter {
 public:
  static constexpr std::int64_t max_parts = 64;

  static std::int64_t bytes(std::int64_t length, std::int64_t parts) {
    return 2 * length * sizeof(Entry) + (parts * sizeof(Word) << max_digit_bits(length));
  }

  RowSorter(const ComputeContext& context, const TopJob& job, std::int64_t parts, Byte* memory)
      : context_(context),
        job_(job),
        codec_(job),
        length_(job.rows.length),
        parts_(parts),
        entries_(reinterpret_cast<Entry*>(memory)),
        spare_(entries_ + length_),
        counts_(reinterpret_cast<Word*>(spare_ + length_)) {}

  void sort(std::int64_t row) {
    const Byte* const in = address_of(job_.rows.input, row * job_.rows.input.strides[0]);
    const Word varying = read(in);
    int shift = std::countr_zero(varying);
    const int end = static_cast<int>(std::bit_width(varying));
    while (shift < end) {
      const std::int64_t passes = divide_up(end - shift, max_digit_bits(length_));
      const int bits = static_cast<int>(divide_up(end - shift, passes));
      distribute(shift, bits);
      shift += bits;
    }
    write(in, row);
  }

 private:
  using Word = std::conditional_t<sizeof(Code) == 8, std::uint64_t, std::uint32_t>;

  struct Entry {
    Word key;
    Word position;
  };

  /// A pass costs its buckets as well as its entries.
  static int max_digit_bits(std::int64_t length) { return length < 4096 ? 8 : 11; }

  template <class Body>
  void for_each_part(std::int64_t count, Body body) const {
    if (parts_ == 1) return body(0, Range{0, count});
    context_.parallel_for(parts_, length_, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t part = begin; part < end; ++part) {
        body(part, Range{count * part / parts_, count * (part + 1) / parts_});
      }
    });
  }

  static Code code_at(const Byte* in, std::int64_t position) {
    Code code;
    std::memcpy(&code, in + position * sizeof code, sizeof code);
    return code;
  }

  /// Returns the bits in which some keys differ.
  Word read(const Byte* in) const {
    Word differences[max_parts];
    for_each_part(length_, [&](std::int64_t part, Range range) {
      const KeyCodec<Code> codec = codec_;
      Entry* const entries = entries_;
      const Word first = codec.key(code_at(in, 0));
      Word different = 0;
      for (std::int64_t i = range.begin; i < range.end; ++i) {
        const Word key = codec.key(code_at(in, i));
        entries[i] = {key, static_cast<Word>(i)};
        different |= key ^ first;
      }
      differences[part] = different;
    });
    Word varying = 0;
    for (std::int64_t part = 0; part < parts_; ++part) varying |= differences[part];
    return varying;
  }

  /// Orders the entries by one digit. Within a bucket, the parts keep their order.
  void distribute(int shift, int bits) {
    const std::int64_t buckets = std::int64_t{1} << bits;
    const auto digit_of = [shift, mask = buckets - 1](Entry entry) {
      return static_cast<std::int64_t>(entry.key >> shift) & mask;
    };
    const Entry* const from = entries_;
    Entry* const to = spare_;
    for_each_part(length_, [=, this](std::int64_t part, Range range) {
      Word* const counts = counts_ + part * buckets;
      std::fill_n(counts, buckets, 0);
      for (std::int64_t i = range.begin; i < range.end; ++i) ++counts[digit_of(from[i])];
    });
    Word start = 0;
    for (std::int64_t bucket = 0; bucket < buckets; ++bucket) {
      for (std::int64_t part = 0; part < parts_; ++part) {
        start += std::exchange(counts_[part * buckets + bucket], start);
      }
    }
    for_each_part(length_, [=, this](std::int64_t part, Range range) {
      Word* const next = counts_ + part * buckets;
      for (std::int64_t i = range.begin; i < range.end; ++i) {
        const Entry entry = from[i];
        to[next[digit_of(entry)]++] = entry;
      }
    });
    std::swap(entries_, spare_);
  }

  void write(const Byte* in, std::int64_t row) const {
    for_each_part(job_.k, [&](std::int64_t /*part*/, Range range) {
      const KeyCodec<Code> codec = codec_;
      const Entry* const entries = entries_;
      Byte* const values = address_of(job_.rows.output, row * job_.k);
      Byte* const positions = address_of(job_.positions, row * job_.k);
      for (std::int64_t i = range.begin; i < range.end; ++i) {
        const auto position = static_cast<std::int64_t>(entries[i].position);
        Code code = 0;
        if (!codec.try_decode(static_cast<Code>(entries[i].key), code))
          code = code_at(in, position);
        std::memcpy(values + i * sizeof code, &code, sizeof code);
        std::memcpy(positions + i * sizeof position, &position, sizeof position);
      }
    });
  }

  const ComputeContext& context_;
  const TopJob& job_;
  KeyCodec<Code> codec_;
  std::int64_t length_;
  std::int64_t parts_;
  Entry* entries_;
  Entry* spare_;
  Word* counts_;
};

/// The threads share the rows, unless those are few and long.
template <class Code>
void sort_codes(const ComputeContext& context, const TopJob& job) {
  using Sorter = RowSorter<Code>;
  constexpr std::int64_t min_part_length = 1 << 15;
  const Rows& rows = job.rows;
  const Cost cost = rows.count * rows.length * std::int64_t{sizeof(Code)};
  const std::int64_t threads = context.threads_for(cost);
  const std::int64_t by_length =
      std::min({rows.length / min_part_length, threads, Sorter::max_parts});
  const std::int64_t parts = by_length > rows.count ? by_length : 1;
  ScratchPool buffers(job.context, Sorter::bytes(rows.length, parts));
  const auto sort = [&](std::int64_t begin, std::int64_t end) {
    const ScratchPool::Lease memory(buffers);
    Sorter sorter(context, job, parts, memory.data());
    for (std::int64_t row = begin; row < end; ++row) sorter.sort(row);
  };
  parts > 1 ? sort(0, rows.count) : context.parallel_for(rows.count, cost, sort);
}

}  // namespace

/// For a smaller share of a row, a heap is quicker.
bool should_sort(const TopJob& job) {
  return job.k > max_small_k && job.k >= job.rows.length / 32 &&
         std::in_range<std::uint32_t>(job.rows.length);
}

void sort_rows(const ComputeContext& context, const TopJob& job) {
  switch (size_of(job.rows.input.dtype)) {
    case 2: return sort_codes<std::uint16_t>(context, job);
    case 4: return sort_codes<std::uint32_t>(context, job);
    default: return sort_codes<std::uint64_t>(context, job);
  }
}

}  // namespace tenon::cpu
