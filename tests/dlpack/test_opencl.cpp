#include "dlpack/producer.hpp"

namespace tenon::test {

TEST_CASE("an OpenCL buffer travels as its handle and a byte_offset") {
  const Tensor whole = from_values<int>({1, 2, 3, 4}, {4}, device("opencl"));
  const Consumer consumer(whole.slice(0, 2, 4));
  CHECK(consumer.place() == Ints{kDLOpenCL, 0});
  CHECK(consumer.tensor.data == whole.native({}, Access::read).memory);
  CHECK(consumer.tensor.byte_offset == 8);

  Producer producer(consumer.tensor.data, {2});
  producer.tensor.device = {kDLOpenCL, 0};
  producer.tensor.byte_offset = 4;
  CHECK(from_dlpack(&producer.managed).to_vector<int>() == Ints{2, 3});
  whole.device().synchronize();
  producer.tensor.byte_offset = 2;
  CHECK_THROWS_WITH(from_dlpack(&producer.managed), contains("whole number of elements"));
}

}  // namespace tenon::test
