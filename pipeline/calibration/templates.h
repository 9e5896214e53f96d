// Which of a library's templates serves a stack. Headers alone decide.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/calibration/master_store.h"

namespace nightjar {

struct TemplateChoice {
  std::optional<StoredFrame> frame;   // absent when none serves
  std::vector<std::string> warnings;  // what does not quite match, or why none can serve
};

// `wcs` is that of the coordinates of `bounds`. Of the templates that overlap those, it takes one of the same
// filter, then the one that covers most, and then the last to come. `unfit` has the ids of those that could
// not be subtracted; after a few, no more are tried.
TemplateChoice ChooseTemplate(const MasterStore& masters, std::string_view filter,
                              const std::optional<Wcs>& wcs, Rect bounds,
                              std::span<const std::string> unfit = {});

// Whether `later` has the filter of the template `earlier`, and covers it.
bool SupersedesTemplate(const FrameInfo& later, const FrameInfo& earlier);

}  // namespace nightjar
