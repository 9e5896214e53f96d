#include "pipeline/imaging/known_positions.h"

#include "pipeline/photometry/field_calibration.h"

namespace nightjar {

void LendKnownPositions(const Notes& notes, const Stack& stack, const Affine& to_observation,
                        const Registration& placed, Product& frame) {
  const auto calibration = photometry::FieldCalibration::FromNotes(notes);
  // A frame's place in the stack of a moving target is not its place on the sky.
  if (calibration.stars().empty() || placed.method == RegisteredBy::kNothing ||
      !stack.recipe().motion.empty())
    return;
  std::optional<Wcs> wcs = stack.layout().native_wcs();
  if (wcs)
    wcs->to_plane = wcs->to_plane.After(to_observation.After(stack.layout().native_to_stack()).Inverse());
  wcs = calibration.Correct(wcs);
  if (!wcs) return;
  wcs->to_plane = wcs->to_plane.After(to_observation).After(placed.to_stack);
  frame.wcs = wcs, frame.distortion = placed.distortion;
  frame.history.emplace_back("The WCS rests on star positions that the observer gave.");
}

}  // namespace nightjar
