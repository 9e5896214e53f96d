// Files in, products out, through a daemon.
#pragma once

#include <vector>

#include "client/cli/batch/product_folder.h"
#include "client/cli/batch/report.h"
#include "client/cli/sending/survey.h"
#include "client/library/options.h"

namespace nightjar::cli {

struct BatchOptions {
  client::ClientOptions server;
  v1::Settings settings;  // with a workspace that is the batch's own
  bool reduced_frames = true;
  bool daemon_may_restart = true;
  bool mosaics = true;    // will be made of the stacks
  bool compress = false;  // the staged products will be
};

// Sends the surveyed files, finishes every observation that they make, and stages the products. The report
// has the files in the order sent. A frame or an observation that fails is no error: the report says so.
absl::StatusOr<Report> RunBatch(const std::vector<InputFile>& files, ProductFolder& folder,
                                const BatchOptions& options);

}  // namespace nightjar::cli
