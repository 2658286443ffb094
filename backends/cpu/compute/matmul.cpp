// Cuts matrix products into tiles of the output. With few rows, a tile streams the right side as it
// is stored. With more, the copy engine packs and converts a block of it that stays in the
// second-level cache while the rows pass.
#include <algorithm>
#include <cstring>

#include "compute/jobs.hpp"
#include "compute/product.hpp"
#include "compute/product_group.hpp"

namespace tenon::cpu {
namespace {

/// Up to here, packing the right side would cost more than the arithmetic that it speeds up.
constexpr std::int64_t max_unpacked_rows = 12;

/// A right side of this size is read from the cache, however it is laid out.
constexpr std::int64_t small_bytes = 32 << 10;

/// Rows of the right side that are streamed at once: what the hardware's prefetchers follow.
constexpr std::int64_t streamed_rows = 16;

constexpr std::int64_t packed_depth_bytes = 1536;
constexpr std::int64_t max_packed_columns = 256;
constexpr std::int64_t max_rows = 1536;

/// The sums of so many rows go to the epilogue while they are in the first-level cache.
constexpr std::int64_t finished_rows = 24;

/// How far each stream of columns is prefetched. Half or twice as far is a tenth slower.
constexpr std::int64_t streamed_bytes_ahead = 2048;

enum class Strategy { by_rows, by_columns, packed };

class Multiplier {
 public:
  Multiplier(const ComputeContext& context, const Product& product)
      : context_(context),
        product_(product),
        job_(product.job),
        size_(size_of(job_.type)),
        panel_(context.products.panel_columns[job_.type == DType::f64 ? 1 : 0]),
        items_(job_.batch),
        strategy_(choose_strategy()),
        pairs_(strategy_ != Strategy::by_rows && context.products.pairs_by_rows != nullptr &&
               job_.left.elements.dtype == DType::bf16 && job_.right.elements.dtype == DType::bf16),
        factor_type_(pairs_ ? DType::bf16 : job_.type),
        // By the job and not the tile, since it sets the order of the additions.
        streams_(strategy_ == Strategy::by_rows && job_.columns > panel_ &&
                 job_.depth * job_.columns * size_of(job_.right.elements.dtype) > small_bytes),
        left_is_ready_(has_rows_in(factor_type_, job_.left, job_.depth) && !left_rows_collide()),
        // Streaming adds to the sums again and again, so those of two threads must lie far apart.
        output_is_ready_(!streams_ && has_rows_in(job_.type, job_.output, job_.columns)),
        has_epilogue_(product.fused != nullptr || (job_.type == DType::f32 && !output_is_ready_)),
        nanoseconds_(product.nanoseconds()) {
    choose_tiles(count_of(job_.batch));
  }

  void run() const {
    // An epilogue that follows the only block of the depth needs room for a few rows.
    const std::int64_t sum_rows =
        finishes_in_strips() && depth_ == job_.depth ? std::min(rows_, finished_rows) : rows_;
    const std::int64_t sums_bytes =
        output_is_ready_ ? 0 : round_up_to_lines(sum_rows * columns_ * size_);
    const std::int64_t left_bytes =
        left_is_ready_ ? 0 : round_up_to_lines(rows_ * steps(depth_) * size_);
    const std::int64_t packed_bytes =
        strategy_ == Strategy::packed ? steps(depth_) * columns_ * size_ : 0;
    ScratchPool buffers(product_.context, sums_bytes + left_bytes + packed_bytes);
    const std::int64_t extents[] = {count_of(job_.batch), job_.rows, across_};
    Grid tiles({3, extents});
    tiles.box[1] = rows_;
    context_.parallel_for(tiles.boxes(), nanoseconds_, [&](std::int64_t begin, std::int64_t end) {
      const ScratchPool::Lease memory(buffers);
      const Scratch scratch{memory.data(), memory.data() + sums_bytes,
                            memory.data() + sums_bytes + left_bytes};
      for (BoxCursor tile(tiles, begin); begin < end; ++begin, tile.advance())
        multiply(tile, scratch);
    });
  }

 private:
  struct Scratch {
    Byte* sums;
    Byte* left;
    Byte* packed;
  };

  static bool has_rows_in(DType dtype, const Matrices& side, std::int64_t length) {
    return side.elements.dtype == dtype && (side.column_stride == 1 || length == 1);
  }

  /// Whether the left side's rows fall into the same sets of the first-level cache, where a narrow
  /// panel has too little arithmetic to hide their misses. Copying them is then much faster.
  bool left_rows_collide() const {
    return strategy_ == Strategy::packed && panel_ * size_ <= cache_line &&
           job_.left.row_stride * size_of(factor_type_) % 2048 == 0;
  }

  Strategy choose_strategy() const {
    const DType dtype = job_.right.elements.dtype;
    if (context_.products.by_rows[slot(dtype)] == nullptr || compute_type_of(dtype) != job_.type) {
      return Strategy::packed;
    }
    const bool few = job_.rows <= max_unpacked_rows;
    if (few && job_.right.row_stride == 1 && job_.depth > 1) return Strategy::by_columns;
    const bool is_small = dtype == job_.type && job_.depth * job_.columns * size_ <= small_bytes;
    return (few || is_small) && (job_.right.column_stride == 1 || job_.columns == 1)
               ? Strategy::by_rows
               : Strategy::packed;
  }

