// An observation keeps one set of stack coordinates for life, while its stack is begun again many times:
// after a restart or an exclusion, and for each finishing. A frame whose place is known ties the new stack to
// them.
#pragma once

#include <optional>
#include <span>

#include "pipeline/engine/engine.h"
#include "pipeline/registration/registrar.h"
#include "pipeline/steps/calibrate.h"

namespace nightjar {

struct KnownFrame {
  StoredFrame stored;
  Affine to_stack;
};

// One frame, placed both in a registrar's main field and in the observation's coordinates.
struct Tie {
  FrameInfo info;
  Placement placement;
  Affine to_stack;
};

// Reduces frames that the registrar has not seen, until one matches its main field.
std::optional<Tie> FindTie(const ChainContext& context, Registrar& registrar, Size size,
                           std::span<const KnownFrame> candidates);

// Adds whole pixels to the coordinates of a stack and of its placed frames. The header is left to the caller.
void ShiftCoordinates(int dx, int dy, StackSummary& summary, std::span<FrameResult> frames);

// Moves a finished stack's coordinates by the whole pixels that bring them nearest to the observation's, and
// puts what remains in the summary. The header gets all of it. No pixel changes.
void MoveToObservation(const Affine& to_observation, Finished& finished);

// Within rounding errors, across a stack of any size.
bool IsNearIdentity(const Affine& map);

}  // namespace nightjar
