// What a keyword's value, an object name or a file's name says about a frame's type.
#pragma once

#include <string>
#include <string_view>

#include "pipeline/frame/frame.h"

namespace nightjar {

struct TypeWords {
  FrameType type = FrameType::kUnknown;
  // Nothing but the type, numbers and such words as "frame" or the filter: "flat_V_003", not "Dark Shark".
  // A text can be plain and name no type: "300s".
  bool plain = true;
  bool twilight = false, lamp_off = false, master = false;

  bool names_calibration() const { return type != FrameType::kUnknown && type != FrameType::kScience; }
};

TypeWords ReadTypeWords(std::string_view text, std::string_view filter);

// In lower case: "domeFlat_V2" is dome, flat, v and 2.
std::vector<std::string> WordsOf(std::string_view text);
// Whether one of those words is in `list`, which spaces divide.
bool Mentions(std::string_view text, std::string_view list);

}  // namespace nightjar
