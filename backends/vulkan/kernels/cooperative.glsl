// The matrices of cooperative.c. Each of a group's four subgroups sums a quarter of the tile.

#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require

#define Left coopmat<float16_t, gl_ScopeSubgroup, TENON_M, TENON_K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, TENON_K, TENON_N, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, TENON_M, TENON_N, gl_MatrixUseAccumulator>
#define by_rows gl_CooperativeMatrixLayoutRowMajor
#define by_columns gl_CooperativeMatrixLayoutColumnMajor

const int matrices_down = TENON_TILE / 2 / TENON_M;
const int matrices_across = TENON_TILE / 2 / TENON_N;
Sums sums[matrices_down][matrices_across];

int row_of(int matrix) { return (int(gl_SubgroupID) / 2 * matrices_down + matrix) * TENON_M; }
int column_of(int matrix) { return (int(gl_SubgroupID) % 2 * matrices_across + matrix) * TENON_N; }

// A slab in each half, and at the end the tile's sums.
shared uvec4 staged[TENON_TILE * TENON_TILE / 4];

// A slab keeps the direction of its side. A spare run spreads a matrix over the banks.
int pitch(bool runs_in_depth) { return (runs_in_depth ? TENON_SLAB_DEPTH : TENON_TILE) / 8 + 1; }

int place(bool is_right, bool runs_in_depth, int line, int depth) {
  return (is_right ? staged.length() / 2 : 0) +
         (runs_in_depth ? line * pitch(true) + depth / 8 : depth * pitch(false) + line / 8);
}

void stage_run(bool is_right, bool runs_in_depth, int line, int depth, uvec4 run) {
  staged[place(is_right, runs_in_depth, line, depth)] = run;
}

void clear_sums() {
  [[unroll]] for (int i = 0; i < matrices_down; ++i) {
    [[unroll]] for (int j = 0; j < matrices_across; ++j) sums[i][j] = Sums(0.0);
  }
}

// A load's layout must be a constant.
void multiply_slabs(bool left_runs_in_depth, bool right_runs_in_depth) {
  [[unroll]] for (int depth = 0; depth < TENON_SLAB_DEPTH; depth += TENON_K) {
    Right right[matrices_across];
    [[unroll]] for (int j = 0; j < matrices_across; ++j) {
      const int at = place(true, right_runs_in_depth, column_of(j), depth);
      if (right_runs_in_depth) coopMatLoad(right[j], staged, at, pitch(true), by_columns);
      else coopMatLoad(right[j], staged, at, pitch(false), by_rows);
    }
    [[unroll]] for (int i = 0; i < matrices_down; ++i) {
      Left left;
      const int at = place(false, left_runs_in_depth, row_of(i), depth);
      if (left_runs_in_depth) coopMatLoad(left, staged, at, pitch(true), by_rows);
      else coopMatLoad(left, staged, at, pitch(false), by_columns);
      [[unroll]] for (int j = 0; j < matrices_across; ++j) {
        sums[i][j] = coopMatMulAdd(left, right[j], sums[i][j]);
      }
    }
  }
}

void stage_sums() {
  [[unroll]] for (int i = 0; i < matrices_down; ++i) {
    [[unroll]] for (int j = 0; j < matrices_across; ++j) {
      const int element = row_of(i) * TENON_TILE + column_of(j);
      coopMatStore(sums[i][j], staged, element / 4, TENON_TILE / 4, by_rows);
    }
  }
}

float staged_sum(int element) { return uintBitsToFloat(staged[element / 4][element % 4]); }
