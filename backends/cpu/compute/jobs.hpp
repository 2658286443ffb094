// The cpu does every job of every family.
#pragma once

#include "compute/workshop.hpp"

namespace tenon::cpu {

void run(const Workshop& workshop, const MapJob& job);
void run(const Workshop& workshop, const ReduceJob& job);
void run(const Workshop& workshop, const ScanJob& job);
void run(const Workshop& workshop, const TopJob& job);
void run(const Workshop& workshop, const NormalizeJob& job);
void run(const Workshop& workshop, const GenerateJob& job);
void run(const Workshop& workshop, const IndexJob& job);
void run(const Workshop& workshop, const MatmulJob& job);

}  // namespace tenon::cpu
