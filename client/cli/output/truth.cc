#include "client/cli/output/truth.h"

#include <nlohmann/json.hpp>

#include "client/cli/output/json.h"
#include "client/cli/simulator/archive.h"

namespace nightjar::cli {

std::string TruthJson(const std::vector<simulator::Night>& detectors) {
  const simulator::Night& night = detectors.front();
  const auto source = [&](Point position, double flux) {
    const SkyPosition sky = night.scene.wcs.ToSky(position);
    return Json{{"x", position.x}, {"y", position.y}, {"ra", sky.ra}, {"dec", sky.dec}, {"flux", flux}};
  };
  const simulator::CameraOptions& camera = night.camera.options();
  Json truth = {{"width", camera.width},
                {"height", camera.height},
                {"gain", camera.gain},
                {"read_noise", camera.read_noise},
                {"frames", Json::array()},
                {"stars", Json::array()},
                {"galaxies", Json::array()},
                {"supernovae", Json::array()},
                {"zero_point", simulator::kZeroPoint}};
  for (std::size_t k = 0; k < night.science.size(); ++k) {
    for (const simulator::Night& own : detectors) {
      const simulator::Exposure& exposure = own.science[k];
      truth["frames"].push_back({{"file", own.camera.NameOf(exposure)},
                                 {"exposure", exposure.seconds},
                                 {"shift_x", exposure.shift.x},
                                 {"shift_y", exposure.shift.y},
                                 {"rotation", exposure.rotation},
                                 {"fwhm", exposure.fwhm},
                                 {"transparency", exposure.transparency},
                                 {"sky", exposure.sky}});
      if (detectors.size() > 1) truth["frames"].back()["detector"] = own.camera.options().detector;
    }
  }
  for (const simulator::Supernova& supernova : night.scene.supernovae)
    truth["supernovae"].push_back(source(supernova.star.position, supernova.star.flux));
  for (const simulator::Star& star : night.scene.stars)
    truth["stars"].push_back(source(star.position, star.flux));
  for (const simulator::Galaxy& galaxy : night.scene.galaxies) {
    truth["galaxies"].push_back(source(galaxy.position, galaxy.flux));
    truth["galaxies"].back()["scale_length"] = galaxy.scale_length;
  }
  return JsonText(truth, 1);
}

std::string TruthJson(const simulator::SpectralNight& night) {
  const simulator::Spectrograph& spectrograph = night.spectrograph;
  Json truth = {{"gain", spectrograph.options().gain},
                {"read_noise", spectrograph.options().read_noise},
                {"frames", Json::array()},
                {"objects", Json::array()}};
  for (const simulator::SpectralExposure& exposure : night.science) {
    truth["frames"].push_back({{"file", exposure.name()},
                               {"exposure", exposure.seconds},
                               {"shift", exposure.shift},
                               {"flexure", exposure.flexure},
                               {"fwhm", exposure.fwhm}});
  }
  if (night.science.empty()) return JsonText(truth, 1);
  for (const simulator::SlitSource& source : night.science.front().sources) {
    std::vector<double> wavelengths, lines;
    for (int column = 0; column < spectrograph.options().columns; ++column)
      wavelengths.push_back(spectrograph.Wavelength(source.slit, column,
                                                    spectrograph.Row(source.slit, column, source.position)));
    for (const simulator::EmissionLine& line : source.lines) lines.push_back(line.wavelength);
    truth["objects"].push_back({{"slit_position", night.SlitPosition(source)},
                                {"lines", lines},
                                {"wavelength", wavelengths},
                                {"flux", spectrograph.Flux(source, wavelengths)},
                                {"counts", spectrograph.Counts(source, night.science.front(), wavelengths)}});
  }
  return JsonText(truth, 1);
}

}  // namespace nightjar::cli
