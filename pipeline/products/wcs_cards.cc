#include "pipeline/products/wcs_cards.h"

#include "pipeline/fits/text.h"

namespace nightjar {
namespace {

bool IsOfMainWcs(std::string_view keyword) {
  const std::string_view stem = keyword.substr(0, keyword.find_first_of(kDigits));
  // A letter at the end marks an alternate WCS. From AMDX on, they are of the Digitized Sky Survey's plates.
  if (stem != keyword && (IsDigit(keyword.back()) || stem == "D")) {
    return IsOneOf(
        stem,
        "CTYPE CUNIT CRPIX CRVAL CDELT CROTA CD PC PV PS CRDER CSYER CNAME A_ B_ AP_ BP_ WAT PROJP DP DQ "
        "CPDIS CQDIS CPERR D AMDX AMDY PPO CNPIX");
  }
  return IsOneOf(
      keyword,
      "WCSAXES WCSNAME WCSDIM LONPOLE LATPOLE RADESYS RADECSYS EQUINOX EPOCH A_ORDER B_ORDER AP_ORDER "
      "BP_ORDER A_DMAX B_DMAX AXISCORR PLTRAH PLTRAM PLTRAS PLTDECSN PLTDECD PLTDECM PLTDECS");
}

}  // namespace

std::vector<std::string> CardsWithoutWcs(const Header& header) {
  std::vector<std::string> cards = header.Cards();
  std::erase_if(cards,
                [](const std::string& card) { return IsOfMainWcs(UpperCase(Trimmed(card.substr(0, 8)))); });
  return cards;
}

}  // namespace nightjar
