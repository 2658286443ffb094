// From the number of a packet or a tile to where it lies.

struct Place {
  int64_t source;  ///< In elements.
  int64_t destination;
  uint32_t column;  ///< Steps along the first axis.
  uint32_t row;     ///< Steps along the second.
};

TENON_FUNCTION struct Place locate(const struct Arguments* job, uint32_t item) {
  struct Place place = {job->source_offset, job->destination_offset, 0, 0};
  int32_t source = 0;
  int32_t destination = 0;
  TENON_EACH_AXIS
  for (int32_t i = 0; i < rank_of(job); ++i) {
    const struct Axis axis = job->axes[i];
    const uint32_t outer = i + 1 < rank_of(job) ? quotient(item, axis.steps) : 0;
    const uint32_t steps = item - outer * axis.steps.extent;
    source += (int32_t)steps * axis.source_stride;
    destination += (int32_t)steps * axis.destination_stride;
    if (i == 0) place.column = steps;
    if (i == 1) place.row = steps;
    item = outer;
  }
  place.source += source;
  place.destination += destination;
  return place;
}
