#pragma once

#include <map>
#include <string>
#include <vector>

#include "server/views/views.h"

namespace nightjar::web {

// A CSV row for each file, by arrival.
class NightLog {
 public:
  NightLog();

  // `observation` is empty for frames that are in none.
  void Add(const std::vector<FrameView>& frames, const ObservationView& observation);
  std::string Csv() const;

 private:
  struct Row {
    std::string text;
    std::size_t cells = 0;  // a later observation may bring more columns
  };

  std::vector<std::string> columns_;
  std::multimap<absl::Time, Row> rows_;
};

}  // namespace nightjar::web
