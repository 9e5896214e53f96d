// Registration of many stars of much the same brightness. Which of them are the brightest changes from frame
// to frame, so each is known by its nearest neighbours instead.
#pragma once

#include <optional>

#include "pipeline/registration/reference.h"

namespace nightjar {

// Finds any shift and rotation, at one scale. Both lists must have most of their frames' stars.
std::optional<StarMatch> MatchCrowd(const StarReference& reference, const StarList& subject);

}  // namespace nightjar
