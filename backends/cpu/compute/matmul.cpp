// Cuts matrix products into tiles of the output. With few rows, a tile streams the right side as it
// is stored. With more, the copy engine packs and converts a block of it that stays in the
// second-level cache while the rows pass.
#include <algorithm>

#include "compute/grid.hpp"
#include "compute/jobs.hpp"

namespace tenon::cpu {
namespace {

/// Up to here, packing the right side would cost more than the arithmetic that it speeds up.
constexpr std::int64_t few_rows = 12;

/// A right side of this size is read from the cache, however it is laid out.
constexpr std::int64_t small_bytes = 32 << 10;

/// Rows of the right side that are streamed at once: what the hardware's prefetchers follow.
constexpr std::int64_t streamed_rows = 16;

constexpr std::int64_t packed_depth_bytes = 1536;
constexpr std::int64_t packed_columns = 256;
constexpr std::int64_t most_rows = 1536;
constexpr std::int64_t multiplications_per_nanosecond = 64;

enum class Way { by_rows, by_columns, packed };

class Multiplier {
 public:
  Multiplier(const Workshop& workshop, const MatmulJob& job)
      : workshop_(workshop),
        job_(job),
        size_(size_of(job.type)),
        panel_(workshop.products.panel_columns[job.type == DType::f64 ? 1 : 0]),
        items_(job.batch),
        way_(choose_way()),
        left_is_ready_(has_rows_in_type(job.left, job.depth)),
        output_is_ready_(has_rows_in_type(job.output, job.columns)) {
    const std::int64_t item_count = count_of(job.batch);
    const double weights =
        static_cast<double>(item_count * job.columns) * static_cast<double>(job.depth);
    // Reading a weight from memory takes as long as several multiplications by it.
    nanoseconds_ = static_cast<std::int64_t>(weights * static_cast<double>(job.rows + 4) /
                                             multiplications_per_nanosecond) +
                   20 * item_count;
    choose_tiles(item_count);
  }

  void run() const {
    const std::int64_t sums_bytes = output_is_ready_ ? 0 : whole_lines(rows_ * columns_ * size_);
    const std::int64_t left_bytes = left_is_ready_ ? 0 : whole_lines(rows_ * depth_ * size_);
    const std::int64_t packed_bytes = way_ == Way::packed ? depth_ * columns_ * size_ : 0;
    Buffers buffers(job_.context, sums_bytes + left_bytes + packed_bytes);
    const std::int64_t extents[] = {count_of(job_.batch), job_.rows, job_.columns};
    Grid tiles({3, extents});
    tiles.box[1] = rows_;
    tiles.box[2] = columns_;
    workshop_.spread(tiles.boxes(), nanoseconds_, [&](std::int64_t begin, std::int64_t end) {
      const Buffers::Lease memory(buffers);
      const Spare spare{memory.data(), memory.data() + sums_bytes,
                        memory.data() + sums_bytes + left_bytes};
      for (Cursor tile(tiles, begin); begin < end; ++begin, tile.advance()) multiply(tile, spare);
    });
  }

 private:
  struct Spare {
    Byte* sums;
    Byte* left;
    Byte* packed;
  };

  bool has_rows_in_type(const Matrices& side, std::int64_t length) const {
    return side.elements.dtype == job_.type && (side.column_stride == 1 || length == 1);
  }

  Way choose_way() const {
    const DType dtype = job_.right.elements.dtype;
    if (workshop_.products.by_rows[slot(dtype)] == nullptr || compute_type_of(dtype) != job_.type) {
      return Way::packed;
    }
    const bool few = job_.rows <= few_rows;
    if (few && job_.right.row_stride == 1 && job_.depth > 1) return Way::by_columns;
    const bool is_small = dtype == job_.type && job_.depth * job_.columns * size_ <= small_bytes;
    return (few || is_small) && (job_.right.column_stride == 1 || job_.columns == 1) ? Way::by_rows
                                                                                     : Way::packed;
  }

  /// As large as the caches allow, but so many that the threads get even shares.
  void choose_tiles(std::int64_t item_count) {
    const bool packs = way_ == Way::packed;
    depth_ = even_share(job_.depth, packs ? packed_depth_bytes / size_ : 8192, 16);
    const std::int64_t panels = divide_up(job_.columns, panel_);
    std::int64_t down = divide_up(job_.rows, most_rows);
    std::int64_t across = divide_up(job_.columns, packs ? packed_columns : 4096);
    if (nanoseconds_ >= ThreadPool::least_shared_nanoseconds) {
      const std::int64_t threads = workshop_.threads.threads_for(nanoseconds_);
      const auto is_even = [&] {
        const std::int64_t tasks = item_count * down * divide_up(panels, divide_up(panels, across));
        return tasks % threads == 0 || tasks >= 8 * threads;
      };
      while (!is_even()) {
        const bool cuts_rows = job_.rows / down > std::max(job_.columns / across, 4 * few_rows);
        if (!cuts_rows && across >= panels) break;
        ++(cuts_rows ? down : across);
      }
    }
    rows_ = down == 1 ? job_.rows : divide_up(job_.rows, down * 6) * 6;
    columns_ = (across == 1 ? panels : divide_up(panels, across)) * panel_;
  }

