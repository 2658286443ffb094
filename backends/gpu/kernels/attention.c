// Attention with a running softmax. Each team takes `attention_rows` rows through one split of the
// keys, a tile at a time. A thread first scores `attention_keys` keys of the tile. The weights then
// pass through shared memory, and it adds up `attention_columns` columns of all the tile's values.
//
// The heads of a group are neighbouring rows, so they share what they read of the cache.

#define TENON_TEAM_VALUES attention_rows

#ifdef TENON_GENERIC
#define TENON_QUERY_LANES 1
#define TENON_KEY_LANES 1
#define TENON_VALUE_LANES 1
#endif

#include "attention.h"
#include "team.h"

enum { by_sum, by_maximum };

TENON_FUNCTION struct Partial combine(int32_t how, struct Partial a, struct Partial b) {
  TENON_UNROLL
  for (int32_t i = 0; i < attention_rows; ++i) {
    a.values[i] = how == by_maximum ? fmax(a.values[i], b.values[i]) : a.values[i] + b.values[i];
  }
  return a;
}

TENON_FUNCTION int64_t clamp_i64(int64_t value, int64_t low, int64_t high) {
  return value < low ? low : min_i64(value, high);
}

/// One team's work. Rows past the last repeat it, and are not stored.
struct Task {
  uint32_t item;
  int64_t first_row;
  int64_t split;
  int64_t first_key;
  int64_t end_key;
  int64_t key;  ///< Where the item's keys start.
  int64_t value;
  int64_t query[attention_rows];
  int64_t mask[attention_rows];
  int64_t own_key[attention_rows];  ///< The last that the row sees, if there is a window.
};

TENON_FUNCTION struct Task task_of(TENON_IN_ARGUMENTS const struct AttentionArguments* job,
                                   int64_t past) {
  const int64_t team = team_of(job->teams, group_along(&job->grid, 0));
  const int64_t row_sets = (job->rows + attention_rows - 1) / attention_rows;
  const int64_t item = team / row_sets / job->splits;
  struct Task task;
  task.item = (uint32_t)min_i64(item, job->batch.items - 1);
  task.first_row = item < job->batch.items ? team % row_sets * attention_rows : job->rows;
  task.split = team / row_sets % job->splits;
  task.key = start_of(job, &job->key, task.item, 0);
  task.value = start_of(job, &job->value, task.item, 0);
  TENON_UNROLL_FIXED
  for (int32_t i = 0; i < attention_rows; ++i) {
    const int64_t row = min_i64(task.first_row + i, job->rows - 1);
    task.query[i] = start_of(job, &job->query, task.item, row);
    task.mask[i] = start_of(job, &job->mask, task.item, row);
    task.own_key[i] = past + row / job->group;
  }
  int64_t first = 0;
  int64_t end = job->keys;
  if (job->window != 0) {
    first = clamp_i64(task.own_key[0] + 1 - job->window, 0, end);
    end = clamp_i64(task.own_key[attention_rows - 1] + 1, 0, end);
  }
  const int64_t count = item < job->batch.items ? end - first : 0;
  task.first_key = first + count * task.split / job->splits;
  task.end_key = first + count * (task.split + 1) / job->splits;
  return task;
}

/// `attention_columns` elements of a row, from `column`. Those past `end` are 0.
TENON_FUNCTION void load_columns(TENON_GLOBAL const uint8_t* memory, int32_t dtype, int32_t lanes,
                                 int64_t start, int64_t stride, int64_t column, int64_t end,
                                 float* values) {
  TENON_UNROLL_FIXED
  for (int32_t i = 0; i < attention_columns; i += lanes) {
    load_values_if(column + i < end, memory, dtype, start + (column + i) * (lanes > 1 ? 1 : stride),
                   lanes, values + i);
  }
}

