// Everything that a back end can run, in groups that compile separately.
#pragma once

#include <variant>

#include "pipeline/kernels/arithmetic.h"
#include "pipeline/kernels/calibrate.h"
#include "pipeline/kernels/combine.h"
#include "pipeline/kernels/correlation.h"
#include "pipeline/kernels/cosmic_rays.h"
#include "pipeline/kernels/deep.h"
#include "pipeline/kernels/drizzle.h"
#include "pipeline/kernels/sky.h"
#include "pipeline/kernels/stars.h"
#include "pipeline/kernels/statistics.h"

namespace nightjar {

template <class... Lists>
struct JoinedOperations;
template <class... Types>
struct JoinedOperations<Operations<Types...>> {
  using Variant = std::variant<Types...>;
};
template <class... First, class... Second, class... Rest>
struct JoinedOperations<Operations<First...>, Operations<Second...>, Rest...>
    : JoinedOperations<Operations<First..., Second...>, Rest...> {};

// One of the formulas in `Lists`. A group derives from this, so that it can be declared without them.
template <class... Lists>
struct OperationGroup {
  using Formula = typename JoinedOperations<Lists...>::Variant;

  template <class Op>
  requires std::constructible_from<Formula, Op> OperationGroup(const Op& op) : formula(op) {}

  Formula formula;
};

// Formulas on one frame.
using FrameOperation = JoinedOperations<CalibrationOperations, ArithmeticOperations, SkyOperations,
                                        CosmicRayOperations, StarOperations, CorrelationOperations>::Variant;

// Formulas between frames and a stack.
using StackOperation =
    std::variant<MapTiles, Drizzle<PointDrop, false>, Drizzle<PointDrop, true>, Drizzle<TurboDrop, false>,
                 Drizzle<TurboDrop, true>, Drizzle<ShapedDrop, true>, ResolveStack, MedianOfLayers,
                 MarkObjects, MapPixels, Project<false>, Project<true>, FlagOutliers, FlagTrail, CountFrames,
                 PardonOutliers, MapAndProject<false>, MapAndProject<true>>;

// Formulas on aligned images.
using CombineOperation =
    std::variant<CombineFew<9, Rejection::kMinMax>, CombineFew<9, Rejection::kSigmaClip>,
                 CombineFew<9, Rejection::kMad>, CombineFew<24, Rejection::kMinMax>,
                 CombineFew<24, Rejection::kSigmaClip>, CombineFew<24, Rejection::kMad>, CombineMany>;

// What each back end does in a way of its own.
using NativeOperation = std::variant<Clear, MeasureCells, ImageMedians, LineMedians, ForwardFft, InverseFft>;

}  // namespace nightjar
