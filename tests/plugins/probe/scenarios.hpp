// What a whole process may do to Tenon. Each throws if a value is wrong.
#pragma once

#include <cstdint>

namespace tenon::test {

/// Casts enough elements for the thread pool to be used, and checks each.
void large_cast();

/// The threads that this process has now.
std::int64_t live_threads();

/// Leaves behind, for the end of `main`: global tensors whose resource and device handles are gone,
/// a fill still queued on "foo", and a global whose destructor casts and prints "alive at exit".
void outlive_main();

/// A child and a grandchild repeat a large cast, and exit in the ordinary way.
void fork_after_cast();

/// Forks many times while other threads allocate, cast and look devices up.
void fork_while_busy();

/// Threads race to be the registry's first user, and to register the name "linked".
void race_for_registry();

/// Registers a toy backend named "linked" that is part of the program.
void register_linked();

}  // namespace tenon::test
