// Which light curves are asked for, and how.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/recipe/recipe.h"
#include "pipeline/results/results.h"

namespace nightjar::curves {

struct Place {
  Point position;               // in the stack's coordinates,
  bool on_first_frame = false;  // or else in the pixels of that frame
  std::string name;             // of a target
};

struct Request {
  bool every_star = false;
  std::vector<Place> targets;
  std::vector<Place> comparisons;     // empty for the steadiest
  double aperture = 0;                // radius in input pixels; 0 for that of least scatter
  std::vector<std::string> warnings;  // of what was asked and cannot be done

  // Places within a pixel are the same, since neither a click nor a WCS repeats exactly.
  bool IsLike(const Request& other) const;
};

// Whether the recipe or the observer's marks ask for any.
bool AreWanted(const Recipe& recipe, const Notes& notes);

// What they ask of this stack. Without a target, that is every star.
Request RequestOf(const Recipe& recipe, const Notes& notes, const StackSummary& stack);

// Of the stack's coordinates, with the observer's corrections.
std::optional<Wcs> SkyOf(const Notes& notes, const StackSummary& stack);

}  // namespace nightjar::curves
