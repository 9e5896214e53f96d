// The targets that an observer has marked, as an observation's notes keep them.
#pragma once

#include <map>
#include <string>
#include <variant>

#include "pipeline/results/results.h"

namespace nightjar::photometry {

struct Mark {
  std::string name;
  std::variant<Point, SkyPosition> place;
  double goal = 0;  // signal to noise
};

// By their number in the order of marking.
std::map<int, Mark> MarksIn(const Notes& notes);
std::string KeyOfMark(const std::string& name);
std::string NoteOfMark(const Mark& mark, int number);

// The keys of the notes that mean nothing without the observation's stack coordinates.
std::vector<std::string> NotesOfPixels(const Notes& notes);

}  // namespace nightjar::photometry
