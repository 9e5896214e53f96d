#include "client/cli/daemons/recent.h"

#include <map>
#include <set>

#include "client/cli/output/console.h"
#include "client/cli/output/lines.h"
#include "client/cli/output/table.h"
#include "pipeline/base/status.h"

namespace nightjar::cli {
namespace {

// Searches that together find what is shown of `listed`, which is brief and oldest first.
std::vector<v1::ListObservationsRequest> SearchesForRecent(const std::vector<v1::Observation>& listed,
                                                           v1::ListObservationsRequest among) {
  std::vector<v1::ListObservationsRequest> searches;
  for (const auto state : {v1::OBSERVATION_STATE_OPEN, v1::OBSERVATION_STATE_FINISHING})
    searches.emplace_back(among).set_state(state);
  among.set_newest_first(true);
  searches.emplace_back(among).set_page_size(RecentFlags::kNewest);
  among.set_page_size(1);
  std::set<std::string> detectors;
  for (std::size_t age = 0; age < listed.size(); ++age) {
    const std::string& detector = listed[listed.size() - 1 - age].detector();
    if (detectors.insert(detector).second && age >= RecentFlags::kNewest)
      searches.emplace_back(among).set_detector(detector);
  }
  return searches;
}

}  // namespace

std::vector<Option> RecentFlags::Options() {
  return {{"--all", "", "Also shows the finished observations of long ago, as --json does.", &all},
          {"--recent", "", "Leaves those out of --json too, which is quicker.", &recent}};
}

absl::StatusOr<RecentObservations> ListRecent(const client::Client& client,
                                              const v1::ListObservationsRequest& among) {
  v1::ListObservationsRequest briefly = among;
  briefly.set_brief(true);
  NIGHTJAR_ASSIGN_OR_RETURN(std::vector<v1::Observation> listed, client.ListObservations(briefly));
  // A daemon that names no nights cannot search, and has given them whole.
  if (listed.empty() || listed.front().night().empty()) return RecentObservations{std::move(listed)};
  std::map<std::string, v1::Observation> whole;  // by id
  for (const v1::ListObservationsRequest& search : SearchesForRecent(listed, among)) {
    NIGHTJAR_ASSIGN_OR_RETURN(const std::vector<v1::Observation> found, client.ListObservations(search));
    for (const v1::Observation& one : found) whole[one.id()] = one;
  }
  RecentObservations recent;
  for (const v1::Observation& one : listed) {
    if (auto found = whole.extract(one.id())) {
      recent.shown.push_back(std::move(found.mapped()));
    } else if (one.state() == v1::OBSERVATION_STATE_FINISHED) {
      recent.earlier.push_back(one.id());
    }
  }
  for (auto& [id, opened_meanwhile] : whole) recent.shown.push_back(std::move(opened_meanwhile));
  return recent;
}

void PrintEarlier(std::size_t count, const char* noun) {
  if (count > 0) PrintRow("earlier", Counted(count, noun) + ", which --all shows");
}

}  // namespace nightjar::cli
