// Products of a few rows, such as those of a decoding step, take as long as reading their weights.
// So neighbours in a recording that do not depend on each other are one parallel job: each thread
// takes a stretch of all their weights, and runs it as products of its own. There is then one
// handoff for the group, and no thread reads a plan or a rounded input from another's cache. From
// one group to the next, a thread that has nothing to do prefetches its next stretch.
#pragma once

#include <cstdint>

#include "recording/recording.hpp"

namespace tenon::cpu {

/// False if the job is not such a product. Its result has the same bits either way.
bool try_record_in_group(Recording& recording, const MatmulJob& job);
bool try_record_in_group(Recording& recording, const QuantizedLinearJob& job);

}  // namespace tenon::cpu
