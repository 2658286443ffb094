#include "compute/epilogue.hpp"

#include <algorithm>

namespace tenon::cpu {
namespace {

/// An addend that the kernel cannot read is converted in pieces of this many rows and columns.
constexpr std::int64_t converted_side = 64;

bool kernel_takes(const Matrix& matrix, std::int64_t columns) {
  return matrix.address == nullptr ||
         (is_kernel_float(matrix.dtype) && (matrix.column_stride == 1 || columns == 1));
}

FloatRows rows_of(const Matrix& matrix) {
  return {matrix.address, matrix.row_stride * size_of(matrix.dtype), matrix.dtype};
}

}  // namespace

void Epilogue::finish(const ComputeContext& context, std::int64_t rows, std::int64_t columns,
                      const Matrix& sums) const {
  if (kernel_takes(bias, columns) && kernel_takes(residual, columns)) {
    const bool writes_output = kernel_takes(output, columns);
    context.products.finish({rows,
                             columns,
                             sums.address,
                             rows_of(sums).stride,
                             {rows_of(bias), rows_of(residual)},
                             activation,
                             rows_of(writes_output ? output : sums)});
    if (!writes_output) context.copy(rows, columns, output, sums);
    return;
  }
  constexpr std::int64_t piece_bytes = converted_side * converted_side * sizeof(float);
  const LocalBuffer buffer(2 * piece_bytes);
  for (std::int64_t row = 0; row < rows; row += converted_side) {
    for (std::int64_t column = 0; column < columns; column += converted_side) {
      const std::int64_t height = std::min(rows - row, converted_side);
      const std::int64_t width = std::min(columns - column, converted_side);
      const auto convert = [&](Matrix& addend, Byte* memory) {
        if (kernel_takes(addend, width)) return;
        const bool repeats = addend.row_stride == 0;
        const Matrix converted{DType::f32, memory, repeats ? 0 : width};
        context.copy(repeats ? 1 : height, width, converted, addend);
        addend = converted;
      };
      Epilogue piece = from(row, column);
      convert(piece.bias, buffer.data());
      convert(piece.residual, buffer.data() + piece_bytes);
      piece.finish(context, height, width, sums.from(row, column));
    }
  }
}

}  // namespace tenon::cpu
