// Registration by stars: the search for the shift, rotation and scale between two catalogues.
#pragma once

#include <optional>

#include "pipeline/registration/reference.h"

namespace nightjar {

// Whether three stars or more match, and far beyond chance. `guess` has the rotation that was expected.
bool IsProven(const StarReference& reference, const StarList& subject, const StarMatch& match,
              const Affine& guess);

// Tries the rotation of `guess` and its meridian flip with any shift, and then any rotation and scale.
// Gives nothing unless the match is proven.
std::optional<StarMatch> MatchStars(const StarReference& reference, const StarList& subject,
                                    const Affine& guess);

// For one or two stars, which make no pattern: they must lie where `header` expects them, or be all that
// both frames clearly show, and they must look alike in both.
std::optional<StarMatch> MatchFewStars(const StarReference& reference, const StarList& subject,
                                       const Affine& guess, const std::optional<Affine>& header);

}  // namespace nightjar
