#pragma once

#include "pipeline/frame/frame.h"
#include "pipeline/instrument/fields.h"

namespace nightjar {

inline constexpr std::string_view kIfScienceAdvice =
    "if it is science, give an --instrument profile with values.type = \"science\"";

struct TypeVerdict {
  FrameType type = FrameType::kUnknown;
  std::string reason;
  std::string doubt;  // how to settle it, when it is a guess
};

// What the header and the names leave for the pixels to say.
struct TypeEvidence {
  bool by_user = false;
  bool settled = false;  // by the user, the profile, the shutter, or a type that is not reduced
  bool doubted = false;
  std::string keyword;                        // the type keyword's quotation
  FrameType suggested = FrameType::kUnknown;  // the calibration that the object, file or folder is named for
  bool plainly_suggested = false;             // that name has nothing else in it
  std::string warning;                        // the one about the type that was added, if any
};

// "taken as dark: ...".
std::string TypeWarning(const TypeVerdict& verdict);

// Sets the type, its reason, the kind of flat and whether it is a master. It weighs the type keyword against
// the object, the exposure and the path, so `info` must have its name, exposure, filter and `infrared`.
void DecideType(const Fields& fields, PixelType pixels, std::optional<FrameType> given, FrameInfo& info,
                Warnings& warnings);
// The same, where `overruling` takes the place of the header's verdict.
TypeEvidence DecideType(const Fields& fields, PixelType pixels, std::optional<FrameType> given,
                        const std::optional<TypeVerdict>& overruling, FrameInfo& info, Warnings& warnings);

}  // namespace nightjar
