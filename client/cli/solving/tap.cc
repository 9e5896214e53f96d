#include "client/cli/solving/tap.h"

#include <httplib.h>

#include <algorithm>
#include <regex>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/cli/command.h"
#include "client/cli/interrupt.h"
#include "pipeline/catalog/tables/parsers.h"
#include "pipeline/fits/text.h"

namespace nightjar::cli {
namespace {

// Quoted unless it is plain, so that whatever it holds stays a name.
std::string AdqlName(std::string_view name) {
  const auto plain = [](char c) { return (c >= 'a' && c <= 'z') || IsDigit(c) || c == '_'; };
  if (!name.empty() && IsLetter(name.front()) && std::ranges::all_of(name, plain)) return std::string(name);
  return '"' + absl::StrReplaceAll(std::string(name), {{"\"", "\"\""}}) + '"';
}

std::string AdqlTable(std::string_view table) {
  std::vector<std::string> parts;
  for (const std::string_view part : Split(table, ".")) {
    const bool quoted = part.size() > 2 && part.front() == '"' && part.back() == '"';
    parts.push_back(AdqlName(quoted ? part.substr(1, part.size() - 2) : part));
  }
  return absl::StrJoin(parts, ".");
}

class TapService {
 public:
  TapService(const std::string& origin, std::string path) : client_(origin), path_(std::move(path)) {
    client_.set_follow_location(true);
    client_.set_connection_timeout(std::chrono::seconds(20));
    client_.set_read_timeout(std::chrono::minutes(10));
  }

  absl::StatusOr<TableSummary> Query(const std::string& adql, int most_rows, const std::string& band,
                                     const StarSink& sink) {
    StarRows rows(band, sink);
    const std::unique_ptr<TableParser> parser = MakeVotableParser(rows);
    const httplib::Params query = {
        {"REQUEST", "doQuery"}, {"LANG", "ADQL"}, {"MAXREC", std::to_string(most_rows)}, {"QUERY", adql}};
    const std::stop_token interruption = Interruption();
    const std::stop_callback hang_up(interruption, [this] { client_.stop(); });
    int code = 0;
    absl::Status parsed;
    const httplib::Result result = client_.Get(
        path_, query, {{"User-Agent", "nightjar/" NIGHTJAR_VERSION}},
        [&](const httplib::Response& response) { return (code = response.status) > 0; },
        [&](const char* bytes, std::size_t size) {
          return (parsed = parser->Feed({bytes, size})).ok();
        });
    if (interruption.stop_requested()) return absl::CancelledError("interrupted");
    if (!result && parsed.ok())
      return absl::UnavailableError(
          fmt::format("no whole answer came ({})", httplib::to_string(result.error())));
    if (parsed.ok()) parsed = parser->Finish();
    // A service explains a failure in a VOTable, and a proxy does not.
    if (code != 200 && !absl::IsFailedPrecondition(parsed))
      return absl::UnavailableError(
          fmt::format("it answers with the HTTP status {}", result ? result->status : code));
    NIGHTJAR_RETURN_IF_ERROR(parsed);
    return rows.summary();
  }

 private:
  httplib::Client client_;
  const std::string path_;
};

// In order of declination, so that an answer which was cut short says where the next must begin.
std::string ConeQuery(const TapCone& cone, const std::vector<std::string>& columns, double least_dec) {
  std::vector<std::string> names;
  std::ranges::transform(columns, std::back_inserter(names), AdqlName);
  return fmt::format(
      "SELECT {0} FROM {1} WHERE 1 = CONTAINS(POINT('ICRS', {2}, {3}), CIRCLE('ICRS', {5:.8f}, {6:.8f}, "
      "{7:.8f})) "
      "AND {4} > -30 AND {4} < {8:.3f} AND {3} >= {9:.8f} ORDER BY {3}",
      absl::StrJoin(names, ", "), AdqlTable(cone.table), names[0], names[1], names[2], cone.centre.ra,
      cone.centre.dec, cone.radius, cone.faintest, least_dec);
}

absl::StatusOr<TableSummary> FetchPages(TapService& service, const TapCone& cone, const StarSink& sink) {
  constexpr int kRowsAtOnce = 500'000;
  constexpr double kOverlap = 1e-6;  // degrees, for a declination that was rounded up
  NIGHTJAR_ASSIGN_OR_RETURN(TableSummary whole,
                            service.Query("SELECT TOP 1 * FROM " + AdqlTable(cone.table), 1, cone.band,
                                          [](const CatalogStar&) { return absl::OkStatus(); }));
  whole.stars = whole.incomplete = 0, whole.overflowed = false;
  for (double from = -90;;) {
    double reached = -90;
    bool ordered = true;
    const auto follow = [&](const CatalogStar& star) {
      ordered = ordered && star.position.dec >= reached, reached = star.position.dec;
      return sink(star);
    };
    NIGHTJAR_ASSIGN_OR_RETURN(const TableSummary page, service.Query(ConeQuery(cone, whole.columns, from),
                                                                     kRowsAtOnce, cone.band, follow));
    whole.stars += page.stars;
    if (!page.overflowed) return whole;
    if (!ordered || reached < from + 2 * kOverlap)
      return BadInput(
          "it cuts its answers short at {} rows, and gives no way to the rest: ask for a smaller cone",
          page.stars);
    from = reached - kOverlap;
  }
}

}  // namespace

absl::StatusOr<TableSummary> FetchCone(const TapCone& cone, const StarSink& sink) {
  std::string address = cone.service;
  if (address.ends_with('/')) address.pop_back();
  if (!address.ends_with("/sync")) address += "/sync";
  std::smatch parts;
  if (!std::regex_match(address, parts, std::regex(R"((https?://[\w.-]+(?::\d{1,5})?)(/[\w./~%-]*))")))
    return UsageError("--tap takes an address such as https://HOST/tap, not '{}'", ToUtf8(cone.service));
  TapService service(parts[1], parts[2]);
  absl::StatusOr<TableSummary> fetched = FetchPages(service, cone, sink);
  if (!fetched.ok()) return About(cone.service, fetched.status());
  return fetched;
}

}  // namespace nightjar::cli
