#include "pipeline/imaging/coordinates.h"

#include <algorithm>

#include "pipeline/imaging/chain.h"
#include "pipeline/steps/colour.h"

namespace nightjar {
namespace {

// IRAF's physical coordinates, which DS9 shows. Both they and the image's count from 1.
void WritePhysicalCoordinates(const StackSummary& summary, Product& product) {
  const Affine to_image = Affine::Shift(1 - summary.bounds.x, 1 - summary.bounds.y)
                              .After(summary.to_observation.Inverse())
                              .After(Affine::Shift(-1, -1));
  product.Set({"LTV1", to_image.dx, "[px] column of the stack coordinates' origin"});
  product.Set({"LTV2", to_image.dy, "[px] row of the stack coordinates' origin"});
  if (summary.to_observation == Affine()) return;
  for (const auto& [name, value] : {std::pair("LTM1_1", to_image.xx),
                                    {"LTM1_2", to_image.xy},
                                    {"LTM2_1", to_image.yx},
                                    {"LTM2_2", to_image.yy}}) {
    product.Set({name, value, "from stack coordinates to this image"});
  }
}

}  // namespace

bool IsNearIdentity(const Affine& map) {
  return std::max({std::abs(map.xx - 1), std::abs(map.xy), std::abs(map.yx), std::abs(map.yy - 1)}) < 1e-9 &&
         std::hypot(map.dx, map.dy) < 1e-6;
}

std::optional<Tie> FindTie(const ChainContext& context, Registrar& registrar, Size size,
                           std::span<const KnownFrame> candidates) {
  for (const KnownFrame& known : candidates) {
    const auto raw = known.stored.load();
    if (!raw.ok()) continue;
    absl::StatusOr<Reduction> frame = CalibrateToFit(context, **raw, size);
    if (!frame.ok()) continue;
    frame->level = LevelOf(StartMeasuringLevel(context.backend, *frame).Get());
    ReduceFrames(context, {&*frame, 1}, true);
    const Placement placement =
        registrar.Retry({frame->info, frame->catalogue, frame->starlight(), frame->noise});
    if (placement.failure.empty()) return Tie{frame->info, placement, known.to_stack};
  }
  return std::nullopt;
}

void ShiftCoordinates(int dx, int dy, StackSummary& summary, std::span<FrameResult> frames) {
  const Affine shift = Affine::Shift(dx, dy);
  summary.bounds.x += dx, summary.bounds.y += dy;
  if (summary.wcs) summary.wcs->to_plane = summary.wcs->to_plane.After(shift.Inverse());
  for (FrameResult& frame : frames) {
    Registration& placed = frame.registration;
    if (placed.method == RegisteredBy::kNothing) continue;
    placed.to_stack = shift.After(placed.to_stack), placed.centre = shift(placed.centre);
  }
}

void MoveToObservation(const Affine& to_observation, Finished& finished) {
  if (IsNearIdentity(to_observation)) return;
  StackSummary& summary = finished.summary;
  const Rect bounds = summary.bounds;
  const Point centre{bounds.x + 0.5 * bounds.width, bounds.y + 0.5 * bounds.height},
      moved = to_observation(centre);
  const int dx = static_cast<int>(std::lround(moved.x - centre.x)),
            dy = static_cast<int>(std::lround(moved.y - centre.y));
  const Affine rest = to_observation.After(Affine::Shift(dx, dy).Inverse());
  if (!IsNearIdentity(rest)) summary.to_observation = rest;
  ShiftCoordinates(dx, dy, summary, finished.frames);
  WritePhysicalCoordinates(summary, finished.products.front());
}

}  // namespace nightjar
