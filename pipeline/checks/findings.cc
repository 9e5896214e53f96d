#include "pipeline/checks/findings.h"

namespace nightjar::checks {

void Findings::Conclude(StackSummary& summary, std::span<Product> products) const {
  summary.verdict = doubts.empty() ? Verdict::kGood : Verdict::kDoubtful;
  summary.doubts = doubts;
  summary.warnings.insert(summary.warnings.end(), doubts.begin(), doubts.end());
  for (Product& product : products) {
    product.Set({"VERDICT", std::string(NameOf(summary.verdict)), "of the check against its own frames"});
    for (const Keyword& keyword : keywords) product.Set(keyword);
    auto line = product.history.begin();
    for (const std::string& doubt : doubts) line = product.history.insert(line, "doubt: " + doubt) + 1;
  }
}

}  // namespace nightjar::checks
