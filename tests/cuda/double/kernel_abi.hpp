// What the double's driver shares with a kernel that the host compiler has built.
#pragma once

namespace cuda_double {

/// The thread that is running.
struct Machine {
  unsigned thread;
  unsigned block;
  unsigned blocks;
  void (*wait_at_barrier)();
  unsigned (*convert)(const char* instruction, unsigned operand);
};

struct Parameter {
  unsigned bytes;  ///< 0 ends a list.
  bool is_pointer;
};

/// A library exports one, as `entry`.
struct Entry {
  const Parameter* parameters;
  void (*run_thread)(void** arguments);
  Machine* machine;
};

}  // namespace cuda_double
