// Candidates, and the forced photometry of targets, as lines.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "nightjar/v1/insight.pb.h"

namespace nightjar::cli {

// As JSON it prints each new measurement. In words it prints a candidate when its state changes.
class CandidatePrinter {
 public:
  explicit CandidatePrinter(bool json) : json_(json) {}

  void Show(const v1::CandidateList& list);

 private:
  // False when that is what was last printed of the subject.
  bool IsNews(const v1::CandidateList& list, const std::string& subject, const std::string& told);

  const bool json_;
  std::map<std::pair<std::string, std::string>, std::string> printed_;  // by observation and subject
};

}  // namespace nightjar::cli