  /// As large as the caches allow, but so many that the threads get even shares.
  void choose_tiles(std::int64_t item_count) {
    const bool packs = strategy_ == Strategy::packed;
    depth_ = even_share(job_.depth, packs ? packed_depth_bytes / size_of(factor_type_) : 8192, 16);
    const std::int64_t panels = divide_up(job_.columns, panel_);
    std::int64_t down = divide_up(job_.rows, max_rows);
    // The packed block leaves over half of the cache to the left side and the sums.
    const std::int64_t packed_columns =
        std::clamp(context_.tuning.l2_bytes / 4096, panel_, max_packed_columns);
    across_ = divide_up(job_.columns, packs ? packed_columns : 4096);
    if (const std::int64_t wanted = context_.tasks_for(nanoseconds_); wanted > 1) {
      const auto is_even = [&] {
        const std::int64_t tasks = item_count * down * across_;
        return tasks % wanted == 0 || tasks >= 8 * context_.threads_for(nanoseconds_);
      };
      while (!is_even()) {
        const bool cuts_rows =
            job_.rows / down > std::max(job_.columns / across_, 4 * max_unpacked_rows);
        if (!cuts_rows && across_ >= panels) break;
        ++(cuts_rows ? down : across_);
      }
    }
    rows_ = down == 1 ? job_.rows : divide_up(job_.rows, down * 6) * 6;
    columns_ = divide_up(panels, across_) * panel_;
  }

  /// The tiles of a row differ by at most one panel.
  std::int64_t first_column(std::int64_t tile) const {
    if (tile == 0 || tile == across_) return tile == 0 ? 0 : job_.columns;
    const Schedule even{.count = divide_up(job_.columns, panel_), .threads = across_};
    return even.chunks(tile, tile).begin * panel_;
  }

  bool finishes_in_strips() const { return has_epilogue_ && strategy_ == Strategy::packed; }

  /// Of the kernel, each of which takes up to `size_` bytes of a row of the left side.
  std::int64_t steps(std::int64_t depth) const { return pairs_ ? (depth + 1) / 2 : depth; }

  /// Panel after panel, each with its steps in order.
  void pack(const Matrix& right, std::int64_t depth, std::int64_t columns, Byte* packed) const {
    const std::int64_t unit = pairs_ ? 2 : 1;
    const std::int64_t panel_elements = steps(depth) * panel_ * unit;
    const std::int64_t whole = columns / panel_;
    const auto copy_steps = [&](std::int64_t first, std::int64_t count, std::int64_t values) {
      const auto copy = [&](std::int64_t panels, std::int64_t column, std::int64_t width) {
        context_.copy({{panels, panel_elements, panel_ * right.column_stride},
                       {count, panel_ * unit, unit * right.row_stride},
                       {width, unit, right.column_stride},
                       {values, 1, right.row_stride}},
                      {factor_type_, packed + (column * steps(depth) + first * panel_) * size_},
                      {right.dtype, right.from(first * unit, column).address});
      };
      copy(whole, 0, panel_);
      copy(1, whole * panel_, columns - whole * panel_);
    };
    copy_steps(0, depth / unit, unit);
    if (depth % unit == 0) return;
    for (std::int64_t column = 0; column < columns; column += panel_) {
      std::memset(packed + (column * steps(depth) + depth / unit * panel_) * size_, 0,
                  panel_ * size_);
    }
    copy_steps(depth / unit, 1, 1);
  }

  /// Gives `product` a block of the left side, as the kernels read it.
  void set_left(ProductTile& product, const Matrix& left, Byte* scratch) const {
    const Matrix factors = left_is_ready_ ? left : Matrix{factor_type_, scratch, product.depth};
    if (!left_is_ready_) context_.copy(product.rows, product.depth, factors, left);
    product.left = factors.address;
    product.left_stride = factors.row_stride * size_of(factor_type_);
  }

  /// Gives `product` a packed block of the right side.
  void set_packed_right(ProductTile& product, const Matrix& right, Byte* packed) const {
    pack(right, product.depth, product.columns, packed);
    product.right = packed;
    product.right_dtype = factor_type_;
    product.right_stride = panel_ * size_;
    product.panel_stride = steps(product.depth) * product.right_stride;
    product.ahead = 8 * product.right_stride;
  }

  ProductKernel packed_kernel() const {
    return pairs_ ? context_.products.pairs_by_rows : context_.products.by_rows[slot(job_.type)];
  }

  /// Runs the last block of a packed product a few rows at a time, each with its epilogue.
  void finish_in_strips(ProductTile product, const Matrix& sums, const Epilogue& epilogue) const {
    const std::int64_t rows = product.rows;
    const bool has_all_rows = output_is_ready_ || product.start != nullptr;
    for (std::int64_t row = 0; row < rows; row += finished_rows) {
      const Matrix strip = sums.from(has_all_rows ? row : 0, 0);
      product.rows = std::min(rows - row, finished_rows);
      product.out = strip.address;
      if (product.start != nullptr) product.start = strip.address;
      packed_kernel()(product);
      epilogue.from(row, 0).finish(context_, product.rows, product.columns, strip);
      product.left += product.rows * product.left_stride;
    }
  }

