// Least squares for a few numbers of each stack, of which only neighbours share equations.
#pragma once

#include <array>
#include <map>
#include <vector>

namespace nightjar::mosaic {

class Network {
 public:
  using Terms = std::array<double, 3>;

  // The sum of a node's numbers times `terms`.
  struct Sum {
    std::size_t node;
    Terms terms;

    double Of(const std::vector<Terms>& solution) const;
  };

  explicit Network(std::size_t nodes) : right_(nodes) {}

  // These ask for a = value, and for a - b = value.
  void Pin(const Sum& a, double value, double weight);
  void Tie(const Sum& a, const Sum& b, double value, double weight);

  // A number that no equation mentions is 0.
  std::vector<Terms> Solve() const;

 private:
  void Couple(const Sum& a, const Sum& b, double weight);

  std::map<std::pair<std::size_t, std::size_t>, std::array<Terms, 3>> blocks_;
  std::vector<Terms> right_;
};

}  // namespace nightjar::mosaic