/// Of each row with the keys `first + k * step`.
TENON_FUNCTION void dot_with_keys(TENON_GLOBAL const uint8_t* query,
                                  TENON_GLOBAL const uint8_t* key,
                                  TENON_IN_ARGUMENTS const struct AttentionArguments* job,
                                  const struct Task* task, int64_t first, int64_t step,
                                  struct Partial* dots) {
  for (int64_t column = 0; column < job->features && first < task->end_key;
       column += attention_columns) {
    float rows[attention_rows][attention_columns];
    TENON_UNROLL_FIXED
    for (int32_t r = 0; r < attention_rows; ++r) {
      load_columns(query, TENON_FIXED(QUERY, job->query.dtype), TENON_QUERY_LANES, task->query[r],
                   job->query.column_stride, column, job->features, rows[r]);
    }
    TENON_UNROLL_FIXED
    for (int32_t k = 0; k < attention_keys; ++k) {
      const int64_t start =
          task->key + min_i64(first + k * step, task->end_key - 1) * job->key.row_stride;
      float features[attention_columns];
      load_columns(key, TENON_FIXED(KEY, job->key.dtype), TENON_KEY_LANES, start,
                   job->key.column_stride, column, job->features, features);
      TENON_UNROLL
      for (int32_t i = 0; i < attention_columns * attention_rows; ++i) {
        const int32_t r = i % attention_rows;
        dots[k].values[r] = multiply_add(rows[r][i / attention_rows], features[i / attention_rows],
                                         dots[k].values[r]);
      }
    }
  }
}

/// -infinity if the key is hidden from the row.
TENON_FUNCTION float score_of(TENON_GLOBAL const uint8_t* mask,
                              TENON_IN_ARGUMENTS const struct AttentionArguments* job,
                              const struct Task* task, int32_t row, int64_t key, float dot) {
  const float hidden = extreme(false);
  const uint64_t behind = (uint64_t)(task->own_key[row] - key);
  if (key >= task->end_key || (job->window != 0 && behind >= (uint64_t)job->window)) return hidden;
  float score = dot * job->scale;
  if (TENON_FIXED(HAS_SOFTCAP, job->softcap != 0))
    score = job->softcap * tanh(score / job->softcap);
  const int32_t mask_dtype = TENON_FIXED(MASK, job->mask.dtype);
  if (mask_dtype < 0) return score;
  float bias;
  load_values(mask, mask_dtype, task->mask[row] + key * job->mask.column_stride, 1, &bias);
  if (mask_dtype == TENON_BOOL) return bias != 0 ? score : hidden;
  return bias != hidden ? score + bias : hidden;
}

