// group_norm and batch_norm. A group is read twice: once for its moments, around its
// first element, and once to write. No sum depends on the number of threads.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "compute/jobs.hpp"
#include "simd/image_kernels.hpp"

namespace tenon::cpu {
namespace {

/// Of the distances from `pivot`.
struct GroupSums {
  double pivot;
  double sum = 0;
  double squares = 0;
};

/// One thread's arrays, with `width` columns each.
class ChannelNormalizer {
 public:
  static constexpr std::int64_t bytes_for(std::int64_t width) {
    return 9 * round_up_to_lines(width * size_of(DType::f32));
  }

  ChannelNormalizer(const ComputeContext& context, const ChannelNormJob& job, std::int64_t width,
                    Byte* memory)
      : context_(context),
        job_(job),
        dtype_(slot(job.input.dtype)),
        width_(bytes_for(width) / 9 / size_of(DType::f32)),
        pivots_(reinterpret_cast<double*>(memory)),
        sums_(pivots_ + width_),
        squares_(sums_ + width_) {
    std::fill_n(memory, bytes_for(width), 0);
    auto* const floats = reinterpret_cast<float*>(squares_ + width_);
    factors_ = {floats, floats + width_, floats + 2 * width_};
  }

  /// Sums `count` elements from `position` on, as rows of `run_width`.
  GroupSums measure_run(std::int64_t position, std::int64_t count) const {
    GroupSums group{element(position)};
    std::fill_n(pivots_, run_width, group.pivot);
    const std::int64_t rest = count % run_width;
    sum_columns(position, count / run_width, run_width);
    collect({0, run_width}, group);
    if (rest == 0) return group;
    sum_columns(position + count - rest, 1, rest);
    collect({0, rest}, group);
    return group;
  }

  /// Gives `groups` the sums of some pixels of a channels-last item.
  void measure_pixels(std::int64_t item, Range pixels, GroupSums* groups) const {
    const std::int64_t size = job_.channels / job_.groups;
    const std::int64_t first = item * job_.pixels * job_.channels;
    for (std::int64_t group = 0; group < job_.groups; ++group) {
      groups[group] = {element(first + group * size)};
      std::fill_n(pivots_ + group * size, size, groups[group].pivot);
    }
    sum_columns(first + pixels.begin * job_.channels, pixels.size(), job_.channels);
    for (std::int64_t group = 0; group < job_.groups; ++group) {
      collect({group * size, (group + 1) * size}, groups[group]);
    }
  }

  /// Sets the factors of `channels`, whose moments the job has.
  void set_factors(Range channels) const {
    const auto of = [&](const Elements& row) {
      return row.memory != nullptr ? address_of(row, channels.begin) : nullptr;
    };
    context_.images.factors_of({of(job_.mean), of(job_.variance), of(job_.weight), of(job_.bias),
                                channels.size(), static_cast<float>(job_.epsilon)},
                               factors_);
  }

  /// Sets the factors of `channels`, which are of one group, from column `at` on.
  void set_factors(Range channels, std::int64_t at, const GroupSums& group) const {
    const auto given = [](const Elements& row, std::int64_t channel, float otherwise) {
      return row.memory != nullptr ? value_at<float>(address_of(row, channel)) : otherwise;
    };
    const std::int64_t group_channels = job_.channels / job_.groups;
    const auto count = static_cast<double>(group_channels * job_.pixels);
    const double offset = group.sum / count;
    const double mean = group.pivot + offset;
    const double reciprocal = 1 / std::sqrt(group.squares / count - offset * offset + job_.epsilon);
    for (std::int64_t channel = channels.begin; channel < channels.end; ++channel, ++at) {
      const double scale = 2 * reciprocal * given(job_.weight, channel, 1);
      const auto centre = static_cast<float>(mean / 2);
      const double rounding = centre == mean / 2 ? 0 : (centre - mean / 2) * scale;
      factors_.centres[at] = centre;
      factors_.scales[at] = static_cast<float>(scale);
      factors_.shifts[at] = static_cast<float>(given(job_.bias, channel, 0) + rounding);
    }
  }

  void write(std::int64_t position, std::int64_t rows, std::int64_t length, bool by_columns) const {
    const auto& kernels =
        by_columns ? context_.images.rescale_columns : context_.images.rescale_rows;
    kernels[dtype_]({address_of(job_.input, position), rows, length}, factors_,
                    address_of(job_.output, position));
  }

 private:
  static constexpr std::int64_t run_width = 16;

  template <class T>
  static T value_at(const Byte* address) {
    T value;
    std::memcpy(&value, address, sizeof value);
    return value;
  }

  double element(std::int64_t position) const {
    const Byte* const address = address_of(job_.input, position);
    if (job_.input.dtype == DType::f32) return value_at<float>(address);
    return std::bit_cast<double>(rules::convert_code(format_of(job_.input.dtype),
                                                     value_at<std::uint16_t>(address),
                                                     format_of(DType::f64), false));
  }

  /// Sets the sums of `length` columns.
  void sum_columns(std::int64_t position, std::int64_t rows, std::int64_t length) const {
    const auto sum_in_bands = [&](std::int64_t band) {
      for (double* const each : {sums_, squares_}) std::fill_n(each, length, 0);
      context_.images.add_moments[dtype_]({address_of(job_.input, position), rows, length}, band,
                                          pivots_, sums_, squares_);
      return std::isfinite(std::reduce(squares_, squares_ + length));
    };
    // Squares in f32 may overflow. Those that underflow matter only beside a tiny epsilon.
    if (job_.epsilon < 1e-30 || !sum_in_bands(16)) sum_in_bands(1);
  }

