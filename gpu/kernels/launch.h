// Queues an operation's kernels on a stream. The caller checks cudaGetLastError.
#pragma once

#include <cuda_runtime_api.h>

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

namespace nightjar::gpu {

void Launch(const FrameOperation& operation, cudaStream_t stream);
void Launch(const StackOperation& operation, cudaStream_t stream);
void Launch(const CombineOperation& operation, cudaStream_t stream);
void Launch(const CurveOperation& operation, cudaStream_t stream);
void Launch(const DifferenceOperation& operation, cudaStream_t stream);
void Launch(const SeriesOperation& operation, cudaStream_t stream);
void Launch(const SpectrumOperation& operation, cudaStream_t stream);
void Launch(const CensusOperation& operation, cudaStream_t stream);
void Launch(const ColourOperation& operation, cudaStream_t stream);
void Launch(const RampOperation& operation, cudaStream_t stream);
void Launch(const MeasureCells& operation, cudaStream_t stream);
void Launch(const LineMedians& operation, cudaStream_t stream);

// `scratch` holds this many zeroed words for each image.
inline constexpr int kMedianScratchWords = 3 * 2048 + 8;
void Launch(const ImageMedians& operation, std::uint32_t* scratch, cudaStream_t stream);

// Copies to device or pinned memory, or clears it if `from` is null. False for a block that is the driver's
// job.
bool LaunchIfSmall(void* to, const void* from, std::size_t bytes, cudaStream_t stream);

// Whether this build can run on the current device.
bool HasKernelsForDevice();

}  // namespace nightjar::gpu
