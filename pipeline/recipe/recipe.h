#pragma once

#include <string>
#include <vector>

namespace nightjar {

using Numbers = std::vector<double>;
using NumberLists = std::vector<Numbers>;
using Texts = std::vector<std::string>;

enum class Readout { kAuto, kCds, kFowler, kRamp };
enum class PlaneMeaning { kAuto, kReads, kExposures, kSeries, kColours, kDetectors };
enum class Destripe { kOff, kRows, kColumns, kBoth };
enum class OverscanMethod { kMean, kRows, kOff };
enum class FlatSource { kFrames, kTwilightDifferences, kNightSky };
enum class SkyMethod { kRunning, kBackground, kFringe, kOff };
enum class SkyModel { kAuto, kMesh, kPlane, kConstant };
enum class RegistrationMethod { kAuto, kStars, kCorrelation, kHeader, kOff };
enum class Centring { kAuto, kStar, kCorrelation };
enum class BayerPattern { kAuto, kOff, kRggb, kBggr, kGrbg, kGbrg };
enum class DrizzleKernel { kPoint, kTurbo, kSquare, kGaussian, kTophat, kLanczos3 };
enum class DispersionAxis { kAuto, kX, kY };
enum class WavelengthSource { kAuto, kArc, kSky };
enum class Nodding { kAuto, kOn, kOff };
enum class CurveChoice { kMarked, kAll, kOff };

// How frames are reduced. The members are those of options.def; the defaults are the `ccd` recipe.
struct Recipe {
  std::string name = "ccd";

#define NIGHTJAR_NUMBER(type, member, key, fallback, ...) type member = fallback;
#define NIGHTJAR_SWITCH(member, key, fallback, ...) bool member = fallback;
#define NIGHTJAR_CHOICE(type, member, key, fallback, ...) type member = type::fallback;
#define NIGHTJAR_LIST(type, member, ...) type member;
#include "pipeline/recipe/options.def"
#undef NIGHTJAR_NUMBER
#undef NIGHTJAR_SWITCH
#undef NIGHTJAR_CHOICE
#undef NIGHTJAR_LIST

  bool operator==(const Recipe&) const = default;
};

inline Recipe NearInfraredRecipe() {
  Recipe recipe;
  recipe.name = "nir";
  recipe.sky_method = SkyMethod::kRunning;
  recipe.persistence_time = 120;
  return recipe;
}

// Each option as `key = value`, one a line: TOML that reads back as the same recipe.
std::vector<std::string> RecipeLines(const Recipe& recipe);

}  // namespace nightjar
