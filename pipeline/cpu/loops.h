// The CPU's loops. Each runs on the calling thread's TBB arena, with the best instruction set of this
// processor, and returns when the work is done.
#pragma once

#include <functional>

#include "pipeline/backend/operation.h"

namespace nightjar {
struct CensusOperation;
struct ColourOperation;
struct RampOperation;
struct CurveOperation;
struct DifferenceOperation;
struct SeriesOperation;
struct SpectrumOperation;
}  // namespace nightjar

namespace nightjar::cpu {

void Execute(const FrameOperation& operation);
void Execute(const StackOperation& operation);
void Execute(const CombineOperation& operation);
void Execute(const CurveOperation& operation);
void Execute(const DifferenceOperation& operation);
void Execute(const SeriesOperation& operation);
void Execute(const SpectrumOperation& operation);
void Execute(const CensusOperation& operation);
void Execute(const ColourOperation& operation);
void Execute(const RampOperation& operation);

void Execute(const MeasureCells& operation);
void Execute(const ImageMedians& operation);
void Execute(const LineMedians& operation);
void Execute(const ForwardFft& operation);
void Execute(const InverseFft& operation);

// Shares the items from 0 to `count` among the threads. `cost` is about the pixels in one item.
void ForEachBand(int count, int cost, const std::function<void(int first, int end)>& band);

}  // namespace nightjar::cpu
