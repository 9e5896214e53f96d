// What a batch did.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "client/cli/sending/unread_images.h"
#include "nightjar/v1/frame.pb.h"
#include "nightjar/v1/observation.pb.h"

namespace nightjar::cli {

struct Report {
  struct Frame {
    v1::FrameResult result;
    std::string stack, reduced;  // files; empty for none
    std::string file;            // the input's very path, which the result has only as text
  };
  struct Product {
    std::string name, collection, file;
    std::string csv;  // its first table, for light curves; otherwise empty
  };
  struct Observation {
    v1::Observation observation;
    std::vector<Product> products;  // the main one first; none when no frame could be used
  };
  // Made from several stacks: a mosaic, or a table of several filters.
  struct Gathered {
    std::string file, target;
    std::vector<std::string> filters, inputs, warnings;
    int width = 0, height = 0, sources = 0, resampled = 0;
    double zero_point = NAN;
    std::string png;
  };

  std::vector<Frame> frames;
  std::vector<Observation> observations;
  std::vector<std::string> kept;  // products of earlier runs that are still in the folder
  UnreadImages unread;
  std::vector<Gathered> mosaics, filter_tables;
  std::vector<std::string> not_gathered;  // why the stacks do not allow one that might be expected
  std::vector<std::string> failures;      // of those that they do allow
};

// A further stack's own, and otherwise the observation's.
const v1::StackSummary& SummaryOf(const v1::Observation& observation, const std::string& product);

// On one line, unless `indent` is given.
std::string ReportJson(const Report& report, int indent = -1);

}  // namespace nightjar::cli
