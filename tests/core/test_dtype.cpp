// Dtypes, their C++ types and limits, and single values.
#include <cfloat>
#include <cmath>
#include <complex>
#include <sstream>
#include <type_traits>

#include "core/helpers.hpp"

namespace tenon::test {
namespace {

struct Row {
  DType dtype;
  std::string name;
  int bits;
  std::string traits;  ///< Of (i)nteger, (f)loating, (c)omplex, (s)igned and (p)acked.
  long double lowest;
  long double max;
  double smallest_normal = 1;
  double smallest_positive = 1;
  double epsilon = 1;
};

const std::vector<Row>& rows() {
  static const std::vector<Row> all = {
      {DType::boolean, "bool", 8, "", 0, 1},
      {DType::i4, "i4", 4, "isp", -8, 7},
      {DType::u4, "u4", 4, "ip", 0, 15},
      {DType::i8, "i8", 8, "is", -128, 127},
      {DType::u8, "u8", 8, "i", 0, 255},
      {DType::i16, "i16", 16, "is", -32768, 32767},
      {DType::u16, "u16", 16, "i", 0, 65535},
      {DType::i32, "i32", 32, "is", INT32_MIN, INT32_MAX},
      {DType::u32, "u32", 32, "i", 0, UINT32_MAX},
      {DType::i64, "i64", 64, "is", INT64_MIN, INT64_MAX},
      {DType::u64, "u64", 64, "i", 0, UINT64_MAX},
      {DType::f4_e2m1, "f4_e2m1", 4, "fsp", -6, 6, 1, 0.5, 0.5},
      {DType::f8_e4m3, "f8_e4m3", 8, "fs", -448, 448, 0x1p-6, 0x1p-9, 0.125},
      {DType::f8_e5m2, "f8_e5m2", 8, "fs", -57344, 57344, 0x1p-14, 0x1p-16, 0.25},
      {DType::f8_e4m3fnuz, "f8_e4m3fnuz", 8, "fs", -240, 240, 0x1p-7, 0x1p-10, 0.125},
      {DType::f8_e5m2fnuz, "f8_e5m2fnuz", 8, "fs", -57344, 57344, 0x1p-15, 0x1p-17, 0.25},
      {DType::f8_e8m0, "f8_e8m0", 8, "f", 0x1p-127, 0x1p127, 0x1p-127, 0x1p-127, 1},
      {DType::f16, "f16", 16, "fs", -65504, 65504, 0x1p-14, 0x1p-24, 0x1p-10},
      {DType::bf16, "bf16", 16, "fs", -0x1.FEp127, 0x1.FEp127, 0x1p-126, 0x1p-133, 0x1p-7},
      {DType::f32, "f32", 32, "fs", -FLT_MAX, FLT_MAX, FLT_MIN, FLT_TRUE_MIN, FLT_EPSILON},
      {DType::f64, "f64", 64, "fs", -DBL_MAX, DBL_MAX, DBL_MIN, DBL_TRUE_MIN, DBL_EPSILON},
      {DType::c64, "c64", 64, "cs", -FLT_MAX, FLT_MAX, FLT_MIN, FLT_TRUE_MIN, FLT_EPSILON},
      {DType::c128, "c128", 128, "cs", -DBL_MAX, DBL_MAX, DBL_MIN, DBL_TRUE_MIN, DBL_EPSILON},
  };
  return all;
}

std::string traits_of(DType dtype) {
  return std::string(is_integer(dtype) ? "i" : "") + (is_floating(dtype) ? "f" : "") +
         (is_complex(dtype) ? "c" : "") + (is_signed(dtype) ? "s" : "") +
         (is_packed(dtype) ? "p" : "");
}

long double exactly(Scalar value) {
  if (value.dtype() == DType::u64) return value.to<std::uint64_t>();
  if (value.dtype() == DType::i64) return value.to<std::int64_t>();
  return value.to<double>();
}

static_assert(bits_of(DType::bf16) == 16 && name_of(DType::i4) == "i4" && is_signed(DType::f16));
static_assert(limits_of(DType::i4).lowest.to<int>() == -8);
static_assert(std::is_same_v<HostType<DType::bf16>, BFloat16>);
static_assert(std::is_same_v<HostType<DType::i4>, std::int8_t>);
static_assert(std::is_same_v<HostType<DType::u4>, std::uint8_t>);
static_assert(std::is_same_v<HostType<DType::f4_e2m1>, Float8E4M3>);
static_assert(dtype_of<const float> == DType::f32 && dtype_of<long long> == DType::i64);
static_assert(!Element<void*> && !Element<std::string>);
static_assert(std::is_trivially_copyable_v<Float16> && std::is_trivially_copyable_v<Float8E8M0>);
static_assert(Float16(1).bits() == 0x3C00 && BFloat16(-2.0).bits() == 0xC000);

template <DType Type>
constexpr bool is_stored_as_host_type = is_packed(Type) ||
                                        (dtype_of<HostType<Type>> == Type &&
                                         sizeof(HostType<Type>) * 8 == bits_of(Type));
static_assert([]<std::size_t... Index>(std::index_sequence<Index...>) {
  return (is_stored_as_host_type<all_dtypes[Index]> && ...);
}(std::make_index_sequence<dtype_count>()));

}  // namespace

TEST_CASE("each dtype has its number, name, width and traits", "[dtype]") {
  REQUIRE(all_dtypes.size() == rows().size());
  int number = 0;
  for (const Row& row : rows()) {
    INFO(row.name);
    CHECK(all_dtypes[number] == row.dtype);
    CHECK(static_cast<int>(row.dtype) == number++);
    CHECK(std::string(name_of(row.dtype)) == row.name);
    CHECK((std::ostringstream() << row.dtype).str() == row.name);
    CHECK(parse_dtype(row.name) == row.dtype);
    CHECK(bits_of(row.dtype) == row.bits);
    CHECK(traits_of(row.dtype) == row.traits);
    CHECK(storage_bytes(row.dtype, 6) == static_cast<std::size_t>(6 * row.bits / 8));
  }
  CHECK_FALSE(is_known(static_cast<DType>(number)));
  CHECK_FALSE(is_known(static_cast<DType>(-1)));
}

TEST_CASE("each dtype has its limits", "[dtype]") {
  for (const Row& row : rows()) {
    INFO(row.name);
    const Limits limits = limits_of(row.dtype);
    CHECK(exactly(limits.lowest) == row.lowest);
    CHECK(exactly(limits.max) == row.max);
    CHECK(exactly(limits.smallest_normal) == row.smallest_normal);
    CHECK(exactly(limits.smallest_positive) == row.smallest_positive);
    CHECK(exactly(limits.epsilon) == row.epsilon);
  }
}

TEST_CASE("storage sizes round up to a byte, and do not overflow", "[dtype]") {
  CHECK(storage_bytes(DType::i4, 0) == 0);
  CHECK(storage_bytes(DType::u4, 1) == 1);
  CHECK(storage_bytes(DType::f4_e2m1, 5) == 3);
  CHECK(storage_bytes(DType::u8, int64_max) == static_cast<std::size_t>(int64_max));
  CHECK_OVERFLOWS("f16", storage_bytes(DType::f16, std::size_t{1} << 62));
  CHECK_OVERFLOWS("c128", storage_bytes(DType::c128, std::size_t{1} << 60));
  CHECK_OVERFLOWS("u4", storage_bytes(DType::u4, unlimited));
  CHECK_REFUSED("99", storage_bytes(static_cast<DType>(99), 1));
}

TEST_CASE("dtypes parse from other libraries' spellings", "[dtype]") {
  const std::vector<std::pair<DType, std::vector<std::string>>> spellings = {
      {DType::boolean, {"BOOL", "torch.bool", "np.bool_"}},
      {DType::i4, {"int4"}},
      {DType::u8, {"U8", "uint8", "torch.uint8"}},
      {DType::i16, {"I16", "int16", "torch.short"}},
      {DType::i32, {"I32", "numpy.int32", "torch.int"}},
      {DType::i64, {"I64", "int64", "torch.long"}},
      {DType::u64, {"U64", "UInt64"}},
      {DType::f4_e2m1, {"F4", "float4_e2m1fn", "torch.float4_e2m1fn_x2"}},
      {DType::f8_e4m3, {"F8_E4M3", "float8_e4m3fn"}},
      {DType::f8_e5m2, {"F8_E5M2", "torch.float8_e5m2"}},
      {DType::f8_e4m3fnuz, {"F8_E4M3FNUZ", "float8_e4m3fnuz"}},
      {DType::f8_e5m2fnuz, {"F8_E5M2FNUZ", "float8_e5m2fnuz"}},
      {DType::f8_e8m0, {"F8_E8M0", "float8_e8m0fnu"}},
      {DType::f16, {"F16", "float16", "half"}},
      {DType::bf16, {"BF16", "bfloat16", "ml_dtypes.bfloat16"}},
      {DType::f32, {"F32", "Float32", "single", "torch.float"}},
      {DType::f64, {"F64", "float64", "double"}},
      {DType::c64, {"C64", "complex64", "torch.cfloat"}},
      {DType::c128, {"complex128", "cdouble"}},
  };
  for (const auto& [dtype, names] : spellings) {
    for (const std::string& name : names) CHECK(parse_dtype(name) == dtype);
  }
  for (const char* name : {"float", "int", "", "torch.", "f32 ", "f128"}) {
    CHECK_REFUSED("expected one of: bool i4", parse_dtype(name));
  }
  CHECK_REFUSED(R"("\x1b[2J")", parse_dtype("\x1b[2J"));
}

TEST_CASE("small floats round once, and compute as floats", "[dtype]") {
  CHECK(Float16(1 + 0x1p-11 + 0x1p-30).bits() == 0x3C01);
  CHECK(BFloat16(16842753).bits() == 0x4B81);
  CHECK(Float16(-0.0F).bits() == 0x8000);
  CHECK(Float8E4M3(1000).bits() == 0x7E);
  CHECK(Float8E5M2(1e6).bits() == 0x7C);
  CHECK(Float8E4M3Fnuz(-1e-7).bits() == 0x00);
  CHECK(Float8E5M2Fnuz(true).bits() == 0x40);
  CHECK(Float8E8M0(3).bits() == 0x81);
  CHECK(static_cast<float>(Float16::from_bits(1)) == 0x1p-24F);
  CHECK(std::isnan(static_cast<float>(Float8E4M3Fnuz::from_bits(0x80))));
  CHECK(Float16(1.5) * BFloat16(4) == 6.0F);
  CHECK((Float16(-1) < Float16(0.5)));
  CHECK(Float16{}.bits() == 0);
}

TEST_CASE("small floats have numeric_limits", "[dtype]") {
  using Half = std::numeric_limits<Float16>;
  static_assert(Half::is_specialized && Half::has_infinity && Half::digits == 11);
  static_assert(!std::numeric_limits<Float8E4M3>::has_infinity);
  static_assert(!std::numeric_limits<Float8E8M0>::is_signed);
  CHECK(Half::max().bits() == 0x7BFF);
  CHECK(Half::lowest().bits() == 0xFBFF);
  CHECK(Half::min().bits() == 0x0400);
  CHECK(Half::denorm_min().bits() == 0x0001);
  CHECK(Half::epsilon().bits() == 0x1400);
  CHECK(Half::infinity().bits() == 0x7C00);
  CHECK(Half::quiet_NaN().bits() > 0x7C00);
}

TEST_CASE("a scalar keeps its dtype and bits, and converts as a copy does", "[dtype]") {
  CHECK(Scalar(1).dtype() == DType::i32);
  CHECK(Scalar(true).dtype() == DType::boolean);
  CHECK(Scalar(1.0F).bits() == 0x3F800000);
  CHECK(Scalar(std::int8_t{-1}).bits() == 0xFF);
  CHECK(Scalar(unlimited).to<std::uint64_t>() == unlimited);
  CHECK(Scalar(300).to<std::uint8_t>() == 44);
  CHECK(Scalar(300.0).to<std::uint8_t>() == 255);
  CHECK(Scalar(-1.9).to<int>() == -1);
  CHECK(Scalar(-1).to(DType::i4).bits() == 0xF);
  CHECK(Scalar(0x1p-1074).to<bool>());
  CHECK(Scalar::from_bits(DType::boolean, 2).to<bool>());
  CHECK(Scalar::from_bits(DType::f4_e2m1, 0xF).to<float>() == -6);

  const Scalar complex = std::complex<double>(1.5, -2);
  CHECK(complex.to<std::complex<float>>() == std::complex<float>(1.5, -2));
  CHECK(Scalar(3).to<std::complex<double>>() == std::complex<double>(3, 0));
  CHECK_REFUSED("complex", complex.to<double>());
}

}  // namespace tenon::test