  /// Gives `product` its right side, and runs it. That uses up its depth, left side and start.
  void add_product(ProductTile& product, const Matrix& right, Byte* packed) const {
    if (strategy_ == Strategy::packed) {
      set_packed_right(product, right, packed);
      return packed_kernel()(product);
    }
    const ProductKernels& kernels = context_.products;
    const std::int64_t size = size_of(right.dtype);
    product.right = right.address;
    product.right_dtype = right.dtype;
    if (strategy_ == Strategy::by_columns) {
      product.right_stride = right.column_stride * size;
      product.ahead =
          right.column_stride == product.depth
              ? streamed_bytes_ahead
              : divide_up(streamed_bytes_ahead, product.depth * size) * product.right_stride;
      return (pairs_ ? kernels.pairs_by_columns : kernels.by_columns[slot(right.dtype)])(product);
    }
    product.right_stride = right.row_stride * size;
    product.panel_stride = panel_ * size;
    const std::int64_t step = streams_ ? streamed_rows : product.depth;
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

  void multiply(const BoxCursor& tile, const Scratch& scratch) const {
    const BoxCursor item(items_, tile.start(0));
    const std::int64_t row = tile.start(1);
    const std::int64_t column = first_column(tile.start(2));
    const std::int64_t columns = first_column(tile.start(2) + 1) - column;
    const Matrix left = Product::matrix_of(job_.left, item).from(row, 0);
    const Matrix right = Product::matrix_of(job_.right, item).from(0, column);
    const Epilogue epilogue = product_.epilogue_of(item).from(row, column);
    const Matrix& output = epilogue.output;
    const Matrix buffer{job_.type, scratch.sums, columns};
    const Matrix& sums = output_is_ready_ ? output : buffer;
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): clearing it slows a small product.
    ProductTile product;
    product.rows = tile.extent(1);
    product.columns = columns;
    product.start = nullptr;
    product.out = sums.address;
    product.out_stride = sums.row_stride * size_;
    const auto start_from = [&](const Matrix& start) {
      product.start = start.address;
      product.start_stride = start.row_stride * size_;
    };
    if (const Matrix& bias = epilogue.bias; bias.address != nullptr && !has_epilogue_) {
      const bool is_ready = has_rows_in(job_.type, job_.bias, job_.columns);
      if (!is_ready) context_.copy(product.rows, product.columns, sums, bias);
      start_from(is_ready ? bias : sums);
    }
    for (std::int64_t first = 0; first < job_.depth; first += depth_) {
      product.depth = std::min(depth_, job_.depth - first);
      set_left(product, left.from(0, first), scratch.left);
      if (finishes_in_strips() && first + depth_ >= job_.depth) {
        set_packed_right(product, right.from(first, 0), scratch.packed);
        return finish_in_strips(product, sums, epilogue);
      }
      add_product(product, right.from(first, 0), scratch.packed);
      start_from(sums);
    }
    if (has_epilogue_) return epilogue.finish(context_, product.rows, product.columns, sums);
    if (!output_is_ready_) context_.copy(product.rows, product.columns, output, sums);
  }

  const ComputeContext& context_;
  Product product_;
  const MatmulJob& job_;
  std::int64_t size_;
  std::int64_t panel_;
  Grid items_;
  Strategy strategy_;
  bool pairs_;  ///< Whether both sides stay bf16, two to a step.
  DType factor_type_;
  bool streams_;  ///< Whether the right side is read a few of its rows at a time.
  bool left_is_ready_;
  bool output_is_ready_;
  bool has_epilogue_;  ///< It also adds the bias, and converts to the output.
  std::int64_t nanoseconds_;
  std::int64_t across_ = 0;  ///< The tiles in a row.
  // Of the largest tile, and of one block of its work.
  std::int64_t rows_ = 0;
  std::int64_t columns_ = 0;
  std::int64_t depth_ = 0;
};

void run_product(const ComputeContext& context, const Product& product) {
  FewRowsProduct::suits(context, product.job) ? FewRowsProduct(context, product).run()
                                              : Multiplier(context, product).run();
}

void record_product(Recording& recording, const Product& product) {
  FewRowsProduct::suits(recording.context(), product.job) ? recording.add<FewRowsProduct>(product)
                                                          : recording.add<Multiplier>(product);
}

}  // namespace

void run(const ComputeContext& context, const MatmulJob& job) {
  run_product(context, Product(job));
}
void run(const ComputeContext& context, const FusedMatmulJob& job) {
  run_product(context, Product(job));
}

void record(Recording& recording, const MatmulJob& job) {
  if (!try_record_in_group(recording, job)) record_product(recording, Product(job));
}

void record(Recording& recording, const FusedMatmulJob& job) {
  record_product(recording, Product(job));
}

}  // namespace tenon::cpu