  /// The size of equal parts of `total`, a multiple of `unit` unless there is just one.
  static std::int64_t even_share(std::int64_t total, std::int64_t most, std::int64_t unit) {
    return total <= most ? total : divide_up(total, divide_up(total, most) * unit) * unit;
  }

  static Matrix matrix_of(const Matrices& side, Byte* address) {
    return {side.elements.dtype, address, side.row_stride, side.column_stride};
  }

  /// Panel after panel, each with its rows in order.
  void pack(const Matrix& right, std::int64_t depth, std::int64_t columns, Byte* packed) const {
    const std::int64_t whole = columns / panel_;
    if (whole != 0) {
      plugin::LoopNest<2> nest;
      nest.add(whole, [&](int i) { return panel_ * (i == 0 ? depth : right.column_stride); });
      nest.add(depth, [&](int i) { return i == 0 ? panel_ : right.row_stride; });
      nest.add(panel_, [&](int i) { return i == 0 ? 1 : right.column_stride; });
      workshop_.copy(nest, {job_.type, packed}, {right.dtype, right.address});
    }
    const std::int64_t done = whole * panel_;
    if (done == columns) return;
    workshop_.copy(depth, columns - done, {job_.type, packed + done * depth * size_, panel_},
                   right.from(0, done));
  }

  /// Gives `product` its right side, and runs it.
  void add_product(ProductTile product, const Matrix& right, Byte* packed) const {
    const ProductKernels& kernels = workshop_.products;
    const std::int64_t size = size_of(right.dtype);
    product.right = right.address;
    product.right_dtype = right.dtype;
    if (way_ == Way::packed) {
      pack(right, product.depth, product.columns, packed);
      product.right = packed;
      product.right_stride = panel_ * size_;
      product.panel_stride = product.depth * product.right_stride;
      product.ahead = 8 * product.right_stride;
      return kernels.by_rows[slot(job_.type)](product);
    }
    if (way_ == Way::by_columns) {
      product.right_stride = right.column_stride * size;
      product.ahead = 4 * product.right_stride;
      return kernels.by_columns[slot(right.dtype)](product);
    }
    product.right_stride = right.row_stride * size;
    product.panel_stride = panel_ * size;
    const bool streams =
        product.columns > panel_ && product.depth * product.columns * size > small_bytes;
    const std::int64_t step = streams ? streamed_rows : product.depth;
    product.ahead = streamed_rows * product.right_stride;
    for (std::int64_t left = product.depth; left > 0; left -= step) {
      product.depth = std::min(step, left);
      kernels.by_rows[slot(right.dtype)](product);
      product.left += step * size_;
      product.right += step * product.right_stride;
      product.start = product.out;
      product.start_stride = product.out_stride;
    }
  }

  void multiply(const Cursor& tile, const Spare& spare) const {
    const Cursor item(items_, tile.start(0));
    const std::int64_t row = tile.start(1);
    const std::int64_t column = tile.start(2);
    const Matrix left = matrix_of(job_.left, item.address(job_.left.elements)).from(row, 0);
    const Matrix right = matrix_of(job_.right, item.address(job_.right.elements)).from(0, column);
    const Matrix output =
        matrix_of(job_.output, item.address(job_.output.elements)).from(row, column);
    const Matrix sums = output_is_ready_ ? output : Matrix{job_.type, spare.sums, tile.extent(2)};
    ProductTile product{};
    product.rows = tile.extent(1);
    product.columns = tile.extent(2);
    product.out = sums.address;
    product.out_stride = sums.row_stride * size_;
    const auto start_from = [&](const Matrix& start) {
      product.start = start.address;
      product.start_stride = start.row_stride * size_;
    };
    if (job_.bias.elements.memory != nullptr) {
      const Matrix bias = matrix_of(job_.bias, address_of(job_.bias.elements)).from(row, column);
      const bool is_ready = has_rows_in_type(job_.bias, job_.columns);
      if (!is_ready) workshop_.copy(product.rows, product.columns, sums, bias);
      start_from(is_ready ? bias : sums);
    }
    for (std::int64_t first = 0; first < job_.depth; first += depth_) {
      product.depth = std::min(depth_, job_.depth - first);
      const Matrix factors =
          left_is_ready_ ? left.from(0, first) : Matrix{job_.type, spare.left, product.depth};
      if (!left_is_ready_)
        workshop_.copy(product.rows, product.depth, factors, left.from(0, first));
      product.left = factors.address;
      product.left_stride = factors.row_stride * size_;
      add_product(product, right.from(first, 0), spare.packed);
      start_from(sums);
    }
    if (!output_is_ready_) workshop_.copy(product.rows, product.columns, output, sums);
  }

  const Workshop& workshop_;
  const MatmulJob& job_;
  std::int64_t size_;
  std::int64_t panel_;
  Grid items_;
  Way way_;
  bool left_is_ready_;
  bool output_is_ready_;
  std::int64_t nanoseconds_ = 0;
  // Of a tile, and of one block of its work.
  std::int64_t rows_ = 0;
  std::int64_t columns_ = 0;
  std::int64_t depth_ = 0;
};

}  // namespace

void run(const Workshop& workshop, const MatmulJob& job) { Multiplier(workshop, job).run(); }

}  // namespace tenon::cpu