TENON_KERNEL void tenon_attention(TENON_GLOBAL const uint8_t* TENON_RESTRICT query,
                                  TENON_GLOBAL const uint8_t* TENON_RESTRICT key,
                                  TENON_GLOBAL const uint8_t* TENON_RESTRICT value,
                                  TENON_GLOBAL const uint8_t* TENON_RESTRICT mask,
                                  TENON_GLOBAL const uint8_t* TENON_RESTRICT device_past,
                                  TENON_GLOBAL float* TENON_RESTRICT parts,
                                  TENON_GLOBAL uint8_t* TENON_RESTRICT output,
                                  TENON_ARGUMENTS(AttentionArguments) job) {
  TENON_SHARED struct Partial cells[TENON_GROUP_SIZE];
  TENON_SHARED struct Partial weights[attention_keys * TENON_GROUP_SIZE];
  const int64_t past = job->past_bits == 0
                           ? job->past
                           : clamp_i64(load_index(device_past, job->past_bits, job->past_offset),
                                       -job->max_past, job->max_past);
  const struct Task task = task_of(job, past);
  const int32_t members = members_of(job->teams);
  const int32_t member = member_of(job->teams);
  const int32_t tile_keys = attention_keys * members;
  TENON_IN_SHARED struct Partial* const tile = weights + (thread_index() - member) * attention_keys;
  const int64_t column = (group_along(&job->grid, 1) * members + member) * attention_columns;

  // Every team of the group must reach each barrier, so all take as many tiles as the longest.
  const struct Teams whole_group = {0, (uint32_t)(63 - leading_zeros((uint64_t)TENON_GROUP_SIZE))};
  const struct Partial own_tiles = {
      {(float)((task.end_key - task.first_key + tile_keys - 1) / tile_keys)}};
  const int32_t tiles = (int32_t)reduce_team(by_maximum, cells, whole_group, own_tiles).values[0];

  struct Partial maxima;
  struct Partial totals = {{0}};
  float sums[attention_rows][attention_columns] = {{0}};
  TENON_UNROLL
  for (int32_t r = 0; r < attention_rows; ++r) maxima.values[r] = -0x1.FFFFFEp127F;

  int32_t done = 0;
  do {
    const int64_t first = task.first_key + (int64_t)done * tile_keys;
    struct Partial scores[attention_keys] = {{{0}}};
    dot_with_keys(query, key, job, &task, first + member, members, scores);
    struct Partial highest = maxima;
    TENON_UNROLL_FIXED
    for (int32_t k = 0; k < attention_keys; ++k) {
      TENON_UNROLL_FIXED
      for (int32_t r = 0; r < attention_rows; ++r) {
        scores[k].values[r] =
            score_of(mask, job, &task, r, first + member + k * members, scores[k].values[r]);
      }
      highest = combine(by_maximum, highest, scores[k]);
    }
    highest = reduce_team(by_maximum, cells, job->teams, highest);

    TENON_UNROLL_FIXED
    for (int32_t r = 0; r < attention_rows; ++r) {
      const float factor = exp(maxima.values[r] - highest.values[r]);
      totals.values[r] *= factor;
      TENON_UNROLL
      for (int32_t i = 0; i < attention_columns; ++i) sums[r][i] *= factor;
      TENON_UNROLL_FIXED
      for (int32_t k = 0; k < attention_keys; ++k) {
        const float weight = exp(scores[k].values[r] - highest.values[r]);
        totals.values[r] += weight;
        // A hidden value may be NaN, so it is skipped and not multiplied by 0.
        tile[member + k * members].values[r] = scores[k].values[r] == extreme(false) ? -1 : weight;
      }
    }
    maxima = highest;
    wait_for_group();

    for (int32_t k = 0; k < min_i64(tile_keys, task.end_key - first); ++k) {
      const struct Partial weight = tile[k];
      float values[attention_columns];
      load_columns(value, TENON_FIXED(VALUE, job->value.dtype), TENON_VALUE_LANES,
                   task.value + (first + k) * job->value.row_stride, job->value.column_stride,
                   column, job->value_features, values);
      TENON_UNROLL
      for (int32_t i = 0; i < attention_rows * attention_columns; ++i) {
        const int32_t r = i / attention_columns;
        const int32_t c = i % attention_columns;
        if (weight.values[r] != -1)
          sums[r][c] = multiply_add(weight.values[r], values[c], sums[r][c]);
      }
    }
    wait_for_group();
  } while (++done < tiles);

  totals = reduce_team(by_sum, cells, job->teams, totals);
  TENON_UNROLL_FIXED
  for (int32_t r = 0; r < attention_rows; ++r) {
    const int64_t row = task.first_row + r;
    if (row >= job->rows) break;
    const bool is_split = TENON_FIXED(IS_SPLIT, job->splits > 1) != 0;
    const int64_t start = is_split ? part_of(job, task.item, row, task.split)
                                   : start_of(job, &job->output, task.item, row);
    if (is_split && column == 0) {
      parts[start + part_maximum] = maxima.values[r];
      parts[start + part_total] = totals.values[r];
    }
    TENON_UNROLL_FIXED
    for (int32_t i = 0; i < attention_columns; ++i) {
      if (column + i >= job->value_features) break;
      if (is_split) {
        parts[start + part_sums + column + i] = sums[r][i];
      } else {
        store_result(output, TENON_FIXED(OUTPUT, job->output.dtype),
                     start + (column + i) * job->output.column_stride, sums[r][i],
                     totals.values[r]);
      }
    }
  }
}
