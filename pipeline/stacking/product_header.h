// What reduced frames and stacks have in common as products.
#pragma once

#include <initializer_list>

#include "pipeline/results/results.h"
#include "pipeline/steps/reduction.h"

namespace nightjar {

struct Number {
  const char* name;
  double value;
  const char* comment;
};

// Leaves out those that are not finite.
void AddNumbers(std::vector<Keyword>& keywords, std::initializer_list<Number> numbers);
std::vector<Keyword> CommonKeywords(const Recipe& recipe, const FrameInfo& frame,
                                    const std::vector<Keyword>& masters);
std::vector<std::string> History(const Recipe& recipe, const std::vector<std::string>& masters,
                                 const std::vector<std::string>& warnings);

// ADU/s in the reduced frame, for a flat of 1.
double SaturationOf(const Recipe& recipe, const Reduction& frame);

// `weight` may be null.
Product DownloadPlanes(Backend& backend, const FramePlanes& planes, const Plane<float>& weight);

// A reduced frame, with what is known of it in its header.
Product DownloadFrame(Backend& backend, const Recipe& recipe, const Reduction& frame,
                      const FrameResult& result);

}  // namespace nightjar