  void collect(Range columns, GroupSums& group) const {
    group.sum += std::reduce(sums_ + columns.begin, sums_ + columns.end);
    group.squares += std::reduce(squares_ + columns.begin, squares_ + columns.end);
  }

  const ComputeContext& context_;
  const ChannelNormJob& job_;
  std::size_t dtype_;
  std::int64_t width_;
  double* pivots_;
  double* sums_;
  double* squares_;
  ChannelFactors factors_{};
};

Cost cost_of_passes(const ChannelNormJob& job, std::int64_t passes) {
  const std::int64_t channels = job.items * job.channels;
  return {nanoseconds_to_move(channels * job.pixels * passes * size_of(DType::f32)) + 2 * channels,
          Tuning::op_setup};
}

/// Each task measures a group and writes it, while it is in the cache.
void normalize_planes(const ComputeContext& context, const ChannelNormJob& job) {
  constexpr std::int64_t width = 32;
  const std::int64_t size = job.groups != 0 ? job.channels / job.groups
                                            : std::min(divide_up(4096, job.pixels), job.channels);
  const std::int64_t groups = divide_up(job.channels, size);
  const auto body = [&](std::int64_t begin, std::int64_t end) {
    const LocalBuffer memory(ChannelNormalizer::bytes_for(width));
    const ChannelNormalizer normalizer(context, job, width, memory.data());
    for (std::int64_t task = begin; task < end; ++task) {
      const std::int64_t item = task / groups;
      const std::int64_t first = task % groups * size;
      const std::int64_t last = std::min(first + size, job.channels);
      const auto position = [&](std::int64_t channel) {
        return (item * job.channels + channel) * job.pixels;
      };
      GroupSums sums{};
      if (job.groups != 0) sums = normalizer.measure_run(position(first), size * job.pixels);
      for (std::int64_t channel = first; channel < last; channel += width) {
        const Range channels{channel, std::min(channel + width, last)};
        job.groups != 0 ? normalizer.set_factors(channels, 0, sums)
                        : normalizer.set_factors(channels);
        normalizer.write(position(channel), channels.size(), job.pixels, false);
      }
    }
  };
  context.parallel_for(job.items * groups, cost_of_passes(job, job.groups != 0 ? 4 : 2), body);
}

/// A group's channels lie in every pixel. So bands of pixels are measured first, and then written.
void normalize_pixels(const ComputeContext& context, const ChannelNormJob& job) {
  // With given moments, the items are just more pixels.
  const std::int64_t items = job.groups != 0 ? job.items : 1;
  const std::int64_t pixels = job.items * job.pixels / items;
  // The sums of a band take little room and time beside the band itself.
  const std::int64_t min_band = std::clamp<std::int64_t>(items * pixels / 32, 64, 256);
  const std::int64_t band = even_share(pixels, std::max(min_band, 8192 / job.channels), 16);
  const std::int64_t bands = divide_up(pixels, band);
  ScratchPool pool(job.context, ChannelNormalizer::bytes_for(job.channels));
  const auto for_each_band = [&](auto visit) {
    context.parallel_for(items * bands, cost_of_passes(job, 2), [&](auto begin, auto end) {
      const ScratchPool::Lease memory(pool);
      const ChannelNormalizer normalizer(context, job, job.channels, memory.data());
      for (std::int64_t task = begin; task < end; ++task) {
        const std::int64_t first = task % bands * band;
        visit(normalizer, task, Range{first, std::min(first + band, pixels)},
              task == begin || first == 0);
      }
    });
  };

  ScratchPool all_sums(job.context, items * bands * job.groups * std::int64_t{sizeof(GroupSums)});
  const ScratchPool::Lease lease(all_sums);
  const auto sums_of = [&](std::int64_t task) {
    return reinterpret_cast<GroupSums*>(lease.data()) + task * job.groups;
  };
  if (job.groups != 0) {
    for_each_band([&](const auto& normalizer, std::int64_t task, Range range, bool /*starts*/) {
      normalizer.measure_pixels(task / bands, range, sums_of(task));
    });
    for (std::int64_t task = 0; task < items * bands; ++task) {
      GroupSums* const total = sums_of(task / bands * bands);
      for (std::int64_t group = 0; task % bands != 0 && group < job.groups; ++group) {
        total[group].sum += sums_of(task)[group].sum;
        total[group].squares += sums_of(task)[group].squares;
      }
    }
  }
  for_each_band([&](const auto& normalizer, std::int64_t task, Range range, bool starts) {
    const std::int64_t item = task / bands;
    if (starts && job.groups == 0) normalizer.set_factors({0, job.channels});
    for (std::int64_t group = 0; starts && group < job.groups; ++group) {
      const std::int64_t size = job.channels / job.groups;
      normalizer.set_factors({group * size, (group + 1) * size}, group * size,
                             sums_of(item * bands)[group]);
    }
    normalizer.write((item * pixels + range.begin) * job.channels, range.size(), job.channels,
                     true);
  });
}

}  // namespace

void run(const ComputeContext& context, const ChannelNormJob& job) {
  const bool by_pixels = job.channels_last || (job.pixels == 1 && job.groups == 0);
  by_pixels ? normalize_pixels(context, job) : normalize_planes(context, job);
}

}  // namespace tenon::cpu
